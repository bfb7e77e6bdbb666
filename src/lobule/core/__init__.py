"""Values, errors and file handling that every layer shares."""
