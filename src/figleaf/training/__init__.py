"""Trainers, and the conversion of their results to model folders."""
