"""Lobule: an open breast-pathology workbench. Research use only."""

from importlib import import_module
from typing import Any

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
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lobule' has no attribute {name!r}")
    return getattr(import_module(f"lobule.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
