"""Mapped slides against the truth, and a laboratory's own operating point."""
