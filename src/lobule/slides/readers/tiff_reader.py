"""One picture of a TIFF file and its levels, tile by tile or strip by strip, through tifffile."""

import math
import threading
from collections import OrderedDict
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from lobule.core.errors import InputError
from lobule.slides.reader import Box, Level, Reader, UnreadableAreaError, from_tiles, level_of
from lobule.slides.readers.picture import MAX_PICTURE_PIXELS, to_bytes, white_level
from lobule.slides.readers.tiff_planes import Plane
from lobule.slides.readers.truncation import ZERO_RUN, jpeg_damage

# Neighbouring blocks share a few tiles, but every strip.
_TILE_CACHE_BYTES = 16 << 20
_STRIP_CACHE_BYTES = 256 << 20
_JPEG = (6, 7, 33007, 34892)
_JPEG_2000 = (33003, 33004, 33005, 34712)
_APERIO_YCBCR = 33003


class TiffReader(Reader):
    def __init__(
        self, path: Path, tiff: tifffile.TiffFile, planes: list[Plane], lock: threading.Lock
    ) -> None:
        """`planes` are the levels. The readers of one file share its `lock`."""
        self._tiff, self._planes, self._lock = tiff, planes, lock
        self._cache: OrderedDict[tuple[int, int, int], Image.Image] = OrderedDict()
        pages = [plane.key for plane in planes]
        self._page = page = pages[0]
        self.files = (path,)
        self.format = "ome-tiff" if tiff.is_ome else "aperio" if tiff.is_svs else "tiff"
        self.levels = _levels(planes)
        self.stated_scale = planes[0].scale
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
        return from_tiles(box, _chunk_size(self._planes[level].key), partial(self._chunk, level))

    def close(self) -> None:
        with self._lock:
            self._cache.clear()
            self._tiff.close()

    def _chunk(self, level: int, row: int, column: int) -> Image.Image | None:
        if cached := self._cache.get((level, row, column)):
            return cached
        if (samples := self._samples(level, row, column)) is None:
            return None
        image = self._coloured(samples, self._is_ycbcr(level))
        budget = _TILE_CACHE_BYTES if self._page.is_tiled else _STRIP_CACHE_BYTES
        with self._lock:
            while len(self._cache) * image.width * image.height * 4 > budget:
                self._cache.popitem(last=False)
            self._cache[level, row, column] = image
        return image

    def _samples(self, level: int, row: int, column: int) -> NDArray | None:
        """One tile or strip, with its colour planes joined. None if it was never written."""
        plane = self._planes[level]
        key, bands = plane.key, []
        across, down = _chunk_counts(key)
        layer, depth = divmod(plane.depth, key.tiledepth)
        layers = math.ceil(key.imagedepth / key.tiledepth)
        for page, band in product(plane.pages, range(key.shaped[0])):
            index = ((band * layers + layer) * down + row) * across + column
            try:
                if not (data := self._bytes(page, index)):
                    return None
                if _is_damaged(data, key.compression, page.jpegtables):
                    raise UnreadableAreaError
                decoded: Any = key.decode(data, index, jpegtables=page.jpegtables)[0]
                bands.append(decoded[depth])
            except (RuntimeError, ValueError, IndexError, TypeError) as error:
                raise UnreadableAreaError from error
        samples = bands[0] if len(bands) == 1 else np.concatenate(bands, axis=-1)
        return samples[..., list(plane.bands)] if plane.bands else samples

    def _bytes(self, page: tifffile.TiffPage, index: int, most: int | None = None) -> bytes:
        length = page.databytecounts[index]
        with self._lock:
            self._tiff.filehandle.seek(page.dataoffsets[index])
            return self._tiff.filehandle.read(min(length, most or length))

    def _is_ycbcr(self, level: int) -> bool:
        """As decoded. Decoders convert JPEG, and JPEG 2000 whose colour is subsampled."""
        page = self._planes[level].key
        if page.photometric != PHOTOMETRIC.YCBCR and page.compression != _APERIO_YCBCR:
            return False
        if page.compression not in _JPEG_2000:
            return page.compression not in _JPEG
        start = self._bytes(page, next(n for n, size in enumerate(page.databytecounts) if size), 48)
        is_codestream = start.startswith(b"\xff\x4f\xff\x51")
        return is_codestream and start[46:47] == b"\1"  # the second component's spacing

    def _white_level(self) -> float:
        if self._page.dtype == np.uint8 or self._page.photometric == PHOTOMETRIC.SEPARATED:
            return 2**self._page.bitspersample - 1
        width, height = _chunk_size(self._planes[-1].key)
        rows, columns = (
            {int(share * (length - 1)) // side for share in np.linspace(0, 1, 8)}
            for length, side in ((self.levels[-1].height, height), (self.levels[-1].width, width))
        )
        chunks = (self._samples(-1, *index) for index in product(rows, columns))
        sampled = [c[..., :3].ravel()[:: c.size // 50_000 * 3 + 1] for c in chunks if c is not None]
        return white_level(np.concatenate(sampled)) if sampled else 255

    def _coloured(self, samples: NDArray, is_ycbcr: bool) -> Image.Image:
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
        elif is_ycbcr:
            mode = "YCbCr"
        elif samples.shape[-1] > 3 and page.extrasamples[:1] != (EXTRASAMPLE.UNSPECIFIED,):
            mode = "RGBa" if EXTRASAMPLE.ASSOCALPHA in page.extrasamples else "RGBA"
        bands = np.ascontiguousarray(samples[..., : Image.getmodebands(mode)])
        image = Image.frombytes(mode, bands.shape[1::-1], bands.data)
        wanted = "RGBA" if mode in ("RGBa", "RGBA") else "RGB"
        return image if mode == wanted else image.convert(wanted)


def _is_damaged(data: bytes, compression: int, jpeg_tables: bytes | None) -> bool:
    """Whether a tile has damage that its decoder would fill with grey, and not report."""
    if compression in (*_JPEG, *_JPEG_2000) and data.rfind(b"\xff\xd9") < 0:
        return True
    if compression in _JPEG and ZERO_RUN in data:  # asking about every tile would cost 40% more
        return bool(jpeg_damage(jpeg_tables[:-2] + data[2:] if jpeg_tables else data))
    return compression != 1 and not any(data[:4]) and not data.strip(b"\0")


def _chunk_size(page: tifffile.TiffPage) -> tuple[int, int]:
    if page.is_tiled:
        return page.tilewidth, page.tilelength
    return page.imagewidth, min(page.rowsperstrip or page.imagelength, page.imagelength)


def _chunk_counts(page: tifffile.TiffPage) -> tuple[int, int]:
    width, height = _chunk_size(page)
    return math.ceil(page.imagewidth / width), math.ceil(page.imagelength / height)


def _levels(planes: list[Plane]) -> tuple[Level, ...]:
    base = planes[0]
    levels = [Level(*base.size, 1)]
    for plane in planes[1:]:
        stated = plane.scale.mpp / base.scale.mpp if plane.scale and base.scale else None
        levels.append(level_of(base.size, plane.size, plane.tile, stated, levels[-1].downsample))
    return tuple(levels)
