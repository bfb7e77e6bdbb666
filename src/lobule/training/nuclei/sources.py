"""Finding pictures with marked nuclei, in a folder or a manifest, and reading them as fields."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from lobule.core.errors import InputError
from lobule.core.files import existing
from lobule.datasets.dataset import Dataset, Item
from lobule.datasets.reading import read_nucleus_dataset
from lobule.slides.opening import open_slide
from lobule.slides.reader import Box
from lobule.tissue.canvas import Canvas
from lobule.tissue.focus import COARSEST_FOR_NUCLEI_MPP
from lobule.training.nuclei.field import MPP, OUTLINE_POINTS, MarkedField, evenly_spaced
from lobule.training.nuclei.marks import Marks, read_marks
from lobule.tumour.result_files import result_files

LARGEST_FIELD_MM2 = 4
_AROUND_PX = 32


def find_marked(path: Path, independent: bool) -> Dataset:
    return read_nucleus_dataset(path, result_files, independent)


def read_fields(folder: Path, item: Item, mpp: float | None) -> Iterator[MarkedField]:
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
        marks_path = existing(folder / item.annotations)
        marks = read_marks(marks_path, slide, scale.mpp_x * scale.mpp_y)
        zoom = np.array([scale.mpp_x, scale.mpp_y]) / MPP
        whole = shapely.box(0, 0, *slide.bounds[2:])
        area = (marks.area or whole) & whole
        area = shapely.transform(
            area - marks.ignored if marks.ignored else area, lambda xy: xy * zoom
        )
        marks = replace(marks, shapes=shapely.transform(marks.shapes, lambda xy: xy * zoom))
        for part in shapely.get_parts(area):
            if part.envelope.area * MPP**2 > LARGEST_FIELD_MM2 * 1e6:
                raise InputError(
                    f"{item.file} is over {LARGEST_FIELD_MM2} mm²: in QuPath, draw a rectangle "
                    "around each area in which every nucleus is marked"
                )
            if part.area:
                yield _field(item.file, item.patient, canvas, part, marks)


def _field(
    name: str, patient: str, canvas: Canvas, area: shapely.Polygon, marks: Marks
) -> MarkedField:
    left, top = (max(0, math.floor(edge) - _AROUND_PX) for edge in area.bounds[:2])
    right = min(canvas.width, math.ceil(area.bounds[2]) + _AROUND_PX)
    bottom = min(canvas.height, math.ceil(area.bounds[3]) + _AROUND_PX)
    pixels = canvas.read(Box(left, top, right - left, bottom - top))
    shapely.prepare(area)
    x, y = np.arange(left, right) + 0.5, np.arange(top, bottom)[:, None] + 0.5
    is_marked = shapely.intersects_xy(area, x, y) & ~pixels.unread
    centres = shapely.get_coordinates(shapely.centroid(marks.shapes))
    own = shapely.intersects_xy(area, *centres.T)
    shapes, corner = marks.shapes[own], np.array([left, top], np.float32)
    outlines = np.full((len(shapes), OUTLINE_POINTS, 2), np.nan, np.float32)
    is_outlined = shapely.area(shapes) > 0
    outlines[is_outlined] = evenly_spaced(shapes[is_outlined]) - corner
    rgba = np.dstack([pixels.rgb, is_marked * np.uint8(255)])
    places = centres[own].astype(np.float32) - corner
    return MarkedField(name, patient, rgba, places, marks.classes[own], outlines)
