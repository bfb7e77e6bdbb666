"""Layers of a result: the objects that were detected, and the tissue that was searched for them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import shapely
from msgspec.json import encode
from numpy.typing import NDArray

from lobule.tissue.morphology import dilate
from lobule.tissue.status import Status

_ROWS_AT_ONCE = 2000
_GRID_ARRAYS = ("status", "x_edges", "y_edges")


def ray_directions(count: int) -> NDArray[np.float32]:
    """Unit vectors at equal angles, starting along x."""
    angles = np.arange(count) * (2 * np.pi / count)
    return np.stack([np.cos(angles), np.sin(angles)], axis=1).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Detections:
    """A row for each object, such as a nucleus. A subclass names the classes and measurements.

    An outline is a star-convex polygon: a length along each of some rays at equal angles.
    """

    colours: ClassVar[Mapping[str, tuple[int, int, int]]]
    """By the name of each class."""
    measurement_names: ClassVar[tuple[str, ...]] = ()
    shown_first: ClassVar[tuple[str, ...]] = ()
    """The measurements that come first in a table."""

    centres: NDArray[np.float64]
    """(x, y) in level-0 pixels."""
    classes: NDArray[np.uint8]
    """Indices into `colours`."""
    probability: NDArray[np.float32]
    """Of its class."""
    measurements: NDArray[np.float32]
    """A column for each of `measurement_names`."""
    origins_um: NDArray[np.float16]
    """Where the rays start, from the centre."""
    radii_um: NDArray[np.float16]

    def __len__(self) -> int:
        return len(self.centres)

    def __getitem__(self, chosen: Any) -> Self:
        return type(self)(*(getattr(self, column.name)[chosen] for column in fields(self)))

    def measured(self, name: str) -> NDArray[np.float32]:
        """One measurement of every object."""
        return self.measurements[:, self.measurement_names.index(name)]

    def outlines(self, mpp_x: float, mpp_y: float) -> NDArray[np.float64]:
        """Objects x points x (x, y), in level-0 pixels."""
        directions = ray_directions(self.radii_um.shape[1])
        around_um = self.origins_um[:, None] + self.radii_um[..., None] * directions
        return self.centres[:, None] + around_um / (mpp_x, mpp_y)

    def by_class(self, chosen: Any = ...) -> dict[str, int]:
        """How many of the chosen objects, by default all, each class has."""
        counts = np.bincount(self.classes[chosen], minlength=len(self.colours))
        return dict(zip(self.colours, counts.tolist(), strict=True))

    def close_up_weights(self) -> list[NDArray]:
        """For each close-up, a weight for every object: it shows where they add up to most."""
        return [self.classes == index for index in range(len(self.colours))]

    def in_parts(self) -> Iterator[Self]:
        """A few thousand rows at a time, for writing a million in little memory."""
        return (self[start : start + _ROWS_AT_ONCE] for start in range(0, len(self), _ROWS_AT_ONCE))

    def csv(self, ids: Mapping[str, NDArray[np.int32]]) -> Iterator[bytes]:
        """The rows in pieces. `ids` are further columns by heading, where 0 is left empty."""
        names = dict.fromkeys(self.shown_first + self.measurement_names)
        classes = list(self.colours)
        yield ",".join(("x", "y", "class", "probability", *names, *ids)).encode() + b"\n"
        for number, part in enumerate(self.in_parts()):
            own = slice(number * _ROWS_AT_ONCE, (number + 1) * _ROWS_AT_ONCE)
            columns = (
                *part.centres.T.tolist(),
                [classes[index] for index in part.classes.tolist()],
                rounded(part.probability, 3),
                *(rounded(part.measured(name), 3 if "_um" in name else 5) for name in names),
                *([id or None for id in column[own].tolist()] for column in ids.values()),
            )
            # JSON's encoder writes numbers several times faster than the csv module does.
            rows = encode(list(zip(*columns, strict=True)))[2:-2]
            yield rows.replace(b"],[", b"\n").replace(b"null", b"").replace(b'"', b"") + b"\n"

    @classmethod
    def unpack(cls, path: Path) -> Self:
        """Read the objects from the file that a result's `pack` wrote."""
        with np.load(path, allow_pickle=False) as arrays:
            return cls(*(arrays[column.name] for column in fields(cls)))


