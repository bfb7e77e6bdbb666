"""Checking a slide, picture or table, and bringing it into a case."""
