"""Scanners' own formats, through OpenSlide."""

import glob
from pathlib import Path

import openslide
from PIL import Image

from lobule.slides.dicom import series_files
from lobule.slides.reader import Box, Level, Reader, UnreadableAreaError
from lobule.slides.scale import TIFF_TAGS, Scale

_CACHE_BYTES = 16 << 20


class OpenSlideReader(Reader):
    def __init__(self, path: Path) -> None:
        self._path = path
        self._cache = openslide.OpenSlideCache(_CACHE_BYTES)
        self._handle = handle = self._open()
        properties = dict(handle.properties)
        self.format = properties["openslide.vendor"]
        self.levels = tuple(
            Level(*size, downsample)
            for size, downsample in zip(
                handle.level_dimensions, handle.level_downsamples, strict=True
            )
        )
        self.files = _files(path, self.format)
        self.description = properties.get("openslide.comment", "")
        self.icc_profile = handle.color_profile.tobytes() if handle.color_profile else None
        if (mpp_x := float(properties.get("openslide.mpp-x", 0))) > 0:
            mpp_y = float(properties.get("openslide.mpp-y", mpp_x))
            source = f"the file's {self.format} metadata"
            if self.format == "generic-tiff":
                source = TIFF_TAGS
            self.stated_scale = Scale(mpp_x, mpp_y, source)
        if "openslide.bounds-width" in properties:
            x, y, width, height = (
                int(properties.get(f"openslide.bounds-{name}", 0)) for name in Box._fields
            )
            right, bottom = min(x + width, self.levels[0][0]), min(y + height, self.levels[0][1])
            x, y = max(x, 0), max(y, 0)
            self.bounds = Box(x, y, right - x, bottom - y) if right > x and bottom > y else None

    def read(self, level: int, box: Box) -> Image.Image:
        downsample = self.levels[level].downsample
        request = (round(box.x * downsample), round(box.y * downsample)), level, box[2:]
        try:
            return self._handle.read_region(*request)
        except openslide.OpenSlideError:
            pass
        # A handle stays broken after an error, which may have been another thread's. The broken
        # one may still be in use, so it is left to close itself.
        try:
            handle = self._open()
            image = handle.read_region(*request)
        except openslide.OpenSlideError as error:
            raise UnreadableAreaError from error
        self._handle = handle
        return image

    def close(self) -> None:
        self._handle.close()

    def _open(self) -> openslide.OpenSlide:
        handle = openslide.OpenSlide(self._path)
        handle.set_cache(self._cache)
        return handle


def _files(path: Path, vendor: str) -> tuple[Path, ...]:
    if vendor == "dicom":
        return series_files(path)
    if vendor == "mirax":
        return (path, *sorted(file for file in path.with_suffix("").iterdir() if file.is_file()))
    if path.suffix.lower() in (".vms", ".vmu"):
        beside = path.parent.glob(f"{glob.escape(path.stem)}*")
        return tuple(sorted(f for f in beside if f.is_file()))
    return (path,)
