"""Lists of known files, told by their hashes."""
