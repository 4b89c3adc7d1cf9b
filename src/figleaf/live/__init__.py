"""Judges video as it arrives, and tells of it in events."""
