"""Whether a model learnt the right thing, and what a scan loses by its shortcuts."""
