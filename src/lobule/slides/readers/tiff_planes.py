"""Every picture in a TIFF file, with what its metadata says of it."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from lobule.core.errors import InputError
from lobule.core.reasons import because
from lobule.slides.formats import CONVERT, foreign
from lobule.slides.readers.scenes import MAX_PICTURES, require_few
from lobule.slides.readers.tiff_scale import ome_scale, page_scale
from lobule.slides.scale import Scale

_ACCESSORY = re.compile(
    r"(.*[\W_])?(label|macro|overview|thumbnail|preview|mask)([\W_]?image)?\W*", re.IGNORECASE
)
_MAX_PAGES = 50 * MAX_PICTURES
_RAW_SENSOR = (tifffile.PHOTOMETRIC.CFA, tifffile.PHOTOMETRIC.LINEAR_RAW)


@dataclass(frozen=True, eq=False)
class Plane:
    pages: tuple[Any, ...]
    """One, or one each for red, green and blue."""
    image: int = 0
    z: int = 0
    t: int = 0
    depth: int = 0
    """Its index in a page that is a volume."""
    bands: tuple[int, ...] | None = None
    """Where red, green and blue are among a page's samples, if not first and in that order."""
    name: str = ""
    scale: Scale | None = None
    parent: "Plane | None" = None

    @property
    def key(self) -> tifffile.TiffPage:
        return self.pages[0].keyframe

    @property
    def size(self) -> tuple[int, int]:
        return self.key.imagewidth, self.key.imagelength

    @property
    def tile(self) -> tuple[int, int] | None:
        return (self.key.tilewidth, self.key.tilelength) if self.key.is_tiled else None

    @property
    def is_accessory(self) -> bool:
        """Named as the label, or as a picture of the whole glass."""
        page = self.key
        names = (self.name, page.tags.valueof("PageName", ""), page.description[:60])
        return page.is_mask or any(_ACCESSORY.fullmatch(str(name)) for name in names)


def planes_of(path: Path, tiff: tifffile.TiffFile) -> list[Plane]:
    """Every picture in the file, levels and labels included, in the file's order."""
    if len(tiff.pages) > _MAX_PAGES:
        require_few(path, len(tiff.pages))
    has_axes = tiff.is_ome or tiff.is_imagej or tiff.is_shaped or tiff.is_qpi
    described = _ome_images(tiff)
    planes: list[Plane] = []
    listed: set[int] = set()
    stacks = [level for series in tiff.series for level in series.levels] if has_axes else []
    for stack in (stack for stack in stacks if not stack.keyframe.is_subifd):
        pages = [page for page in stack if page is not None]
        if len(pages) * math.prod(stack.keyframe.shape) < stack.size:
            raise InputError(f"{path.name} lacks a page for each of its planes: {CONVERT}")
        listed |= {page.offset for page in pages}
        planes += _of_stack(tiff, stack, pages, _next_image(planes), _take(described, stack))
    for page in tiff.pages:
        if page.offset not in listed:
            planes.append(Plane((page.aspage(),), _next_image(planes)))
    planes = [replace(each, scale=each.scale or page_scale(tiff, each.key)) for each in planes]
    planes = [
        replace(plane, depth=depth, z=plane.z + depth)
        for plane in planes
        for depth in range(min(plane.key.imagedepth, MAX_PICTURES + 1))
    ]
    planes += [level for plane in planes for level in _below(tiff, plane)]
    if any(each.key.photometric in _RAW_SENSOR or each.key.is_dng for each in planes):
        raise foreign(path, ".dng")
    _refuse_preview(path, planes, described)
    return planes


def _next_image(planes: Sequence[Plane]) -> int:
    return planes[-1].image + 1 if planes else 1


def _ome_images(tiff: tifffile.TiffFile) -> list[ElementTree.Element]:
    if not tiff.is_ome:
        return []
    return ElementTree.fromstring(tiff.pages.first.description).findall("{*}Image/{*}Pixels")


def _size(pixels: ElementTree.Element) -> tuple[int, int]:
    return int(pixels.get("SizeX", 0)), int(pixels.get("SizeY", 0))


