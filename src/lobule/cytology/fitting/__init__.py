"""Methods, and training and validating them on labelled rows. It needs scikit-learn."""
