"""Labels and their splits, figures for a model, and calibration."""
