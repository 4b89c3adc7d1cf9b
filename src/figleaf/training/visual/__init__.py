"""Trains models of pictures, and converts other people's."""
