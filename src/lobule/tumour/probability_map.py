"""A slide as a grid of squares, each with a probability or a reason for having none."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray

from lobule.core.errors import InputError
from lobule.inference.odds import log_odds
from lobule.results.layers import squares_at
from lobule.tissue.morphology import Mask, nearest
from lobule.tissue.outline import Edges, as_polygons, outline_of_squares
from lobule.tissue.pieces import Piece, pieces_of
from lobule.tissue.status import Status

FINE_SQUARE_UM = 80
"""Outlines run between squares up to this size. A larger one is a verdict on all of a tile."""
_WHOLE_SQUARES = (Status.GLASS, Status.INK, Status.UNREAD)


@dataclass(frozen=True, eq=False)
class MappedTissue:
    """What a map knows of its tissue, more finely than its squares do."""

    outline: shapely.MultiPolygon
    """Within the field of view and the user's mask, in level-0 pixels."""
    shares: NDArray[np.floating]
    """How much of each square is tissue."""
    is_soft: Mask
    """The squares whose nuclei are out of focus."""


@dataclass(frozen=True, eq=False)
class ProbabilityMap:
    """`values` is NaN wherever a square was not examined. Edges are in level-0 pixels.

    A value is the probability of tumour or, with no tumour decision, of the square's own class.
    """

    values: NDArray[np.float64]
    status: NDArray[np.uint8]
    x_edges: NDArray[np.int64]
    y_edges: NDArray[np.int64]
    mpp_x: float
    mpp_y: float
    tissue: MappedTissue | None = None
    """Without it, as in results of version 2 and before, every square counts whole."""

    def __post_init__(self) -> None:
        shape = (len(self.y_edges) - 1, len(self.x_edges) - 1)
        if not self.values.shape == self.status.shape == shape:
            raise InputError("a map needs one value and one status for each square")
        if not np.array_equal(self.examined, ~np.isnan(self.values)):
            raise InputError("a map has values for its examined squares, and for no others")

    @property
    def edges(self) -> Edges:
        return self.x_edges, self.y_edges

    @property
    def pixel_mm2(self) -> float:
        return self.mpp_x * self.mpp_y / 1e6

    @property
    def is_smooth(self) -> bool:
        """Whether its outlines run between the squares, and not along their sides."""
        square_um = (self.x_edges[1] - self.x_edges[0]) * self.mpp_x
        return self.tissue is not None and bool(square_um <= FINE_SQUARE_UM)

    @property
    def examined(self) -> Mask:
        return self.status == Status.TISSUE

    @cached_property
    def cell_areas_mm2(self) -> NDArray[np.float64]:
        """Of the tissue in each square, or of the whole square where none can be seen."""
        whole = np.outer(np.diff(self.y_edges), np.diff(self.x_edges)) * self.pixel_mm2
        if self.tissue is None:
            return whole
        return whole * np.where(np.isin(self.status, _WHOLE_SQUARES), 1, self.tissue.shares)

    @cached_property
    def examined_outline(self) -> shapely.MultiPolygon:
        if self.tissue is None:
            return outline_of_squares(self.examined, self.edges)
        is_left_out = ~self.examined & (self.tissue.shares > 0)
        if self.is_smooth:  # a sliver along the edge goes with the examined square beside it
            is_left_out &= ~np.isin(self.status, (Status.GLASS, Status.OUTSIDE_MASK))
        left_out = outline_of_squares(is_left_out, self.edges)
        return as_polygons(shapely.difference(self.tissue.outline, left_out, grid_size=1))

    @cached_property
    def log_odds_everywhere(self) -> NDArray[np.float64]:
        """Carried past the examined tissue, so that a contour runs right up to its edge."""
        return nearest(np.nan_to_num(log_odds(self.values), nan=-np.inf), self.examined)

    @cached_property
    def pieces(self) -> tuple[Piece, ...]:
        return pieces_of(self.tissue.outline, self.pixel_mm2) if self.tissue else ()

    def pieces_holding(self, outlines: Sequence[shapely.Polygon] | NDArray) -> list[Piece | None]:
        """For each outline, the piece that a point inside it lies on."""
        tree = shapely.STRtree([piece.outline for piece in self.pieces])
        found = dict(tree.query(shapely.point_on_surface(outlines), "intersects").T)
        return [self.pieces[found[n]] if n in found else None for n in range(len(outlines))]

    def area_mm2(self, status: Status) -> float:
        if self.tissue and status == Status.TISSUE:
            return round(self.examined_outline.area * self.pixel_mm2, 6)
        if self.tissue and status == Status.GLASS:
            whole = np.ptp(self.x_edges) * np.ptp(self.y_edges) * self.pixel_mm2
            rest = sum(self.area_mm2(other) for other in Status if other != status)
            return round(max(float(whole) - rest, 0), 6)
        return round(float(self.cell_areas_mm2[self.status == status].sum()), 6)

    def mean(self) -> float | None:
        """Over the examined tissue, by area."""
        examined = self.examined
        if not examined.any():
            return None
        mean = np.average(self.values[examined], weights=self.cell_areas_mm2[examined])
        return round(float(mean), 6)

    def window_around(self, outline: shapely.Geometry) -> tuple[slice, slice]:
        """The rows and columns of the squares that its bounding box meets."""
        left, top, right, bottom = outline.bounds
        rows, columns = (
            slice(max(edges.searchsorted(start, "right") - 1, 0), edges[:-1].searchsorted(stop))
            for edges, start, stop in ((self.y_edges, top, bottom), (self.x_edges, left, right))
        )
        return rows, columns

    def squares_in(self, outline: shapely.Polygon) -> NDArray[np.intp]:
        """The flat indices of the squares whose centres it holds or, with none, of its own."""
        x, y = ((edges[:-1] + edges[1:]) / 2 for edges in self.edges)
        rows, columns = self.window_around(outline)
        shapely.prepare(outline)
        down, across = np.nonzero(shapely.intersects_xy(outline, x[columns], y[rows, None]))
        if len(down):
            return (rows.start + down) * len(x) + columns.start + across
        rows, columns = self.window_around(outline.point_on_surface())
        return np.array([rows.start * len(x) + columns.start])

    def centre(self, flat_index: int) -> tuple[int, int]:
        row, column = divmod(flat_index, self.values.shape[1])
        x, y = self.x_edges[column : column + 2], self.y_edges[row : row + 2]
        return int(x.mean()), int(y.mean())

    def cells_at(self, size: tuple[int, int]) -> tuple[NDArray, NDArray]:
        return squares_at(self.x_edges, self.y_edges, size)
