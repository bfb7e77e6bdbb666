"""The region of interest: outlines that an analysis gives figures for, or keeps to."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import shapely
from numpy.typing import NDArray

from lobule.core.answers import Answer
from lobule.core.labels import names_tumour
from lobule.core.progress import Progress
from lobule.core.reasons import Reason
from lobule.datasets.annotations import Outline
from lobule.slides.slide import Slide


@dataclass(frozen=True)
class Annotation:
    """An outline on a slide with a name and a class, as QuPath has them."""

    id: int
    outline: shapely.Geometry
    """In level-0 pixels, with its holes."""
    name: str
    classification: str
    measurements: Mapping[str, float] = field(default_factory=dict)
    is_tumour: bool = False
    colour: tuple[int, int, int] | None = None
    """Of its class, where classes have their own."""


@dataclass(frozen=True, kw_only=True)
class RegionOfInterest:
    """A slide's tumour, if that was asked for, and the outlines of a user's mask."""

    mapped: tuple[Annotation, ...] = ()
    """The tumour of a map: its suspicious, accepted and drawn regions."""
    from_mask: tuple[Annotation, ...] = ()
    map_decision: Answer | None = None
    """None if the slide was not mapped."""
    map_reason: Reason | None = None
    tumour_only: bool = False
    """Whether the rest of the tissue is to be left out."""

    @property
    def annotations(self) -> tuple[Annotation, ...]:
        return self.mapped + self.from_mask

    @cached_property
    def tumour(self) -> shapely.Geometry:
        """All tumour as one shape, which may be empty."""
        return shapely.union_all([one.outline for one in self.annotations if one.is_tumour])

    def with_mask(self, outlines: Iterable[Outline]) -> "RegionOfInterest":
        """Add a mask's outlines, numbered on from the map's regions.

        Those that the user classed as tumour are the tumour, unless the slide was mapped.
        """
        first = max((one.id for one in self.mapped), default=0) + 1
        annotations = tuple(
            Annotation(
                number,
                one.area,
                one.title or f"Outline {number}",
                one.name,
                is_tumour=self.map_decision is None and names_tumour(one.name),
            )
            for number, one in enumerate(outlines, first)
        )
        return replace(self, from_mask=annotations)


class RegionFinder(Protocol):
    """An analysis that runs before another, and gives it its region of interest."""

    def check_models(self) -> None: ...

    def identity(self) -> dict[str, Any]: ...

    def find(self, slide: Slide, progress: Progress) -> RegionOfInterest: ...


def widened(outline: shapely.Geometry, um: float, mpp_x: float, mpp_y: float) -> shapely.Geometry:
    """An outline in level-0 pixels, with all that lies within `um` of it."""
    in_um = shapely.transform(outline, lambda xy: xy * (mpp_x, mpp_y))
    return shapely.transform(in_um.buffer(um), lambda xy: xy / (mpp_x, mpp_y))


class PointIndex:
    """Points in order of y, so that those in a box or an outline are found among a million."""

    def __init__(self, points: NDArray) -> None:
        self._count = len(points)
        self._downwards = np.argsort(points[:, 1])
        self._x, self._y = np.ascontiguousarray(points[self._downwards].T)

    def in_box(self, left: float, top: float, right: float, bottom: float) -> NDArray[np.intp]:
        """The indices of the points in a box."""
        return self._downwards[self._ranks(left, top, right, bottom)]

    def within(self, outline: shapely.Geometry) -> NDArray[np.intp]:
        """The indices of the points in an outline, in rising order."""
        ranks = self._ranks(*outline.bounds)
        shapely.prepare(outline)
        is_inside = shapely.intersects_xy(outline, self._x[ranks], self._y[ranks])
        return np.sort(self._downwards[ranks[is_inside]])

    def labels(self, annotations: Iterable[Annotation]) -> NDArray[np.int32]:
        """For each point, the id of the smallest annotation that holds it, or 0."""
        ids = np.zeros(self._count, np.int32)
        for one in sorted(annotations, key=lambda one: -one.outline.area):
            ids[self.within(one.outline)] = one.id
        return ids

    def _ranks(self, left: float, top: float, right: float, bottom: float) -> NDArray[np.intp]:
        start, stop = self._y.searchsorted([top, bottom])
        across = self._x[start:stop]
        return start + np.flatnonzero((across >= left) & (across < right))
