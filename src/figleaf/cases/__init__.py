"""Many files: finding them, sharing them among workers, and keeping their results."""
