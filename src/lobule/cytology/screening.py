"""Rows of a Wisconsin table that cannot be right, and so must not be learnt from or clustered."""

from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from lobule.core.errors import InputError, refusal
from lobule.cytology.columns.wisconsin import WPBC
from lobule.cytology.model import shipped_model
from lobule.tables.header import listed
from lobule.tables.layout import Layout
from lobule.tables.roles import SAMPLE_ROWS
from lobule.tables.table import Table

MAX_MAGNITUDE = 1e30
# With more faulty rows than this, the table has a scale of its own, as after standardising.
MAX_FAULTY = 1 / 3


@dataclass(frozen=True)
class Screening:
    layout: Layout | None
    """The table's layout, if its values are on that layout's scale."""
    reasons: dict[int, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def screen(table: Table) -> Screening:
    """Find the rows whose values are impossible for the table's layout."""
    if table.layout is None:
        return Screening(None)
    sample = table.values[:: max(len(table) // SAMPLE_ROWS, 1)]
    if len(_faults(table, table.layout, sample)) > MAX_FAULTY * len(sample):
        note = (
            f"The values are not on {table.layout.name.upper()}'s scale, so they are taken as "
            "they are, and none is left out as impossible."
        )
        return Screening(None, notes=(note,))
    return Screening(table.layout, _faults(table, table.layout, table.values))


def no_features(table: Table) -> InputError:
    template = "{table}: found no numeric columns; name them with {@columns}"
    return refusal("no_features", template, table=table.name)


def unused_columns(table: Table) -> list[str]:
    unused = [name for name in table.unused if name not in table.sources.values()]
    return (
        [f"Not used as features: {listed(unused)}. To use one, choose the columns."]
        if unused
        else []
    )


def _faults(table: Table, layout: Layout, values: np.ndarray) -> dict[int, str]:
    names = table.feature_names
    if layout is WPBC:  # it has no shipped model, and its cancers reach beyond WDBC's
        cells = np.argwhere(values < 0).tolist()
        return {row: f"{names[at]} is {values[row, at]:g}, under zero" for row, at in cells}
    # Only gross faults: a row with gaps, or of an unusual size, still has something to teach.
    distribution = shipped_model(layout.name).predictor.distribution
    distribution = replace(distribution, max_missing=len(names), size_check=None)
    with np.errstate(over="ignore", invalid="ignore"):
        objections = distribution.out_of_distribution(
            values, distribution.standardised(values), names
        )
    return {row: str(reason) for row, reason in objections.items()}
