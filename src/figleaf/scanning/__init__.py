"""What to look at, and what the looks add up to."""
