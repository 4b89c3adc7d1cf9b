"""Looking at pictures and video tracks with each kind of model."""
