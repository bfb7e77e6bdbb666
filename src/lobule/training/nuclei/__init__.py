"""Making the network that finds nuclei, from dots and outlines."""
