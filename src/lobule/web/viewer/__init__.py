"""Serving a slide's tiles, and the outlines on them."""
