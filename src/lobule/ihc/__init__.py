"""Counting the brown nuclei of an immunostain for Ki-67, ER or PR."""
