"""Finding a Wisconsin layout among a table's columns: by name, or else by order and values."""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from itertools import combinations

import msgspec
import numpy as np

from lobule.core.errors import refusal
from lobule.cytology.columns.wisconsin import WBC, WDBC, WPBC, standard_names
from lobule.tables.layout import Layout, Match
from lobule.tables.outcome import is_diagnosis, is_recurrence
from lobule.tables.roles import Column

# Nine scores resemble each other, so a few rows cannot show their order.
MIN_WBC_ROWS = 10


# A row of the reference data lies at a squared distance of 1 a column, on average.
TYPICAL_DISTANCE = 4.0
GROSS_DISTANCE = 20.0
# How much better, in squared distance, two columns must fit once exchanged to count as swapped.
SWAP_GAIN = 12.0
SWAP_GAIN_PER_ROW = 0.15


def recognise(columns: Sequence[Column], asked: Layout | None = None) -> Match | None:
    """The Wisconsin layout that these columns hold, if they hold one.

    With `asked`, the user vouches for the standard order, and only the count must fit.
    """
    standard = standard_names([column.name for column in columns])
    holders = list(standard.values())
    unique = {name: column for column, name in standard.items() if holders.count(name) == 1}
    for layout in (WDBC, WBC):
        if asked and (asked is WBC) != (layout is WBC):
            continue
        if all(name in unique for name in layout.features):
            return _as_prognosis(Match(layout, unique), columns, asked)
        if match := _by_order(layout, columns, unique, vouched=asked is not None):
            return _as_prognosis(match, columns, asked)
    if asked:
        raise refusal(
            "not_the_layout",
            "its numeric columns are not the {count} of {layout}; "
            "name every column with {@columns}",
            count=len(asked.features),
            layout=asked.name.upper(),
        )
    return None


def _by_order(
    layout: Layout, columns: Sequence[Column], named: Mapping[str, str], vouched: bool
) -> Match | None:
    if len(columns) < (width := len(layout.features)):
        return None
    numeric = [
        column
        for column in columns
        if (column.is_numeric or not column.keys)
        and not (column.names_an_id or column.names_a_label)
    ]
    if not 0 <= len(numeric) - width <= (2 if layout is WBC else 5):
        return None
    matches = []
    for start in range(len(numeric) - width + 1):
        before, run, after = numeric[:start], numeric[start:][:width], numeric[start + width :]
        sources = {name: column.name for name, column in zip(layout.features, run, strict=True)}
        if any(named.get(name, source) != source for name, source in sources.items()):
            continue
        if layout is WBC and any(len(column.keys) > 2 for column in (*before[1:], *after)):
            continue
        values = np.column_stack([column.numbers for column in run])
        has_id = len(numeric) > width and numeric[0].holds_ids(is_first=True)
        if vouched and len(numeric) - has_id <= width + (layout is WBC):  # WBC's label comes last
            if start == has_id:
                matches.append(Match(layout, sources))
        elif _is_enough(layout, columns, before) and confirms(layout, values):
            if layout is WDBC and len(after) >= 2:
                sources |= dict(zip(WPBC.features[-2:], (c.name for c in after), strict=False))
            matches.append(Match(layout, sources, by_order=True))
    return matches[0] if len(matches) == 1 else None


def _is_enough(layout: Layout, columns: Sequence[Column], before: Sequence[Column]) -> bool:
    if layout is not WBC:
        return True
    if before and np.nanmax(before[0].numbers, initial=0) <= 10 and not before[0].holds_ids(True):
        return False  # a tenth score, so which nine are meant is unknown
    has_uci_shape = len(columns) == 11 and set(columns[-1].keys) <= {"2", "4"}
    return has_uci_shape or len(columns[0].numbers) >= MIN_WBC_ROWS


def _as_prognosis(match: Match, columns: Sequence[Column], asked: Layout | None) -> Match:
    """WPBC shares WDBC's thirty features, but every one of its patients has cancer."""
    sources = match.sources
    others = [column for column in columns if column.name not in sources.values()]
    is_prognosis = match.layout is WDBC and (
        asked is WPBC
        or (
            not any(is_diagnosis(column.keys) for column in others)
            and (
                (asked is None and all(name in sources for name in WPBC.features))
                or any(_holds_recurrence(column) for column in others)
            )
        )
    )
    layout = WPBC if is_prognosis else match.layout
    kept = {name: sources[name] for name in layout.features if name in sources}
    return Match(layout, kept, match.by_order)


def _holds_recurrence(column: Column) -> bool:
    # A lone "N" under another name may just mean "no".
    return is_recurrence(column.keys) and (column.keys != ["n"] or column.names_a_label)


class Profile(msgspec.Struct, frozen=True):
    """The mean and covariance of the square roots of a layout's features."""

    mean: list[float]
    covariance: list[list[float]]

    @classmethod
    def of(cls, values: np.ndarray) -> "Profile":
        roots = np.sqrt(values[~np.isnan(values).any(axis=1)])
        return cls(roots.mean(axis=0).tolist(), np.cov(roots.T).tolist())


@cache
def _profiles() -> dict[str, Profile]:
    stored = files("lobule").joinpath("models", "table-profiles.json").read_bytes()
    return msgspec.json.decode(stored, type=dict[str, Profile])


def confirms(layout: Layout, values: np.ndarray) -> bool:
    """Whether `values` look like the layout's first columns, and no two of them look swapped."""
    values = values[~np.isnan(values).any(axis=1)]
    width = values.shape[1]
    if not len(values):
        return False
    if layout is WBC and np.isin(values, range(1, 11)).mean() < 0.9:
        return False
    profile = _profiles()[layout.name]
    mean = np.array(profile.mean[:width])
    precision = np.linalg.inv(np.array(profile.covariance)[:width, :width])

    def distances(roots: np.ndarray) -> np.ndarray:
        return (((roots - mean) @ precision) * (roots - mean)).sum(axis=1)

    roots = np.sqrt(np.abs(values))
    standard = distances(roots)
    if np.median(standard) > TYPICAL_DISTANCE * width:
        return False
    roots = roots[standard < GROSS_DISTANCE * width]
    least = distances(roots).sum() - SWAP_GAIN - SWAP_GAIN_PER_ROW * len(roots)
    for one, other in combinations(range(width), 2):
        order = np.arange(width)
        order[[one, other]] = other, one
        if distances(roots[:, order]).sum() < least:
            return False
    return True
