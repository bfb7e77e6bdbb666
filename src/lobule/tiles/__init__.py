"""Tiles of a slide's tissue, as pictures or as embeddings, for other tools."""
