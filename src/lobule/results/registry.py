"""The analyses that cohorts, cases, reports and the viewer can run, by name.

Another package adds one through an entry point in the group `lobule.analyses`.
"""

from collections.abc import Collection
from pkgutil import resolve_name

from lobule.core.errors import InputError
from lobule.core.reasons import because
from lobule.results.analysis import Analysis
from lobule.results.folder import OVERLAY_FILE

# Imported on first use, so that one analysis does not pay for another's libraries.
_BUILT_IN = {
    "map": "lobule.tumour.analysis:TumourMap",
    "cells": "lobule.cells.analysis:CellCount",
    "ihc": "lobule.ihc.analysis:IhcScore",
    "tiles": "lobule.tiles.analysis:Tiling",
}


def analysis_named(name: str) -> type[Analysis]:
    """The analysis that is registered under this name."""
    if (home := _BUILT_IN.get(name) or _installed().get(name)) is None:
        template = "this Lobule has no analysis called {name}"
        raise InputError(because("unknown_analysis", template, name=name))
    return resolve_name(home)


def all_analyses() -> list[type[Analysis]]:
    """Lobule's own analyses, and then those of other packages."""
    return [analysis_named(name) for name in _BUILT_IN | _installed()]


def case_analyses() -> list[type[Analysis]]:
    """The analyses whose figures a case can hold beside a slide's map."""
    return [analysis for analysis in all_analyses() if analysis.result_type.wording]


def result_files(names: Collection[str]) -> set[str]:
    """The names in a folder that belong to a result, even one that has lost a file."""
    if not any(name == OVERLAY_FILE or name.endswith(".json") for name in names):
        return set()
    layouts = (analysis.result_type.layout for analysis in all_analyses())
    return {
        name for layout in layouts if layout.is_among(names) for name in filter(layout.owns, names)
    }


def _installed() -> dict[str, str]:
    from importlib.metadata import entry_points

    return {one.name: one.value for one in entry_points(group="lobule.analyses")}
