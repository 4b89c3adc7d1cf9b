"""Bytes to upright, timestamped RGB pictures, or to text."""
