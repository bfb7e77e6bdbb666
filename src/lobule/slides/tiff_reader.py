"""TIFF files that no scanner's format claims, tile by tile or strip by strip, through tifffile."""

import logging
import math
import struct
import threading
from collections import OrderedDict
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from lobule.core.errors import InputError
from lobule.slides.picture import MAX_PICTURE_PIXELS, PictureReader
from lobule.slides.reader import Box, Level, Reader, UnreadableAreaError
from lobule.slides.samples import to_bytes, white_level
from lobule.slides.tiff_scale import stated_scale

# Neighbouring blocks share a few tiles, but every strip.
_TILE_CACHE_BYTES = 16 << 20
_STRIP_CACHE_BYTES = 256 << 20
_JPEG = (6, 7, 33007, 34892)

# Without a handler, Python prints tifffile's complaints next to the one line that reports them.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def open_tiff(path: Path) -> Reader:
    tiff = tifffile.TiffFile(path, _multifile=False)
    try:
        require_whole(tiff)
        levels = _pyramid(tiff)
        page = levels[0][0].keyframe
        if page.is_tiled or not _needs_pillow(page):
            return TiffReader(path, tiff, levels)
        picture = PictureReader(path)
        picture.stated_scale = stated_scale(tiff, page)
    except BaseException:
        tiff.close()
        raise
    tiff.close()
    return picture


def require_whole(tiff: tifffile.TiffFile) -> None:
    """Refuse a file that points past its own end."""
    file, layout = tiff.filehandle, tiff.tiff
    pages: list[Any] = list(tiff.pages)
    ends = [offset + 1 for page in pages for offset in page.subifds or ()]
    if pages and max(ends, default=0) <= file.size:
        pages += [sub for page in pages if page.subifds for sub in page.pages]
    ends += [np.add(page.dataoffsets, page.databytecounts).max(initial=0) for page in pages]
    if pages and not tiff.is_ndpi and (last_link := tiff.pages.next_page_offset):
        file.seek(last_link)
        ends += struct.unpack(layout.offsetformat, file.read(layout.offsetsize))
    if not pages or max(ends) > file.size:
        raise InputError(f"{file.name} is truncated: copy or export it again")


