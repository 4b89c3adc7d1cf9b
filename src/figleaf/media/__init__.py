"""Bytes to upright, timestamped RGB pictures, to text or to members; and pictures to bytes."""
