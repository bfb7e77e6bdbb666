"""Metrics, intervals, splits and their plots."""
