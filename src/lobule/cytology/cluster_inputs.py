"""From a table to the numbers that are clustered."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from lobule.core.errors import InputError, refusal
from lobule.cytology.columns.summaries import is_summary, means_and_errors
from lobule.cytology.screening import MAX_MAGNITUDE, no_features
from lobule.tables.header import listed, name_key
from lobule.tables.table import Table

Names = str | Sequence[str] | None
SCALES = ("standard", "none", "log")

_BY_RADIUS, _BY_BOUNDS = "{@centres} and {@radii}", "{@lower} and {@upper}"
_RADII = ("se", "sem", "sd", "std", "error", "err", "radius")
_CENTRES = ("", "mean", "centre", "center")
_BOUNDS = ("low high", "lower upper", "lo hi", "min max", "q1 q3")


def numbers_only(table: Table) -> tuple[Table, list[str]]:
    """The table without its categories, and a note if it had some."""
    if not table.categories:
        return table, []
    sources = {name: at for name, at in table.sources.items() if name not in table.categories}
    note = f"Clusters are of numbers alone, so these are not used: {listed(table.categories)}."
    return replace(table, sources=sources, categories={}), [note]


def interval_columns(
    table: Table, centres: Names, radii: Names, lower: Names, upper: Names
) -> tuple[Table, str, str]:
    """The table with only its intervals' columns, their form, and a note that says which."""
    if (centres or radii) and (lower or upper):
        raise refusal("conflict", f"give {_BY_RADIUS}, or {_BY_BOUNDS}, not both")
    if centres or radii:
        form, pairs = "centre_radius", _named_pairs(table, centres, radii, _BY_RADIUS)
    elif lower or upper:
        form, pairs = "bounds", _named_pairs(table, lower, upper, _BY_BOUNDS)
    elif is_summary(table.sheet.cells.columns):
        form, pairs = "centre_radius", means_and_errors(table.feature_names)
    else:
        # On the Wisconsin measurements, the paper centres each interval on the worst value.
        starts = ("worst",) if table.layout else _CENTRES
        by_radius = _pairs_by_ending(
            table, [f"{start} {end}" for start in starts for end in _RADII]
        )
        by_bounds = _pairs_by_ending(table, _BOUNDS)
        if by_radius and by_bounds:
            template = (
                "{table} has both radii and bounds; choose with " + f"{_BY_RADIUS}, or {_BY_BOUNDS}"
            )
            raise refusal("ambiguous_intervals", template, table=table.name)
        form, pairs = ("bounds", by_bounds) if by_bounds else ("centre_radius", by_radius)
    if not pairs:
        note = (
            "Found no intervals, so each value stands for one standard deviation to either side. "
            "If it has some, name their centres and radii, or their lower and upper bounds."
        )
        return table, "points", note
    names = [name for half in zip(*pairs, strict=True) for name in half]
    if len(set(names)) < len(names):
        raise InputError("a column can be part of only one interval")
    joint = " to " if form == "bounds" else " ± "
    note = f"Intervals: {listed([joint.join(pair) for pair in pairs], 3)}."
    if others := [name for name in table.feature_names if name not in names]:
        note += f" Not used: {listed(others, 3)}."
    sources = {name: table.sources.get(name, name) for name in names}
    return replace(table, sources=sources), form, note


def _named_pairs(table: Table, first: Names, second: Names, options: str) -> list[tuple[str, str]]:
    halves = [
        [
            _feature(table, name.strip())
            for name in (h.split(",") if isinstance(h, str) else h or ())
        ]
        for h in (first, second)
    ]
    if len(halves[0]) != len(halves[1]):
        raise refusal("conflict", f"{options} must name the same number of columns")
    return list(zip(halves[0], halves[1], strict=True))


def _feature(table: Table, name: str) -> str:
    column = table.sources.get(name) or table.sheet.find(name)
    if column is None:
        raise InputError(
            f"{table.name} has no column '{name}': {listed(table.sheet.cells.columns)}"
        )
    return next((known for known, source in table.sources.items() if source == column), column)