def _take(described: list[ElementTree.Element], stack: Any) -> ElementTree.Element | None:
    size = stack.keyframe.imagewidth, stack.keyframe.imagelength
    index = next((n for n, pixels in enumerate(described) if _size(pixels) == size), None)
    return None if index is None else described.pop(index)


def _refuse_preview(path: Path, planes: list[Plane], elsewhere: list[ElementTree.Element]) -> None:
    """An OME-TIFF may be one of a set, and hold only a small picture of the slide."""
    here = max(math.prod(plane.size) for plane in planes)
    is_placeholder = "<BinaryOnly" in planes[0].key.description and here < 100
    if is_placeholder or any(math.prod(_size(pixels)) > 16 * here for pixels in elsewhere):
        template = (
            "{name} holds only a preview of an OME-TIFF slide that is in other files: {advice}"
        )
        raise InputError(because("preview_only", template, name=path.name, advice=CONVERT))


def _of_stack(
    tiff: tifffile.TiffFile,
    stack: Any,
    pages: list[Any],
    image: int,
    pixels: ElementTree.Element | None,
) -> Iterator[Plane]:
    key = stack.keyframe
    order = _colour_order(tiff, pixels)
    # The axes that run across pages, as opposed to those within one.
    across = next(n for n in range(stack.ndim + 1) if math.prod(stack.shape[:n]) >= len(pages))
    axes, indices = stack.axes[:across], np.arange(len(pages)).reshape(stack.shape[:across])
    is_split = key.samplesperpixel == 1 and "C" in axes
    if is_split:
        indices = np.moveaxis(indices, axes.index("C"), -1)
        channels = order or ((0, 1, 2) if indices.shape[-1] == 3 else (0,))
        axes, indices = axes.replace("C", ""), indices[..., list(channels)]
    else:
        indices = indices[..., None]
    is_reordered = not is_split and order and max(order) < key.samplesperpixel
    for index in np.ndindex(indices.shape[:-1]):
        at = dict(zip(axes, index, strict=True))
        yield Plane(
            tuple(pages[page] for page in indices[index]),
            image,
            z=at.get("Z", 0),
            t=next((at[axis] for axis in axes if axis != "Z"), 0),
            bands=order if is_reordered else None,
            name=stack.name or "",
            scale=None if pixels is None else ome_scale(pixels),
        )


def _colour_order(
    tiff: tifffile.TiffFile, pixels: ElementTree.Element | None
) -> tuple[int, ...] | None:
    """The channels that are red, green and blue, by their colours or else by their names."""
    if pixels is not None:
        channels = pixels.findall("{*}Channel")
        colours = [tuple((int(c.get("Color", -1)) % 2**32).to_bytes(4)[:3]) for c in channels]
        names = [channel.get("Name", "") for channel in channels]
    else:
        imagej = tiff.imagej_metadata or {}
        tables = imagej.get("LUTs", [])
        colours = [tuple(table[:, -1]) for table in tables] if isinstance(tables, list) else []
        names = list(imagej.get("Labels", []))[: imagej.get("channels", 0)]
    by_colour = [int(np.argmax(c)) if sorted(c)[1] < max(c) / 2 else None for c in colours]
    words = (re.search(r"^[rgb]$|\b(red|green|blue)\b", name.strip().lower()) for name in names)
    by_name = ["rgb".index(word[0][0]) if word else None for word in words]
    for found in (by_colour, by_name):
        if all(found.count(colour) == 1 for colour in range(3)):
            return tuple(map(found.index, range(3)))
    return None


def _below(tiff: tifffile.TiffFile, plane: Plane) -> Iterator[Plane]:
    if all(page.subifds for page in plane.pages):
        for pages in zip(*(page.aspage().pages for page in plane.pages), strict=False):
            if plane.depth < pages[0].keyframe.imagedepth:
                scale = page_scale(tiff, pages[0].keyframe)
                yield replace(plane, pages=pages, parent=plane, scale=scale)
