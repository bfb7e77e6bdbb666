"""The user's own choice of what to examine, as a picture or as polygons."""

from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from lobule.core.errors import InputError
from lobule.core.reasons import because
from lobule.datasets.annotations import is_annotation_file, read_outlines
from lobule.slides.picture import PictureReader
from lobule.slides.reader import Box
from lobule.slides.slide import Slide, printable
from lobule.tissue.shapes import Mask


def read_mask(path: Path, slide: Slide, shape: tuple[int, int]) -> Mask:
    """The mask on a grid of `shape` that spans the slide's bounds."""
    if is_annotation_file(path):
        mask = _from_polygons(path, slide, shape)
    else:
        mask = _from_picture(path, slide.bounds, shape)
    if not mask.any():
        raise InputError(
            because(
                "empty_mask",
                "the mask {name} selects no part of the slide",
                name=printable(path.name),
            )
        )
    return mask


def _from_picture(path: Path, bounds: Box, shape: tuple[int, int]) -> Mask:
    reader = PictureReader(path)
    width, height, _ = reader.levels[0]
    if abs(height - width * bounds.height / bounds.width) > 0.03 * height + 1 + height / width:
        raise InputError(
            because(
                "mask_shape",
                "the mask {name} is {width} x {height}, which is not the shape of a slide of "
                "{slide_width} x {slide_height}",
                name=printable(path.name),
                width=width,
                height=height,
                slide_width=bounds.width,
                slide_height=bounds.height,
            )
        )
    image = reader.read(0, Box(0, 0, width, height))
    grey = Image.new("L", image.size)
    grey.paste(image.convert("L"), mask=image if image.mode == "RGBA" else None)
    small = np.asarray(grey.resize(shape[::-1], Image.Resampling.BOX))
    return small > (0 if grey.getextrema()[1] == 1 else 127)


def _from_polygons(path: Path, slide: Slide, shape: tuple[int, int]) -> Mask:
    outlines = read_outlines(path, slide)
    area = shapely.difference(
        shapely.union_all([each.area for each in outlines if not each.is_ignored]),
        shapely.union_all([each.area for each in outlines if each.is_ignored]),
    )
    return covered_by(area, slide.bounds, shape)


def covered_by(area: shapely.Geometry, bounds: Box, shape: tuple[int, ...]) -> Mask:
    """On a grid of `shape` that spans `bounds`, the places whose centres lie in the area."""
    x = bounds.x + (np.arange(shape[1]) + 0.5) * bounds.width / shape[1]
    y = bounds.y + (np.arange(shape[0]) + 0.5) * bounds.height / shape[0]
    shapely.prepare(area)
    return shapely.intersects_xy(area, x, y[:, None])
