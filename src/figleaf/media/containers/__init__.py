"""What every reader of files inside others shares. None is ever written under its own name."""
