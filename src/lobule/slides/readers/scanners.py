"""Scanners' own formats, through OpenSlide."""

import re
from pathlib import Path

import openslide
from PIL import Image

from lobule.core.errors import InputError, describe
from lobule.core.reasons import Reason, because
from lobule.slides.formats import CONVERT
from lobule.slides.reader import Box, Level, Reader, UnreadableAreaError
from lobule.slides.readers.parts import files_of
from lobule.slides.scale import MICRONS_PER_INCH, TIFF_TAGS, Scale, from_density

_CACHE_BYTES = 16 << 20
# OpenSlide gives bounds for other formats too, but QuPath's coordinates count only from these.
_CROPPED_BY_QUPATH = ("leica", "mirax")
_PLANES = ("hamamatsu.NoLayers", "ventana.Z-layers")
_NDPI_DEPTH = 65424
_UNITS_UM = {"inch": MICRONS_PER_INCH, "centimeter": 10_000}


def open_scanners(path: Path) -> Reader | None:
    """A reader of a scanner's own format, or None if tifffile or Pillow reads the file better."""
    vendor = openslide.OpenSlide.detect_format(path)
    # In a generic TIFF it misses pages, levels in sub-directories, and OME's and ImageJ's scales.
    if vendor in (None, "generic-tiff"):
        return None
    try:
        return OpenSlideReader(path)
    except openslide.OpenSlideError as error:
        if vendor == "aperio":
            return None
        if vendor == "dicom":
            from lobule.slides.readers.dicom import open_dicom

            if reader := open_dicom(path):
                return reader
        cause = describe(error).removeprefix(f"Reading {path}: ")
        template = "OpenSlide cannot read {name}: {cause}. If the file is whole, {advice}"
        raise InputError(
            because("unreadable_variant", template, name=path.name, cause=cause, advice=CONVERT)
        ) from error


class OpenSlideReader(Reader):
    def __init__(self, path: Path) -> None:
        self._path = path
        self._cache = openslide.OpenSlideCache(_CACHE_BYTES)
        self._handle = handle = self._open()
        properties = dict(handle.properties)
        self.format = properties["openslide.vendor"]
        self.files = files_of(path, self.format)
        self._downsamples = handle.level_downsamples
        self.levels = tuple(
            Level(*size, downsample)
            for size, downsample in zip(handle.level_dimensions, self._downsamples, strict=True)
        )
        if self.format == "dicom":
            from lobule.slides.readers import dicom

            volumes = dicom.volumes_of(self.files)
            dicom.require_whole(self.files, volumes)
            self.levels = dicom.true_levels(list(handle.level_dimensions), volumes)
        self.notes = _focal_planes(path, properties)
        self.description = properties.get("openslide.comment", "")
        self.icc_profile = handle.color_profile.tobytes() if handle.color_profile else None
        self.stated_scale = _scale(properties)
        if self.format in _CROPPED_BY_QUPATH and "openslide.bounds-width" in properties:
            x, y, width, height = (
                int(properties.get(f"openslide.bounds-{name}", 0)) for name in Box._fields
            )
            right, bottom = min(x + width, self.levels[0][0]), min(y + height, self.levels[0][1])
            x, y = max(x, 0), max(y, 0)
            self.bounds = Box(x, y, right - x, bottom - y) if right > x and bottom > y else None

    def read(self, level: int, box: Box) -> Image.Image:
        downsample = self._downsamples[level]  # OpenSlide divides by its own, right or wrong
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


def _scale(properties: dict[str, str]) -> Scale | None:
    if (mpp_x := float(properties.get("openslide.mpp-x", 0))) > 0:
        mpp_y = float(properties.get("openslide.mpp-y", mpp_x))
        return Scale(mpp_x, mpp_y, f"the file's {properties['openslide.vendor']} metadata")
    unit_um = _UNITS_UM.get(properties.get("tiff.ResolutionUnit", ""))
    x, y = (float(properties.get(f"tiff.{axis}Resolution", 0)) for axis in "XY")
    return from_density((x, y or x), unit_um, TIFF_TAGS) if unit_um else None


def _focal_planes(path: Path, properties: dict[str, str]) -> tuple[Reason, ...]:
    """Of a scanner's focal stack, OpenSlide reads one plane."""
    vendor, which = properties["openslide.vendor"], "the scanner's main one"
    count = max(
        (int(value) for key, value in properties.items() if key in _PLANES and value.isdigit()),
        default=1,
    )
    if vendor == "argos":
        count = int(properties["argos.MaxZ"]) - int(properties["argos.MinZ"]) + 1
        which = "the middle one"
    elif vendor == "leica" or path.suffix.lower() == ".ndpi":
        import tifffile

        with tifffile.TiffFile(path) as tiff:
            pages = [page.aspage() for page in tiff.pages]
            depths = {page.tags.valueof(_NDPI_DEPTH, 0) for page in pages}
            leica = re.findall(r'<dimension[^>]*\sz="(\d+)"', pages[0].description)
        count, which = max(len(depths), len(set(leica))), "the one at depth 0"
    template = "The file has {count} focal planes; {plane} was used"
    return (because("focal_stack", template, count=count, plane=which),) if count > 1 else ()
