"""What the studies of a model found, for a terminal and as a page with plots."""
