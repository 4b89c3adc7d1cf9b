"""SQLite databases, read from their pages: nothing is run, locked or written."""
