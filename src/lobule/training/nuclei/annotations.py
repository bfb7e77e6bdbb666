"""The nuclei that someone marked on a picture: as dots, as a mask, or as shapes."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError
from shapely.affinity import translate

from lobule.cells.cells import EPITHELIAL
from lobule.cells.nuclei import CLASSES
from lobule.core.errors import InputError
from lobule.datasets.annotations import is_annotation_file, read_shapes
from lobule.datasets.manifest import is_table
from lobule.slides.slide import Slide

UNKNOWN = -1
MAX_NUCLEUS_UM2 = 600
_CLASS_NAMES = (
    r"lymph|immune|inflamm|tils?\b",
    r"epithel|tumou?r|neoplas|carcin|malig",
    r"strom|fibro|connective",
)
_GRADES = r"negative|positive|weak|moderate|strong|[1-3]\+"
"""An immunostain's calls, which only tumour nuclei get."""
_X = ("x", "centroid x", "centroid x px", "x px")
_Y = ("y", "centroid y", "centroid y px", "y px")
_CLASS = ("class", "classification", "label", "type", "cell type")


@dataclass(frozen=True)
class NucleusAnnotations:
    """A picture's annotated nuclei, in level-0 pixels from the corner of its bounds."""

    shapes: NDArray[np.object_]
    """A point or a polygon for each nucleus."""
    classes: NDArray[np.intp]
    area: shapely.Geometry | None = None
    """Where every nucleus is marked, if that is not everywhere."""
    ignored: shapely.Geometry | None = None


def read_nuclei(path: Path, slide: Slide, um2_per_px: float) -> NucleusAnnotations:
    size = slide.bounds[2:]
    if is_annotation_file(path):
        nuclei = _from_shapes(path, slide, MAX_NUCLEUS_UM2 / um2_per_px)
    else:
        nuclei = _from_table(path) if is_table(path) else _from_mask(path, size)
    outside = ~shapely.intersects(nuclei.shapes, shapely.box(-2, -2, size[0] + 2, size[1] + 2))
    if outside.any():
        raise InputError(
            f"{path.name} marks {outside.sum():,} nuclei outside its picture of {size[0]} x "
            f"{size[1]}: places are in that picture's pixels"
        )
    return nuclei


def _classes(names: list[str | None], path: Path) -> NDArray[np.intp]:
    places = {None: UNKNOWN, "": UNKNOWN}
    for name in set(names) - set(places):
        text = str(name).casefold()
        fitting = [n for n, pattern in enumerate(_CLASS_NAMES) if re.search(pattern, text)]
        if re.fullmatch(_GRADES, text.strip()):
            fitting = [EPITHELIAL]
        if len(fitting) != 1 or re.search(r"\b(non|not?)\b", text):
            raise InputError(f"{path.name}: '{name}' is none of the classes {', '.join(CLASSES)}")
        places[name] = fitting[0]
    return np.array([places[name] for name in names], np.intp)


def _from_table(path: Path) -> NucleusAnnotations:
    from lobule.tables.sheet import read_sheet

    sheet = read_sheet(path, expected=(*_X, *_Y, *_CLASS))
    x, y, kind = (sheet.find(*names) for names in (_X, _Y, _CLASS))
    if x is None or y is None:
        raise InputError(f"{path.name} needs the columns x and y, in pixels")
    places = sheet.numbers(x, y).to_numpy().astype(float)
    if len(bad := np.flatnonzero(~np.isfinite(places).all(axis=1))):
        raise InputError(f"{path.name}, line {sheet.lines[int(bad[0])]}: x and y must be numbers")
    names = sheet.text(kind).to_list() if kind else [None] * len(places)
    # Whole numbers name pixels, and a pixel's middle lies half a pixel on.
    return NucleusAnnotations(
        shapely.points(places + 0.5 * (places % 1 == 0).all()), _classes(names, path)
    )


def _from_mask(path: Path, size: tuple[int, int]) -> NucleusAnnotations:
    """A nucleus is a connected area of one value above 0."""
    from scipy import ndimage

    try:
        with Image.open(path) as image:
            if image.size != size:
                raise InputError(
                    f"{path.name} is not the size of its picture, {size[0]} x {size[1]}"
                )
            values = np.asarray(image if len(image.getbands()) == 1 else image.convert("L"))
    except (UnidentifiedImageError, Image.DecompressionBombError) as error:
        raise InputError(f"{path.name} is not a mask that can be read") from error
    outlines = []
    labels = np.unique(np.append(values, 0), return_inverse=True)[1][:-1].reshape(values.shape)
    for label, around in enumerate(ndimage.find_objects(labels), 1):
        parts, _ = ndimage.label(labels[around] == label)
        for part, within in enumerate(ndimage.find_objects(parts), 1):
            corner = [around[axis].start + within[axis].start for axis in (1, 0)]
            outlines.append(shapely.Polygon(_traced(parts[within] == part) + corner))
    return NucleusAnnotations(np.array(outlines, object), np.full(len(outlines), UNKNOWN))


def _traced(pixels: NDArray[np.bool_]) -> NDArray:
    from contourpy import contour_generator

    lines: Any = contour_generator(z=np.pad(pixels, 1).astype(float)).lines(0.5)
    return np.asarray(max(lines, key=len)) - 0.5


def _from_shapes(path: Path, slide: Slide, largest_px: float) -> NucleusAnnotations:
    left, top = slide.bounds[:2]
    shapes, names, areas, ignored = [], [], [], []
    for outline in read_shapes(path, slide):
        for part in shapely.get_parts(translate(outline.nucleus or outline.area, -left, -top)):
            if outline.is_ignored:
                ignored.append(part)
            elif part.area > largest_px:
                areas += [part] * outline.is_annotation
            elif part.geom_type in ("Point", "Polygon"):
                shapes.append(part)
                names.append(outline.name)
    return NucleusAnnotations(
        np.array(shapes, object),
        _classes([*names], path),
        shapely.union_all(areas) if areas else None,
        shapely.union_all(ignored) if ignored else None,
    )
