"""Labelled data, for training and evaluation: manifests, labels, annotations and splits."""
