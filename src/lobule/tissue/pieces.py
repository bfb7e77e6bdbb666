"""The separate pieces of tissue on a slide: serial sections, fragments, microarray cores."""

from collections.abc import Iterable
from dataclasses import dataclass
from string import ascii_uppercase

import shapely

MIN_PIECE_MM2 = 0.005
"""Anything smaller is dust or debris, and gets no name."""
_CRUMB_SHARE = 0.1
"""Of the largest piece."""


@dataclass(frozen=True, eq=False)
class Piece:
    name: str
    """Letters in reading order, as a spreadsheet names its columns. Regions have the numbers."""
    outline: shapely.Polygon
    """In level-0 pixels."""


def pieces_of(tissue: shapely.Geometry, pixel_mm2: float) -> tuple[Piece, ...]:
    """In reading order, with crumbs after all the others, so that they shift nobody's letter."""
    parts = shapely.get_parts(tissue)
    parts = parts[shapely.area(parts) * pixel_mm2 >= MIN_PIECE_MM2]
    areas = shapely.area(parts)
    is_crumb = areas < _CRUMB_SHARE * areas.max(initial=0)
    ordered = _in_reading_order(parts[~is_crumb]) + _in_reading_order(parts[is_crumb])
    return tuple(Piece(_letters(number), part) for number, part in enumerate(ordered))


def _in_reading_order(parts: Iterable[shapely.Polygon]) -> list[shapely.Polygon]:
    rows: list[list[shapely.Polygon]] = []
    for part in sorted(parts, key=lambda one: one.bounds[1]):
        # A piece belongs to a row if it starts above the middle of the row's first piece.
        if rows and part.bounds[1] < rows[-1][0].envelope.centroid.y:
            rows[-1].append(part)
        else:
            rows.append([part])
    return [part for row in rows for part in sorted(row, key=lambda one: one.centroid.x)]


def _letters(number: int) -> str:
    before, last = divmod(number, len(ascii_uppercase))
    return (_letters(before - 1) if before else "") + ascii_uppercase[last]
