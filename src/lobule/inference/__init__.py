"""Running a patch classifier."""
