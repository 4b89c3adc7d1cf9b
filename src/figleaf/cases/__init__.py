"""Many files: finding them, and sharing them among worker processes."""
