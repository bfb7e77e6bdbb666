"""A fitted classifier as plain arrays, from a row's values to a calibrated probability."""
