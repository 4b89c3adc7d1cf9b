"""Bytes to upright, timestamped RGB pictures."""
