"""Readers of slides and pictures."""
