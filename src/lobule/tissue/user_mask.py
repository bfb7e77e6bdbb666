"""The user's own choice of what to examine, as a picture or as polygons."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from lobule.core.errors import InputError
from lobule.core.reasons import because
from lobule.datasets.annotations import Outline, is_annotation_file, read_outlines
from lobule.slides.reader import Box
from lobule.slides.readers.picture import PictureReader
from lobule.slides.slide import Slide, printable
from lobule.tissue.morphology import Mask
from lobule.tissue.outline import outline_above

_MAX_SIDE_PX = 2048


def read_mask(path: Path, slide: Slide) -> shapely.Geometry:
    """The area that a picture or a file of outlines selects, in level-0 pixels."""
    if is_annotation_file(path):
        area = shapely.union_all([one.area for one in _outlines(path, slide)])
    else:
        area = _from_picture(path, slide.bounds)
    x, y, width, height = slide.bounds
    if not area.intersection(shapely.box(x, y, x + width, y + height)).area:
        raise InputError(
            because(
                "empty_mask",
                "the mask {name} selects no part of the slide",
                name=printable(path.name),
            )
        )
    return area


def _from_picture(path: Path, bounds: Box) -> shapely.Geometry:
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
    level = 0.5 if grey.getextrema()[1] == 1 else 127.5
    grey.thumbnail((_MAX_SIDE_PX, _MAX_SIDE_PX), Image.Resampling.BOX)
    x = np.linspace(bounds.x, bounds.x + bounds.width, grey.width + 1)
    y = np.linspace(bounds.y, bounds.y + bounds.height, grey.height + 1)
    return outline_above(np.asarray(grey) > level, 0.5, (x, y))


def mask_outlines(path: Path, slide: Slide) -> list[Outline]:
    """A mask's annotations in level-0 pixels, less what it ignores. A picture has none."""
    outlines = _outlines(path, slide) if is_annotation_file(path) else []
    return [one for one in outlines if one.is_annotation]


def _outlines(path: Path, slide: Slide) -> list[Outline]:
    outlines = read_outlines(path, slide)
    ignored = shapely.union_all([one.area for one in outlines if one.is_ignored])
    remaining = (replace(one, area=one.area - ignored) for one in outlines if not one.is_ignored)
    return [one for one in remaining if one.area.area]


def covered_by(area: shapely.Geometry, bounds: Box, shape: tuple[int, ...]) -> Mask:
    """On a grid of `shape` that spans `bounds`, the places whose centres lie in the area."""
    x = bounds.x + (np.arange(shape[1]) + 0.5) * bounds.width / shape[1]
    y = bounds.y + (np.arange(shape[0]) + 0.5) * bounds.height / shape[0]
    shapely.prepare(area)
    return shapely.intersects_xy(area, x, y[:, None])
