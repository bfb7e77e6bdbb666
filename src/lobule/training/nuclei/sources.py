"""Finding pictures with marked nuclei, in a folder or a manifest, and reading them as fields."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from lobule.core.errors import InputError
from lobule.core.files import existing
from lobule.slides.formats import SUFFIXES
from lobule.slides.opening import open_slide
from lobule.slides.reader import Box
from lobule.tables.manifest import PATIENT_NAMES, forward, read_manifest
from lobule.tissue.canvas import Canvas
from lobule.tissue.focus import COARSEST_FOR_NUCLEI_MPP
from lobule.training.items import Item, Source, outline_names
from lobule.training.nuclei.field import MPP, OUTLINE_POINTS, MarkedField, evenly_spaced
from lobule.training.nuclei.marks import Marks, read_marks
from lobule.training.sources import files_under, owners, with_patients

LARGEST_FIELD_MM2 = 4
_MASK_ENDINGS = tuple(f"{gap}mask{suffix}" for gap in "-_" for suffix in (".png", ".tif", ".tiff"))
_MARKS = ("marks", "annotations", "geojson", "dots", "mask")
_AROUND_PX = 32
_WHERE = "NAME.geojson, NAME.csv or NAME-mask.png"


def find_marked(path: Path, independent: bool) -> Source:
    source = _from_folder(path) if existing(path).is_dir() else _from_manifest(path)
    if not source.items:
        raise InputError(f"{path} has no picture with its nuclei marked in {_WHERE} beside it")
    return with_patients(source, independent)


def _beside(file: str, find: Callable[[str], str | None]) -> str | None:
    stem = file.rpartition(".")[0]
    names = (*outline_names(file), *(stem + end for end in (".csv", ".tsv", *_MASK_ENDINGS)))
    return next(filter(None, map(find, names)), None)


def _from_folder(folder: Path) -> Source:
    files = {file.casefold(): file for file in files_under(folder)}
    marks = {
        file: _beside(file, lambda name: files.get(name.casefold()))
        for key, file in files.items()
        if key.endswith(SUFFIXES) and not key.endswith(_MASK_ENDINGS)
    }
    marked = [file for file in marks if marks[file]]
    items = [
        Item(f, who, annotations=marks[f]) for f, who in zip(marked, owners(marked), strict=True)
    ]
    notes = [f"{file} has no marks beside it: skipped." for file in marks if not marks[file]]
    return Source(folder, tuple(items), tuple(notes))


def _from_manifest(path: Path) -> Source:
    if path.name.lower().endswith(SUFFIXES):
        raise InputError(f"{path} is one picture: name a folder, or a CSV of path and patient")
    manifest, items = read_manifest(path, SUFFIXES), []
    details = manifest.scales, manifest.column(*PATIENT_NAMES), manifest.column(*_MARKS)
    for line, file, mpp, patient, given in zip(
        manifest.sheet.lines, manifest.files, *details, strict=True
    ):
        marks = given or _beside(file, lambda name: name * (path.parent / name).is_file())
        if not marks or "\0" in marks:
            raise InputError(f"{path}, line {line}: {file} has no {_WHERE} beside it")
        items.append(Item(file, patient, annotations=forward(marks), mpp=mpp))
    return Source(path.parent, tuple(items), tuple(manifest.sheet.notes))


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
