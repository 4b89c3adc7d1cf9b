"""Scores over time to segments. Pure NumPy."""
