"""Finding files by their signatures, in bytes that no reader accounts for."""
