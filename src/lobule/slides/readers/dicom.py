"""DICOM slides: which files make one up, and reading those that OpenSlide refuses.

This module is imported only for a file that may be DICOM, so other slides start without pydicom.
"""

import math
import struct
import warnings
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
from numpy.typing import NDArray
from PIL import Image
from pydicom import encaps
from pydicom.filereader import read_partial
from pydicom.pixels import as_pixel_options, get_decoder
from pydicom.tag import Tag

from lobule.slides.reader import Box, Level, Reader, Size, UnreadableAreaError, from_tiles, level_of
from lobule.slides.readers.truncation import (
    MIN_ZERO_RUN,
    ZERO_RUN,
    half_copied,
    jpeg_damage,
    zeros_from,
)
from lobule.slides.scale import Scale

_CACHED_TILES = 64
_ELEMENT_HEADER_BYTES, _ITEM_HEADER_BYTES = 12, 8
_DAMAGE = (
    pydicom.errors.InvalidDicomError,
    pydicom.errors.BytesLengthException,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
    struct.error,
)


def _header(path: Path, last: str) -> pydicom.Dataset:
    """A file's elements up to the one named. Those after it may describe a million frames."""
    stop = Tag(last)
    with path.open("rb") as file:
        return read_partial(file, stop_when=lambda tag, *_: tag > stop)


def series_of(path: Path) -> str | None:
    """The Series Instance UID, which the files of one slide share. None for any other file."""
    try:
        with warnings.catch_warnings(action="ignore"):  # they quote values, which may be names
            return str(_header(path, "SeriesInstanceUID").SeriesInstanceUID) or None
    except _DAMAGE:
        return None


def series_files(path: Path) -> tuple[Path, ...]:
    """All the files of the slide to which this one belongs."""
    if (series := series_of(path)) is None:
        return (path,)
    beside = (file for file in sorted(path.parent.iterdir()) if file.is_file())
    return tuple(file for file in beside if series_of(file) == series)


@dataclass(frozen=True, eq=False)
class Volume:
    """One file of a series that holds a level, and not the label or an overview."""

    path: Path
    header: pydicom.Dataset
    size: Size
    tile: Size
    scale: Scale | None


def volumes_of(files: tuple[Path, ...]) -> list[Volume]:
    """The levels among a series' files, largest first. A file with a broken header is none."""
    volumes = []
    for path in files:
        try:
            with warnings.catch_warnings(action="ignore"):
                header = _header(path, "SharedFunctionalGroupsSequence")
                if header.ImageType[2] == "VOLUME":
                    size = header.TotalPixelMatrixColumns, header.TotalPixelMatrixRows
                    tile = header.Columns, header.Rows
                    volumes.append(Volume(path, header, size, tile, _scale(header)))
        except _DAMAGE:
            continue
    return sorted(volumes, key=lambda volume: volume.size, reverse=True)


def _scale(header: pydicom.Dataset) -> Scale | None:
    try:
        measures = header.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
        mpp_y, mpp_x = (1000 * float(mm) for mm in measures.PixelSpacing)
    except _DAMAGE:
        return None
    return Scale(mpp_x, mpp_y, "the file's dicom metadata") if min(mpp_x, mpp_y) > 0 else None


def true_levels(sizes: list[Size], volumes: list[Volume]) -> tuple[Level, ...]:
    """Levels of these sizes, each as much smaller as its own pixel spacing says."""
    by_size = {volume.size: volume for volume in volumes}
    scales = {volume.size: volume.scale.mpp for volume in volumes if volume.scale}
    base = sizes[0]
    levels = [Level(*base, 1.0)]
    for size in sizes[1:]:
        stated = scales[size] / scales[base] if size in scales and base in scales else None
        tile = by_size[size].tile if size in by_size else None
        levels.append(level_of(base, size, tile, stated, levels[-1].downsample))
    return tuple(levels)


def require_whole(files: tuple[Path, ...], volumes: list[Volume]) -> None:
    """Refuse a series in which a file ends in zeros.

    An uncompressed level may end in the black padding of its last tile, but in no more.
    """
    padding = {
        volume.path: 3 * math.prod(volume.tile)
        for volume in volumes
        if not volume.header.file_meta.TransferSyntaxUID.is_compressed
    }
    for file in files:
        zeros = zeros_from(file)
        if zeros and file.stat().st_size - zeros >= max(padding.values(), default=MIN_ZERO_RUN):
            raise half_copied(file)


