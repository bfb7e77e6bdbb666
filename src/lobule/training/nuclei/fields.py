"""Fields: the parts of pictures in which every nucleus is annotated."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from lobule.cells.nuclei import Floats
from lobule.core.errors import InputError
from lobule.core.files import existing
from lobule.datasets.dataset import Dataset, Item
from lobule.datasets.reading import read_nucleus_dataset
from lobule.results.registry import result_files
from lobule.slides.opening import open_slide
from lobule.slides.reader import Box
from lobule.tissue.canvas import Canvas
from lobule.tissue.focus import COARSEST_FOR_NUCLEI_MPP
from lobule.training.nuclei.annotations import NucleusAnnotations, read_nuclei

MPP = 0.5
OUTLINE_POINTS = 48


@dataclass(frozen=True)
class AnnotatedField:
    """An area in which every nucleus is annotated. Everything is in pixels at `MPP`."""

    name: str
    patient: str
    pixels: NDArray[np.uint8]
    """RGBA: clear where the nuclei were not marked."""
    centres: Floats
    classes: NDArray[np.intp]
    """Places in `CLASSES`, or `UNKNOWN`."""
    outlines: Floats
    """`OUTLINE_POINTS` for each nucleus; NaN for a dot."""
    strengths: Floats | None = None
    shares: Floats | None = None
    """With `strengths`, how sure a model that labelled them was of each nucleus and each class."""

    @property
    def is_outlined(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.outlines[:, 0, 0])


def evenly_spaced(polygons: NDArray[np.object_]) -> Floats:
    along = np.arange(OUTLINE_POINTS) / OUTLINE_POINTS
    rings = shapely.get_exterior_ring(polygons)[:, None]
    points = shapely.line_interpolate_point(rings, along, normalized=True)
    return shapely.get_coordinates(points).reshape(-1, OUTLINE_POINTS, 2).astype(np.float32)


MAX_FIELD_MM2 = 4
_AROUND_PX = 32


def find_annotated(path: Path, independent: bool) -> Dataset:
    return read_nucleus_dataset(path, result_files, independent)


def read_fields(folder: Path, item: Item, mpp: float | None) -> Iterator[AnnotatedField]:
    """One field for each separate area in which the nuclei are marked."""
    assert item.annotations and item.patient
    with open_slide(folder / item.file, item.mpp) as stated:
        fallback = item.mpp or (None if stated.scale else mpp)
    with open_slide(folder / item.file, fallback) as slide:
        scale, canvas = slide.require_scale(), Canvas(slide, MPP)
        if scale.mpp > COARSEST_FOR_NUCLEI_MPP:
            raise InputError(
                f"{item.file} is too coarse for nuclei, at {scale.mpp:.3g} µm per pixel"
            )
        file = existing(folder / item.annotations)
        nuclei = read_nuclei(file, slide, scale.mpp_x * scale.mpp_y)
        zoom = np.array([scale.mpp_x, scale.mpp_y]) / MPP
        whole = shapely.box(0, 0, *slide.bounds[2:])
        area = (nuclei.area or whole) & whole
        area = shapely.transform(
            area - nuclei.ignored if nuclei.ignored else area, lambda xy: xy * zoom
        )
        nuclei = replace(nuclei, shapes=shapely.transform(nuclei.shapes, lambda xy: xy * zoom))
        for part in shapely.get_parts(area):
            if part.envelope.area * MPP**2 > MAX_FIELD_MM2 * 1e6:
                raise InputError(
                    f"{item.file} is over {MAX_FIELD_MM2} mm²: in QuPath, draw a rectangle "
                    "around each area in which every nucleus is marked"
                )
            if part.area:
                yield _field(item.file, item.patient, canvas, part, nuclei)


def _field(
    name: str, patient: str, canvas: Canvas, area: shapely.Polygon, nuclei: NucleusAnnotations
) -> AnnotatedField:
    left, top = (max(0, math.floor(edge) - _AROUND_PX) for edge in area.bounds[:2])
    right = min(canvas.width, math.ceil(area.bounds[2]) + _AROUND_PX)
    bottom = min(canvas.height, math.ceil(area.bounds[3]) + _AROUND_PX)
    pixels = canvas.read(Box(left, top, right - left, bottom - top))
    shapely.prepare(area)
    x, y = np.arange(left, right) + 0.5, np.arange(top, bottom)[:, None] + 0.5
    is_marked = shapely.intersects_xy(area, x, y) & ~pixels.unread
    centres = shapely.get_coordinates(shapely.centroid(nuclei.shapes))
    own = shapely.intersects_xy(area, *centres.T)
    shapes, corner = nuclei.shapes[own], np.array([left, top], np.float32)
    outlines = np.full((len(shapes), OUTLINE_POINTS, 2), np.nan, np.float32)
    is_outlined = shapely.area(shapes) > 0
    outlines[is_outlined] = evenly_spaced(shapes[is_outlined]) - corner
    rgba = np.dstack([pixels.rgb, is_marked * np.uint8(255)])
    places = centres[own].astype(np.float32) - corner
    return AnnotatedField(name, patient, rgba, places, nuclei.classes[own], outlines)
