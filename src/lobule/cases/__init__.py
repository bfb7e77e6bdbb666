"""A patient's case and its assessment, as values."""
