"""The files inside archives and compressed streams."""