def open_dicom(path: Path) -> Reader | None:
    """A reader, if every level is one plane of colour tiles, all present and in reading order."""
    files = series_files(path)
    volumes = volumes_of(files)
    if not volumes or len({volume.size for volume in volumes}) < len(volumes):
        return None
    require_whole(files, volumes)
    try:
        with warnings.catch_warnings(action="ignore"):
            frames = [_Frames(volume) for volume in volumes]
    except _DAMAGE:
        return None
    return _DicomReader(files, frames)


class _Frames:
    """The tiles of one level. pydicom's own access by index searches the file for each one."""

    def __init__(self, volume: Volume) -> None:
        self.volume, header = volume, volume.header
        self._syntax = header.file_meta.TransferSyntaxUID
        self._decoder = get_decoder(self._syntax)
        self._options = as_pixel_options(header, number_of_frames=1, pixel_keyword="PixelData")
        self._across = math.ceil(volume.size[0] / volume.tile[0])
        count = self._across * math.ceil(volume.size[1] / volume.tile[1])
        is_in_order = count == 1 or header.DimensionOrganizationType == "TILED_FULL"
        is_colour = (header.SamplesPerPixel, header.BitsAllocated) == (3, 8)
        if not (is_in_order and is_colour and self._decoder.is_available):
            raise ValueError("not a full grid of colour tiles")
        self._spans = self._find_spans(count)
        if not len(self._spans) == int(header.NumberOfFrames) == count:
            raise ValueError("not one frame for each tile")

    def _find_spans(self, count: int) -> list[tuple[int, int]]:
        """Where each frame starts and stops in the file."""
        with self.volume.path.open("rb") as file:
            pydicom.dcmread(file, stop_before_pixels=True, specific_tags=["Rows"])
            start = file.seek(_ELEMENT_HEADER_BYTES, 1)
            if not self._syntax.is_encapsulated:
                if self._syntax != pydicom.uid.ExplicitVRLittleEndian:
                    raise ValueError("no whole slide has this transfer syntax")
                length = 3 * math.prod(self.volume.tile)
                count = min(count, (file.seek(0, 2) - start) // length)
                return [(start + n * length, start + (n + 1) * length) for n in range(count)]
            encaps.parse_basic_offsets(file)
            items = encaps.parse_fragments(file)[1]
            file.seek(items[-1] + 4)  # an item begins with its tag and its length
            last_length = int.from_bytes(file.read(4), "little")
            stops = [*items[1:], file.tell() + last_length]
            if stops[-1] > file.seek(0, 2):
                raise EOFError
        return [(item + _ITEM_HEADER_BYTES, stop) for item, stop in zip(items, stops, strict=True)]

    def tile(self, row: int, column: int) -> Image.Image:
        start, stop = self._spans[row * self._across + column]
        with self.volume.path.open("rb") as file:
            file.seek(start)
            data = file.read(stop - start)
        try:
            return Image.fromarray(self._decoded(data))
        except _DAMAGE as error:
            raise UnreadableAreaError from error

    def _decoded(self, data: bytes) -> NDArray[np.uint8]:
        if self._syntax != pydicom.uid.JPEGBaseline8Bit:
            frame = encaps.encapsulate([data]) if self._syntax.is_encapsulated else data
            return self._decoder.as_array(frame, **self._options)[0]
        if ZERO_RUN in data and jpeg_damage(data):
            raise UnreadableAreaError
        # Converters call a scanner's RGB tiles YBR_FULL. libjpeg goes by the tile's own markers.
        is_rgb = self.volume.header.PhotometricInterpretation == "RGB"
        return imagecodecs.jpeg8_decode(
            data, colorspace="RGB" if is_rgb else None, outcolorspace="RGB"
        )


class _DicomReader(Reader):
    format = "dicom"

    def __init__(self, files: tuple[Path, ...], frames: list[_Frames]) -> None:
        self._frames = frames
        self._tile = lru_cache(_CACHED_TILES)(_Frames.tile)
        volumes = [level.volume for level in frames]
        self.files = files
        self.levels = true_levels([volume.size for volume in volumes], volumes)
        self.stated_scale = volumes[0].scale
        optical_paths = volumes[0].header.get("OpticalPathSequence")
        self.icc_profile = optical_paths[0].get("ICCProfile") if optical_paths else None

    def read(self, level: int, box: Box) -> Image.Image:
        frames = self._frames[level]
        return from_tiles(box, frames.volume.tile, partial(self._tile, frames))

    def close(self) -> None:
        self._tile.cache_clear()
