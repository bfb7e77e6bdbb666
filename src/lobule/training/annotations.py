"""Cutting labelled tiles from a slide that was outlined in QuPath."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import shapely
from numpy.typing import NDArray

from lobule.core.errors import InputError
from lobule.slides.opening import open_slide
from lobule.training.labels import label_key

UNOUTLINED = "other"
MAX_BYTES = 500_000_000
_LEAST_COVER = 0.7
_LEAST_TISSUE = 0.1
_BLOCK_PX = 2048

Outlines = dict[str, shapely.Geometry]


@dataclass
class _Classification:
    name: str = ""
    names: tuple[str, ...] = ()


@dataclass
class _Properties:
    classification: _Classification | str | None = None
    objectType: str = "annotation"


@dataclass
class _Feature:
    """A feature, or a collection of them."""

    geometry: dict[str, Any] | None = None
    properties: _Properties | None = None
    features: list["_Feature"] = field(default_factory=list)


def read_outlines(path: Path) -> Outlines:
    """The area of each class. QuPath exports a collection, a bare list or a single feature."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES // 10**6} MB: export the annotations alone")
    areas = defaultdict(list)
    try:
        text = path.read_text("utf-8-sig")
        top = msgspec.json.decode(text, type=_Feature | list[_Feature])
        for feature in top if isinstance(top, list) else top.features or [top]:
            if (name := _class_name(feature)) and feature.geometry:
                area = shapely.make_valid(
                    shapely.from_geojson(msgspec.json.encode(feature.geometry))
                )
                areas[name] += [area] if area.area > 0 else []
    except (ValueError, msgspec.MsgspecError, RecursionError, shapely.errors.ShapelyError) as e:
        raise InputError(f"{path} is not GeoJSON as QuPath writes it: {e}") from e
    outlines = {name: shapely.union_all(parts) for name, parts in areas.items() if parts}
    if not outlines:
        raise InputError(f"{path} has no outline with a class: set each one's class in QuPath")
    return outlines


def _class_name(feature: _Feature) -> str | None:
    if feature.properties is None or feature.properties.objectType != "annotation":
        return None
    given = feature.properties.classification
    if isinstance(given, _Classification):
        given = given.name or ": ".join(given.names)
    return label_key(given) if given else None


def cut_tiles(
    path: Path, outlines: Outlines, tile_px: int, mpp: float, slide_mpp: float | None, rest: bool
) -> Iterator[tuple[str, str, NDArray[np.uint8]]]:
    """The place, class and pixels of each tile that lies in one class and no other.

    With `rest`, tissue that touches no outline is of the class `UNOUTLINED`.
    """
    with open_slide(path) as stated:
        assumed = None if stated.scale else slide_mpp
    with open_slide(path, assumed) as slide:
        scale = slide.require_scale()
        left, top, width, height = slide.bounds
        step_x, step_y = tile_px * mpp / scale.mpp_x, tile_px * mpp / scale.mpp_y
        columns, rows = int(width / step_x + 1e-6), int(height / step_y + 1e-6)
        per_block = max(1, _BLOCK_PX // tile_px)
        for row in range(rows):
            for first in range(0, columns, per_block):
                # QuPath counts from the corner of the scanned bounds.
                xs, y = np.arange(first, min(first + per_block, columns)) * step_x, row * step_y
                labels = _labels(shapely.box(xs, y, xs + step_x, y + step_y), outlines, rest)
                if not any(labels):
                    continue
                box = (left + xs[0], top + y, len(xs) * step_x, step_y)
                strip = slide.read(box, (len(xs) * tile_px, tile_px))
                for index, label in enumerate(labels):
                    span = slice(index * tile_px, (index + 1) * tile_px)
                    tile = strip.rgb[:, span]
                    if label and not strip.unread[:, span].any() and _has_tissue(tile):
                        yield f"x={round(left + xs[index])}&y={round(top + y)}", label, tile


def _labels(cells: NDArray[Any], outlines: Outlines, rest: bool) -> list[str | None]:
    strip = shapely.box(*shapely.total_bounds(cells))
    cover = np.array(
        [shapely.area(shapely.intersection(cells, strip & area)) for area in outlines.values()]
    )
    cover /= shapely.area(cells)
    # QuPath's classes that end in a star, such as Ignore* and Region*, are not kinds of tissue.
    names = list(outlines)
    ignored = np.array([name.startswith("ignore") for name in names])
    kinds = np.array([not name.endswith("*") for name in names]) & ~ignored
    labels: list[str | None] = []
    for shares in cover.T:
        touched = np.flatnonzero(kinds & (shares > 1 - _LEAST_COVER))
        if shares[ignored].sum() > 1 - _LEAST_COVER:
            labels.append(None)
        elif len(touched) == 1 and shares[touched[0]] >= _LEAST_COVER:
            labels.append(names[touched[0]])
        else:
            labels.append(UNOUTLINED if rest and not shares[kinds].any() else None)
    return labels


def _has_tissue(tile: NDArray[np.uint8]) -> bool:
    return bool((np.ptp(tile, axis=2) > 12).mean() >= _LEAST_TISSUE)
