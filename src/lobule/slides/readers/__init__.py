"""A reader for each family of file formats, and what tells a damaged file from a whole one."""
