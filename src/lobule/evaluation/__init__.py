"""Metrics, intervals and their plots."""
