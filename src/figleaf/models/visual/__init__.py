"""Models of pictures other than the default detector."""
