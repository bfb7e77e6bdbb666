"""The notice that every result, page and report carries."""

RESEARCH_USE = "For research use only. Not a diagnosis, and not for clinical decisions."