class TiffReader(Reader):
    def __init__(self, path: Path, tiff: tifffile.TiffFile, planes: list[list[Any]]) -> None:
        self._tiff, self._planes = tiff, planes
        self._lock = threading.Lock()
        self._cache: OrderedDict[tuple[int, int, int], Image.Image] = OrderedDict()
        pages = [level[0].keyframe for level in planes]
        self._page = page = pages[0]
        self.files = (path,)
        self.format = "ome-tiff" if tiff.is_ome else "tiff"
        self.levels = _levels([(each.imagewidth, each.imagelength) for each in pages])
        self.stated_scale = stated_scale(tiff, page)
        self.icc_profile = page.iccprofile
        self.description = page.description
        if any(math.prod(_chunk_size(each)) > MAX_PICTURE_PIXELS for each in pages):
            raise InputError(f"{path.name} is too large to read in one piece: save it in tiles")
        if any(math.prod(_chunk_counts(each)) > len(each.dataoffsets) for each in pages):
            raise InputError(f"{path.name} is damaged: it has fewer tiles than its size needs")
        if page.compression not in tifffile.TIFF.DECOMPRESSORS:
            raise InputError(f"{path.name} uses a compression that Lobule cannot decode")
        self._white = self._white_level()

    def read(self, level: int, box: Box) -> Image.Image:
        width, height = _chunk_size(self._planes[level][0].keyframe)
        rows = range(box.y // height, math.ceil((box.y + box.height) / height))
        columns = range(box.x // width, math.ceil((box.x + box.width) / width))
        chunks = {place: self._chunk(level, *place) for place in product(rows, columns)}
        is_opaque = all(chunk and chunk.mode == "RGB" for chunk in chunks.values())
        image = Image.new("RGB" if is_opaque else "RGBA", box[2:])
        for (row, column), chunk in chunks.items():
            if chunk:
                image.paste(chunk, (column * width - box.x, row * height - box.y))
        return image

    def close(self) -> None:
        with self._lock:
            self._cache.clear()
            self._tiff.close()

    def _chunk(self, level: int, row: int, column: int) -> Image.Image | None:
        if cached := self._cache.get((level, row, column)):
            return cached
        if (samples := self._samples(level, row, column)) is None:
            return None
        image = self._coloured(samples)
        budget = _TILE_CACHE_BYTES if self._page.is_tiled else _STRIP_CACHE_BYTES
        with self._lock:
            while len(self._cache) * image.width * image.height * 4 > budget:
                self._cache.popitem(last=False)
            self._cache[level, row, column] = image
        return image

    def _samples(self, level: int, row: int, column: int) -> NDArray | None:
        """One tile or strip, with its colour planes joined. None if it was never written."""
        key = self._planes[level][0].keyframe
        across, down = _chunk_counts(key)
        planes = []
        for page, plane in product(self._planes[level], range(key.shaped[0])):
            index = (plane * down + row) * across + column
            try:
                if not page.databytecounts[index]:
                    return None
                with self._lock:
                    self._tiff.filehandle.seek(page.dataoffsets[index])
                    data = self._tiff.filehandle.read(page.databytecounts[index])
                if key.compression in _JPEG and b"\xff\xd9" not in data:
                    raise UnreadableAreaError  # libjpeg would fill the rest with grey
                planes.append(key.decode(data, index, jpegtables=page.jpegtables)[0][0])
            except (RuntimeError, ValueError, IndexError, TypeError) as error:
                raise UnreadableAreaError from error
        return planes[0] if len(planes) == 1 else np.concatenate(planes, axis=-1)

    def _white_level(self) -> float:
        if self._page.dtype == np.uint8 or self._page.photometric == PHOTOMETRIC.SEPARATED:
            return 2**self._page.bitspersample - 1
        width, height = _chunk_size(self._planes[-1][0].keyframe)
        rows, columns = (
            {int(share * (length - 1)) // side for share in np.linspace(0, 1, 8)}
            for length, side in ((self.levels[-1].height, height), (self.levels[-1].width, width))
        )
        chunks = (self._samples(-1, *place) for place in product(rows, columns))
        return max((white_level(c[..., :3]) for c in chunks if c is not None), default=255)

    def _coloured(self, samples: NDArray) -> Image.Image:
        page = self._page
        if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
            palette = (page.colormap.T >> 8 * (page.colormap.max() > 255)).astype(np.uint8)
            return Image.fromarray(palette[samples[..., 0]])
        samples = to_bytes(samples, self._white)
        if samples.shape[-1] < 3:
            grey = samples[..., 0]
            is_inverted = page.photometric == PHOTOMETRIC.MINISWHITE
            return Image.fromarray(255 - grey if is_inverted else grey).convert("RGB")
        mode = "RGB"
        if page.photometric == PHOTOMETRIC.SEPARATED:
            mode = "CMYK"
        elif page.photometric == PHOTOMETRIC.YCBCR and page.compression not in _JPEG:
            mode = "YCbCr"
        elif samples.shape[-1] > 3 and page.extrasamples[:1] != (EXTRASAMPLE.UNSPECIFIED,):
            mode = "RGBa" if EXTRASAMPLE.ASSOCALPHA in page.extrasamples else "RGBA"
        bands = np.ascontiguousarray(samples[..., : Image.getmodebands(mode)])
        image = Image.frombytes(mode, bands.shape[1::-1], bands.data)
        wanted = "RGBA" if mode in ("RGBa", "RGBA") else "RGB"
        return image if mode == wanted else image.convert(wanted)


def _needs_pillow(page: tifffile.TiffPage) -> bool:
    is_turned = page.tags.valueof("Orientation", 1) != 1
    return is_turned or page.photometric in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB)


def _chunk_size(page: tifffile.TiffPage) -> tuple[int, int]:
    if page.is_tiled:
        return page.tilewidth, page.tilelength
    return page.imagewidth, min(page.rowsperstrip or page.imagelength, page.imagelength)


def _chunk_counts(page: tifffile.TiffPage) -> tuple[int, int]:
    width, height = _chunk_size(page)
    return math.ceil(page.imagewidth / width), math.ceil(page.imagelength / height)


def _levels(sizes: list[tuple[int, int]]) -> tuple[Level, ...]:
    """A level that is a whole factor smaller has had its size rounded, not its pixels."""
    levels = []
    for width, height in sizes:
        ratio = (sizes[0][0] / width + sizes[0][1] / height) / 2
        whole = max(round(ratio), 1)
        fits = abs(sizes[0][0] / whole - width) < 1 and abs(sizes[0][1] / whole - height) < 1
        levels.append(Level(width, height, whole if fits else ratio))
    return tuple(levels)


def _pyramid(tiff: tifffile.TiffFile) -> list[list[Any]]:
    """The pages of each level of the largest picture: one, or one for each of three colours."""
    series = max(tiff.series, key=lambda each: math.prod(each.keyframe.shaped[2:4]))
    base = series.keyframe
    levels = {level.keyframe.imagewidth: level for level in series.levels}
    for other in tiff.series:  # some writers store levels as unrelated pictures
        page = other.keyframe
        expected_height = base.imagelength * page.imagewidth / base.imagewidth
        is_level = page.is_tiled and abs(expected_height - page.imagelength) < 2
        if is_level and not tiff.is_ome and other.name.lower() not in ("label", "macro"):
            levels.setdefault(page.imagewidth, other)
    is_split = base.samplesperpixel == 1 and series.axes == "CYX" and series.shape[0] == 3
    return [
        [levels[width][plane] for plane in range(3 if is_split else 1)]
        for width in sorted(levels, reverse=True)
    ]
