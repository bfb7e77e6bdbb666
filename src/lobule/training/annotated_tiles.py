"""Cutting labelled tiles from a slide that was annotated."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from lobule.core.errors import InputError
from lobule.datasets.annotations import IGNORED, REGION, ClassAreas, read_class_areas
from lobule.slides.opening import open_slide
from lobule.slides.qupath_frame import QuPathFrame
from lobule.slides.reader import Box
from lobule.slides.scale import MAX_ENLARGEMENT
from lobule.tissue.canvas import Canvas
from lobule.tissue.status import Status
from lobule.tissue.tissue import find_tissue

UNOUTLINED = "other"
_MIN_COVER = 0.7
_BLOCK_PX = 2048


def cut_tiles(
    path: Path, annotations: Path, tile_px: int, mpp: float, slide_mpp: float | None, rest: bool
) -> Iterator[tuple[str, str, NDArray[np.uint8]]]:
    """The place, class and pixels of each tile of clear tissue that lies in one class only.

    With `rest`, tissue that touches no outline is of the class `UNOUTLINED`; on a slide with
    outlines of QuPath's class Region*, only within them.
    """
    with open_slide(path, slide_mpp) as slide:
        scale = slide.require_scale()
        if scale.mpp > MAX_ENLARGEMENT * mpp:
            raise InputError(f"a pixel spans {scale.mpp:.3g} µm, and the model needs {mpp:g} µm")
        # Outlines belong to one scene. The largest lies at the origin, and the others have none.
        left, top, width, height = QuPathFrame.of(slide).box
        outlines = read_class_areas(annotations, slide)
        shown = shapely.box(left, top, left + width, top + height)
        if not shapely.intersects(list(outlines.values()), shown).any():
            raise InputError("its outlines all lie outside it, so they are another slide's")
        step_x, step_y = tile_px * mpp / scale.mpp_x, tile_px * mpp / scale.mpp_y
        columns, rows = int(width / step_x + 1e-6), int(height / step_y + 1e-6)
        if not rows * columns:
            return
        tissue, canvas = find_tissue(slide, mpp), Canvas(slide, mpp)
        edges = (np.arange(count + 1) * tile_px for count in (columns, rows))
        is_tissue = tissue.status(mpp, *edges) == Status.TISSUE
        per_block = max(1, _BLOCK_PX // tile_px)
        for row, first in product(range(rows), range(0, columns, per_block)):
            found = first + np.flatnonzero(is_tissue[row, first : first + per_block])
            if not len(found):
                continue
            xs, y = left + found * step_x, top + row * step_y
            labels = _labels(shapely.box(xs, y, xs + step_x, y + step_y), outlines, rest)
            if not any(labels):
                continue
            offsets = (found - found[0]) * tile_px
            box = Box(int(found[0]) * tile_px, row * tile_px, int(offsets[-1]) + tile_px, tile_px)
            strip = tissue.read(canvas, box)
            for x, offset, label in zip(xs, offsets, labels, strict=True):
                span = np.s_[:, offset : offset + tile_px]
                if label and not strip.unread[span].any():
                    yield f"x={round(x)}&y={round(y)}", label, strip.rgb[span].copy()


def _labels(cells: NDArray[Any], outlines: ClassAreas, rest: bool) -> list[str | None]:
    strip = shapely.box(*shapely.total_bounds(cells))
    cover = np.array(
        [shapely.area(shapely.intersection(cells, strip & area)) for area in outlines.values()]
    )
    cover /= shapely.area(cells)
    # QuPath's classes that end in a star, such as Ignore* and Region*, are not kinds of tissue.
    names = list(outlines)
    ignored, region = (np.isin(names, name) for name in (IGNORED, REGION))
    kinds = np.array([not name.endswith("*") for name in names])
    labels: list[str | None] = []
    for shares in cover.T:
        touched = np.flatnonzero(kinds & (shares > 1 - _MIN_COVER))
        if shares[ignored].sum() > 1 - _MIN_COVER:
            labels.append(None)
        elif len(touched) == 1 and shares[touched[0]] >= _MIN_COVER:
            labels.append(names[touched[0]])
        else:
            is_rest = rest and not shares[kinds].any() and (shares[region] >= _MIN_COVER).all()
            labels.append(UNOUTLINED if is_rest else None)
    return labels
