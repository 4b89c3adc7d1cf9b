"""Training text models."""
