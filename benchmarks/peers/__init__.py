"""Running WSInfer and TIAToolbox, each in its own environment, on Lobule's networks."""
