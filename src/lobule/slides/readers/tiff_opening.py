"""Sorting a TIFF file's pictures into scenes, their levels, and labels and previews."""

import logging
import math
import threading
from pathlib import Path

import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from lobule.core.reasons import because
from lobule.slides.reader import Reader, exact_factor
from lobule.slides.readers.picture import PictureReader
from lobule.slides.readers.scenes import Likeness, Part, as_one, require_few
from lobule.slides.readers.tiff_planes import Plane, planes_of
from lobule.slides.readers.tiff_reader import TiffReader
from lobule.slides.readers.tiff_truncation import require_whole

_LARGE_PIXELS = 50_000_000
_PREVIEW_SHARE = 1 / 25

# Without a handler, Python prints tifffile's complaints next to the one line that reports them.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

Pyramid = list[Plane]


def open_tiff(path: Path) -> Reader:
    return _reader(path, tifffile.TiffFile(path, _multifile=False))


def open_plain_aperio(path: Path) -> Reader | None:
    """A reader of an SVS file with all its tiles in JPEG, or else None.

    JPEG tiles decode quicker here than in OpenSlide, which is needed to make up missing ones.
    """
    tiff = tifffile.TiffFile(path, _multifile=False)
    pages = [page.aspage() for page in tiff.pages] if tiff.is_svs else []
    levels = [page for page in pages if page.is_tiled]
    is_jpeg = {page.compression for page in levels} == {COMPRESSION.JPEG}
    if is_jpeg and not any(0 in page.databytecounts for page in levels):
        return _reader(path, tiff)
    tiff.close()
    return None


def _reader(path: Path, tiff: tifffile.TiffFile) -> Reader:
    try:
        require_whole(path, tiff)
        reader = _Sorting(path, tiff).reader()
    except BaseException:
        tiff.close()
        raise
    if isinstance(reader, PictureReader):
        tiff.close()
    return reader


class _Sorting:
    def __init__(self, path: Path, tiff: tifffile.TiffFile) -> None:
        self._path, self._tiff = path, tiff
        self._lock = threading.Lock()
        self._likenesses: dict[Plane, Likeness] = {}

    def reader(self) -> Reader:
        planes = planes_of(self._path, self._tiff)
        wanted = [plane for plane in planes if not self._is_accessory(plane, planes[0])] or planes
        pyramids: list[Pyramid] = []
        previews = 0
        for plane in sorted(wanted, key=lambda plane: -math.prod(plane.size)):
            if pyramid := self._pyramid_of(plane, pyramids):
                is_stored_for_reading = plane.key.is_tiled or plane.parent
                if is_stored_for_reading and plane.size[0] < pyramid[-1].size[0]:
                    pyramid.append(plane)
            elif pyramids and self._is_preview(plane, pyramids[0][0]):
                previews += not plane.key.is_reduced
            else:
                pyramids.append([plane])
                require_few(self._path, len(pyramids))
        pyramids.sort(key=lambda pyramid: planes.index(pyramid[0]))
        parts = [Part(self._open(p), p[0].image, p[0].z, p[0].t) for p in pyramids]
        template = "{count} small picture(s), taken for the label or a preview, were left out"
        return as_one(parts, [because("previews", template, count=previews)] if previews else [])

    def _is_accessory(self, plane: Plane, first: Plane) -> bool:
        # An Aperio scan's tissue is in tiles, and its thumbnail, label and macro are not.
        is_aperios = self._tiff.is_svs and first.key.is_tiled and not plane.key.is_tiled
        return is_aperios or plane.is_accessory

    def _pyramid_of(self, plane: Plane, pyramids: list[Pyramid]) -> Pyramid | None:
        """The picture of which this is a smaller copy. A shape alone may be a coincidence."""
        fitting = [pyramid for pyramid in pyramids if _fits(pyramid[0], plane)]
        if plane.parent:
            return next((pyramid for pyramid in fitting if pyramid[0] is plane.parent), None)
        if len(fitting) == 1:
            base = fitting[0][0]
            is_large = math.prod(base.size) > _LARGE_PIXELS  # too slow to compare
            is_exact = exact_factor(base.size, plane.size, plane.tile)
            if plane.key.is_reduced or self._tiff.is_svs or (is_large and is_exact):
                return fitting[0]
        differences = [
            (difference, index)
            for index, pyramid in enumerate(fitting)
            if (difference := self._like([plane]).unlikeness(self._like(pyramid))) is not None
        ]
        return fitting[min(differences)[1]] if differences else None

    def _is_preview(self, plane: Plane, largest: Plane) -> bool:
        if plane.key.is_reduced:
            return not largest.key.is_reduced or plane.size != largest.size
        scale, main = (
            p.scale if p.scale and p.scale.is_plausible else None for p in (plane, largest)
        )
        return (
            math.prod(plane.size) < _PREVIEW_SHARE * math.prod(largest.size)
            and (scale is None or (main is not None and scale.mpp > 4 * main.mpp))
            and self._like([plane]).stained_share < 0.2
        )

    def _like(self, pyramid: Pyramid) -> Likeness:
        if pyramid[-1] not in self._likenesses:
            self._likenesses[pyramid[-1]] = Likeness(self._open(pyramid))
        return self._likenesses[pyramid[-1]]

    def _open(self, pyramid: Pyramid) -> Reader:
        page = pyramid[0].key
        is_turned = page.tags.valueof("Orientation", 1) != 1
        needs_pillow = is_turned or page.photometric in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB)
        if page.is_tiled or not needs_pillow:
            return TiffReader(self._path, self._tiff, pyramid, self._lock)
        picture = PictureReader(self._path, pyramid[0].pages[0].index)
        picture.stated_scale = pyramid[0].scale
        return picture


def _fits(base: Plane, plane: Plane) -> bool:
    (width, height), (small_width, small_height) = base.size, plane.size
    if small_width > width or small_height > height or plane.size == base.size:
        return False
    is_in_proportion = abs(height * small_width / width - small_height) < 2
    return is_in_proportion or bool(exact_factor(base.size, plane.size, plane.tile))
