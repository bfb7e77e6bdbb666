"""From the bytes of a file, or from a data frame, to rows and named columns."""
