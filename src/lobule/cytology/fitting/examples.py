"""A table's labelled rows, and which of them must stay together in a split."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from lobule.core.errors import InputError, refusal
from lobule.cytology.columns.wisconsin import WBC
from lobule.cytology.model import Target
from lobule.cytology.screening import MAX_MAGNITUDE, no_features, screen, unused_columns
from lobule.tables.categories import MAX_LEVELS
from lobule.tables.header import listed
from lobule.tables.layout import Layout
from lobule.tables.table import Table

MAX_ROWS = 200_000
MAX_FEATURES = 1_000
MIN_PER_CLASS = 5
# With fewer distinct rows than this, equal rows are coincidences and not copies.
MIN_DISTINCT = 50
MAX_REASONS = 5


@dataclass(frozen=True, eq=False)
class Examples:
    features: tuple[str, ...]
    values: np.ndarray
    truth: np.ndarray
    groups: np.ndarray
    target: Target
    layout: Layout | None
    notes: tuple[str, ...]
    levels: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    """Of each feature that is a category, by its index."""

    def take(self, rows: np.ndarray) -> "Examples":
        return replace(
            self, values=self.values[rows], truth=self.truth[rows], groups=self.groups[rows]
        )


def examples_of(table: Table) -> Examples:
    """The rows of a table that a model can learn from. Too few of a class are refused."""
    outcome = table.outcome()
    width = len(table.feature_names)
    if not width:
        raise no_features(table)
    if len(table) > MAX_ROWS or width > MAX_FEATURES:
        raise InputError(
            f"{table.name} has {len(table):,} rows and {width:,} features; a model learns from "
            f"at most {MAX_ROWS:,} and {MAX_FEATURES:,}"
        )
    for name, levels in table.categories.items():
        if len(levels) > MAX_LEVELS:
            template = (
                "{table}: '{column}' holds neither numbers nor a category, as it has {count:,} "
                "different entries, over {most}; group them, or leave it out with {@columns}"
            )
            raise refusal(
                "too_many_levels",
                template,
                table=table.name,
                column=name,
                count=len(levels),
                most=MAX_LEVELS,
            )
    screening = screen(table)
    kept, notes = _usable_rows(table, outcome.known, screening.reasons)
    notes += screening.notes
    notes += unused_columns(table)
    groups, grouping = groups_of(table, kept)
    truth = outcome.is_positive[kept]
    for label, rows in ((outcome.positive, truth), (outcome.negative, ~truth)):
        if (count := len(np.unique(groups[rows]))) < MIN_PER_CLASS:
            cause = f" ({notes[0]})" if len(kept) < len(table) else ""
            raise InputError(
                f"{table.name} has {count} independent usable cases of '{label}', and each class "
                f"needs {MIN_PER_CLASS}{cause}"
            )
    if not (
        np.nan_to_num(np.fmax.reduce(table.values[kept]) - np.fmin.reduce(table.values[kept])) > 0
    ).any():
        raise InputError(f"{table.name}: no feature varies from row to row")
    target = Target(
        str(table.label_name), outcome.positive, outcome.negative, outcome.is_malignancy
    )
    return Examples(
        table.feature_names,
        table.values[kept],
        truth,
        groups,
        target,
        screening.layout,
        (*notes, *grouping),
        {table.feature_names.index(name): levels for name, levels in table.categories.items()},
    )


def _usable_rows(
    table: Table, has_label: np.ndarray, objections: Mapping[int, str]
) -> tuple[np.ndarray, list[str]]:
    values = table.values
    impossible = (np.abs(values) > MAX_MAGNITUDE).any(axis=1)
    impossible[list(objections)] = True
    is_sound = np.ones(len(table), bool)
    is_sound[list(table.faults)] = False
    kept, notes = np.ones(len(table), bool), []
    kept[list(table.unmeasured)] = False
    notes += unmeasured_notes(table)
    for is_usable, why, details in (
        (is_sound, "that cannot be read", table.faults),
        (has_label, "with no label", {}),
        (~impossible, "with impossible values", objections),
        (~np.isnan(values).all(axis=1), "with no values", {}),
    ):
        if len(dropped := np.flatnonzero(kept & ~is_usable)):
            lines = listed(map(str, table.sheet.lines.gather(dropped)))
            detail = f": {details[dropped[0]]}" if dropped[0] in details else ""
            notes.append(f"Left out {_rows(len(dropped))} {why} (line {lines}){detail}.")
        kept &= is_usable
    return np.flatnonzero(kept), notes


def unmeasured_notes(table: Table) -> list[str]:
    """A note for each of the commonest reasons why rows have no measurements."""
    by_reason = defaultdict(list)
    for row, reason in table.unmeasured.items():
        by_reason[reason].append(row)
    ranked = sorted(by_reason.items(), key=lambda one: -len(one[1]))
    if others := [row for _, rows in ranked[MAX_REASONS:] for row in rows]:
        ranked[MAX_REASONS:] = [(f"other reasons, in the column '{table.reason_name}'", others)]
    return [
        f"Left out {_rows(len(rows))} with no measurements ({listed(table.ids.gather(rows), 3)}): "
        f"{reason.rstrip('.')}."
        for reason, rows in ranked
    ]


def groups_of(table: Table, kept: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Each kept row's group, and notes on what ties them.

    Rows tied by a patient, an id or all their values, even through others, are one group.
    """
    count = len(kept)
    ties = {}
    _, copies = np.unique(
        np.nan_to_num(table.values[kept], nan=np.inf), axis=0, return_inverse=True
    )
    # Many patients have the same nine scores, so there ids that repeat tell which are copies.
    ids_decide = table.layout is WBC and table.ids.is_duplicated().any()
    if copies.max(initial=0) >= MIN_DISTINCT and not ids_decide:
        ties["Found {rows} with the same values as an earlier row; duplicates"] = pl.Series(copies)
    for column in dict.fromkeys(filter(None, (table.group_name, table.id_name))):
        keys = table.sheet.text(column).gather(kept).str.to_lowercase()
        ties[f"Found {{rows}} with the same '{column}' as an earlier row; such rows"] = keys

    links, notes = [np.arange(count)], []
    for found, keys in ties.items():
        row = pl.col("index")
        first = pl.when(pl.col("key").is_null()).then(row).otherwise(row.min().over("key"))
        links.append(keys.to_frame("key").with_row_index().select(first).to_series().to_numpy())
        if repeats := int((links[-1] != links[0]).sum()):
            notes.append(f"{found.replace('{rows}', _rows(repeats), 1)} stay together in one fold.")
    edges = (np.tile(links[0], len(links)), np.concatenate(links))
    graph = coo_array((np.ones(len(edges[0])), edges), shape=(count, count))
    return connected_components(graph, directed=False)[1], notes


def _rows(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"
