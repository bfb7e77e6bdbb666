"""Nuclei: their outlines, classes and measurements."""
