"""The files inside archives and documents. None is ever written under its own name."""