@dataclass(frozen=True, eq=False)
class Coverage:
    """The `Status` of each square of a grid over the slide. Edges are in level-0 pixels."""

    status: NDArray[np.uint8]
    x_edges: NDArray[np.int64]
    y_edges: NDArray[np.int64]
    mpp_x: float
    mpp_y: float
    tissue: shapely.Geometry | None = None
    """The tissue's outline, at which areas stop. Without it, they stop at the slide's edge."""

    @cached_property
    def examined(self) -> NDArray[np.bool_]:
        return self.status == Status.TISSUE

    def only(self, wanted: NDArray[np.bool_] | bool, otherwise: Status) -> "Coverage":
        """Examined squares that are not wanted get the status `otherwise`."""
        left_out = self.examined & np.logical_not(wanted)
        return replace(self, status=np.where(left_out, np.uint8(otherwise), self.status))

    def near(self, outline: shapely.Geometry) -> NDArray[np.bool_]:
        """The examined squares that may hold a part of the outline."""
        rows, columns = np.nonzero(self.examined)
        x, y = ((edges[:-1] + edges[1:]) / 2 for edges in (self.x_edges, self.y_edges))
        radius = np.hypot(np.diff(self.x_edges).max(), np.diff(self.y_edges).max()) / 2
        widened = outline.buffer(radius)
        shapely.prepare(widened)
        is_near = np.zeros(self.status.shape, bool)
        is_near[rows, columns] = shapely.intersects_xy(widened, x[columns], y[rows])
        return is_near

    def area_mm2(self, status: Status) -> float:
        widths = np.einsum("yx,x->y", self.status == status, np.diff(self.x_edges))
        return self._in_mm2(float(widths @ np.diff(self.y_edges)))

    def examined_mm2(self, outline: shapely.Geometry | None = None) -> float:
        """The area of the tissue that was searched, within an outline or else in all."""
        x, y = self.x_edges, self.y_edges
        tissue = shapely.box(x[0], y[0], x[-1], y[-1]) if self.tissue is None else self.tissue
        outline = tissue if outline is None else outline & tissue
        shapely.prepare(outline)
        gaps = self._unsearched.geometries[self._unsearched.query(outline, "intersects")]
        missed = shapely.area(shapely.intersection(gaps, outline)).sum()
        return self._in_mm2(max(outline.area - missed, 0))

    def at(self, points: NDArray) -> NDArray[np.uint8]:
        """The status under each point."""
        return looked_up(self.status, self.x_edges, self.y_edges, points)

    def arrays(self) -> dict[str, NDArray]:
        """What `unpack` needs, by name."""
        arrays = {name: getattr(self, name) for name in _GRID_ARRAYS}
        if self.tissue is not None:
            arrays["tissue"] = np.frombuffer(self.tissue.wkb, np.uint8)
        return arrays

    @classmethod
    def unpack(cls, path: Path, mpp_x: float, mpp_y: float) -> "Coverage":
        """Read the grid from the file that a result's `pack` wrote."""
        with np.load(path, allow_pickle=False) as arrays:
            status, x_edges, y_edges = (arrays[name] for name in _GRID_ARRAYS)
            tissue = shapely.from_wkb(arrays["tissue"].tobytes()) if "tissue" in arrays else None
        return cls(status, x_edges, y_edges, mpp_x, mpp_y, tissue)

    @cached_property
    def _unsearched(self) -> shapely.STRtree:
        """A box for each run of such squares. Glass at the tissue's edge counts as searched."""
        is_searched = self.examined | (dilate(self.examined, 1) & (self.status == Status.GLASS))
        rows, turns = np.nonzero(np.diff(~is_searched, axis=1, prepend=False, append=False))
        x, y, rows = self.x_edges[turns], self.y_edges, rows[::2]
        return shapely.STRtree(shapely.box(x[::2], y[rows], x[1::2], y[rows + 1]))

    def _in_mm2(self, pixels: float) -> float:
        return round(float(pixels) * self.mpp_x * self.mpp_y / 1e6, 6)


def looked_up(values: NDArray, x_edges: NDArray, y_edges: NDArray, points: NDArray) -> NDArray:
    """The value of the grid square under each point, or of the nearest square."""
    rows = np.searchsorted(y_edges[1:-1], points[:, 1], side="right")
    return values[rows, np.searchsorted(x_edges[1:-1], points[:, 0], side="right")]


def squares_at(
    x_edges: NDArray, y_edges: NDArray, size: tuple[int, int]
) -> tuple[NDArray, NDArray]:
    """An index that draws an array of grid squares as a picture of `size`."""
    rows, columns = (
        np.searchsorted(edges, np.linspace(edges[0], edges[-1], 2 * count + 1)[1::2]) - 1
        for edges, count in ((y_edges, size[1]), (x_edges, size[0]))
    )
    return rows[:, None], columns


def rounded(values: NDArray, digits: int) -> list[float]:
    """Numbers that print in few digits, and never as -0."""
    return (values.astype(float).round(digits) + 0.0).tolist()
