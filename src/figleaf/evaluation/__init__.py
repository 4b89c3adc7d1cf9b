"""Labels, splits and calibration."""
