"""Lobule: an open breast-pathology workbench. Research use only."""

from lobule.core.lazy import lazy_names

__version__ = "0.1.0"

# Resolved on first use, so that `import lobule` loads nothing heavy.
_HOMES = {
    "LobuleError": "core.errors",
    "InputError": "core.errors",
    "open_slide": "slides.opening",
    "analyse_slide": "workflows.analyse_slide",
    "map_slides": "cohort.mapping",
    "train": "workflows.train",
    "evaluate_patches": "workflows.evaluate_patches",
    "read_table": "tables.reading",
    "classify": "workflows.classify",
    "fit": "workflows.fit",
    "cluster": "workflows.cluster",
    "evaluate_table": "workflows.evaluate_table",
    "reproduce": "papers.catalogue",
    "open_cases": "workflows.cases",
    "write_report": "workflows.report",
}
__all__, __getattr__, __dir__ = lazy_names(__name__, _HOMES)
