"""Encoders as their makers publish them, for timm or Transformers, and their one conversion."""
