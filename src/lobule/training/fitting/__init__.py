"""Fitting a network with PyTorch: the loop, the methods, calibration and export."""
