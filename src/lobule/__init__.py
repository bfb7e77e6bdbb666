"""Lobule: an open breast-pathology workbench. Research use only."""

from lobule.core.lazy import lazy_names

__version__ = "0.2.0"

# Resolved on first use, so that `import lobule` loads nothing heavy.
_HOMES = {
    "LobuleError": "core.errors",
    "InputError": "core.errors",
    "open_slide": "slides.opening",
    "analyse_slide": "tumour.analysis",
    "map_slides": "cohort.analyses",
    "find_cells": "cells.analysis",
    "count_cells": "cohort.analyses",
    "score_ihc": "ihc.analysis",
    "train_nuclei": "training.nuclei.train",
    "cut_tiles": "tiles.analysis",
    "tile_slides": "cohort.analyses",
    "run_analysis": "cohort.running",
    "evaluate_results": "validation.evaluate",
    "evaluate_classes": "validation.classes",
    "fit_operating_point": "validation.operating_point",
    "learn": "learning.learn",
    "train": "training.train",
    "evaluate_patches": "training.evaluate",
    "read_table": "cytology.reading",
    "classify": "cytology.classify",
    "fit": "cytology.fit",
    "cluster": "cytology.cluster",
    "evaluate_table": "cytology.evaluate",
    "validate_model": "cytology.external_validation",
    "reproduce": "papers.catalogue",
    "open_cases": "cases.service",
    "write_report": "cases.reporting",
}
__all__, __getattr__, __dir__ = lazy_names(__name__, _HOMES)