def _pairs_by_ending(table: Table, endings: Sequence[str]) -> list[tuple[str, str]]:
    """Features whose names differ only as "first second" in `endings` do."""
    names = {name_key(name): name for name in table.feature_names}
    pairs: dict[str, str] = {}
    for key, name in names.items():
        for first, second in (ending.split(" ") for ending in endings):
            partner = names.get(key.removesuffix(first) + second)
            if key.endswith(first) and partner and partner not in pairs.values():
                pairs.setdefault(name, partner)
    return list(pairs.items())


def usable_values(
    table: Table, original: np.ndarray, objections: Mapping[int, str], form: str, scale: str
) -> tuple[np.ndarray, np.ndarray, dict[int, str], list[str]]:
    """The rows to cluster, their values with gaps filled, why rows are left out, and notes."""
    values, names = table.values, table.feature_names
    if not names:
        raise no_features(table)
    impossible = np.abs(values) > MAX_MAGNITUDE
    faults = [(impossible, "is impossible")]
    half = len(names) // 2
    if form != "points":
        wrong = np.zeros_like(impossible)
        wrong[:, half:] = values[:, half:] < (values[:, :half] if form == "bounds" else 0)
        faults.append((wrong, "is under its lower bound" if form == "bounds" else "is negative"))
    if scale == "log":
        faults.append((values <= 0, "has no logarithm"))
    missing = np.isnan(values)
    too_empty = np.flatnonzero(2 * missing.sum(axis=1) > len(names)).tolist()
    reasons = dict.fromkeys(too_empty, "over half of its values are missing")
    for cells, why in faults:
        for row in np.flatnonzero(cells.any(axis=1)).tolist():
            column = cells[row].argmax()
            reasons[row] = f"{names[column]} is {values[row, column]:g}, which {why}"
    reasons |= {**objections, **table.faults, **table.unmeasured}
    reasons |= {
        row: reasons[original[row]]
        for row in np.flatnonzero(np.isin(original, list(reasons))).tolist()
        if row not in reasons
    }
    usable = np.delete(np.arange(len(table)), list(reasons))
    rows = usable[original[usable] == usable]
    if len(rows) < 2:
        cause = f" ({reasons[min(reasons)]})" if reasons else ""
        raise InputError(f"{table.name} has fewer than two usable cases{cause}")
    values, missing = values[rows], missing[rows]
    for column in np.flatnonzero(missing.any(axis=0)):
        if missing[:, column].all():
            template = "{table}: '{column}' is empty; leave it out with {@columns}"
            raise refusal("empty_column", template, table=table.name, column=names[column])
        values[missing[:, column], column] = np.nanmedian(values[:, column])
    if form == "bounds":  # a filled bound may lie beyond its partner
        first, second = np.hsplit(values, 2)
        values = np.hstack([np.minimum(first, second), np.maximum(first, second)])
    if (values == values[0]).all():
        raise InputError(f"{table.name}: no feature varies from row to row")
    counts = {
        "Missing values filled with their column's median": missing.sum(),
        "Rows that repeat another's id and values, and count once": len(usable) - len(rows),
    }
    return rows, values, reasons, [f"{what}: {n:,}." for what, n in counts.items() if n]


def originals(table: Table) -> np.ndarray:
    """For each row, the first row that has the same id and the same values."""
    if not table.id_name or table.ids.n_unique() == len(table):
        return np.arange(len(table))
    cases = pl.DataFrame(table.values, orient="row").with_columns(table.ids).with_row_index()
    first = cases.select(pl.col("index").min().over(cases.columns[1:])).to_series()
    return first.to_numpy().astype(int)


def scaled(values: np.ndarray, scale: str) -> np.ndarray:
    if scale != "standard":
        return np.log(values) if scale == "log" else values
    centred = values - values.mean(axis=0)
    centred /= np.where(np.ptp(values, axis=0) > 0, centred.std(axis=0), 1)
    return centred
