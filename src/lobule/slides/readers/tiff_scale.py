"""The places where a TIFF file states its scale."""

import re
from collections.abc import Callable
from typing import Any
from xml.etree import ElementTree

import tifffile

from lobule.slides.scale import MICRONS_PER_INCH, TIFF_TAGS, Scale, from_density

_MICRONS = {
    "nm": 1e-3,
    **dict.fromkeys(("µm", "μm", "um", "micron", "microns", "\\u00B5m"), 1.0),
    "mm": 1e3,
    "cm": 1e4,
    "m": 1e6,
    "in": MICRONS_PER_INCH,
    "inch": MICRONS_PER_INCH,
}
_RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}

_Pixel = tuple[float, float, str]
"""A pixel's width and height, and their unit."""


def page_scale(tiff: tifffile.TiffFile, page: tifffile.TiffPage) -> Scale | None:
    """A page's scale: Aperio's, or else the camera software's, or else the resolution tags'."""
    found = re.search(r"\|\s*MPP\s*=\s*(\d+[.,]?\d*)", page.description)
    if found and (mpp := float(found[1].replace(",", "."))):
        return Scale(mpp, mpp, "the file's aperio metadata")
    # The software describes the first picture, and not its preview.
    if page.shape == tiff.pages.first.shape and (calibrated := _camera_scale(tiff)):
        return calibrated
    unit = _RESOLUTION_UNITS.get(page.resolutionunit)
    if tiff.is_imagej:
        unit = (tiff.imagej_metadata or {}).get("unit", unit)
    if unit not in _MICRONS or "XResolution" not in page.tags:
        return None
    return from_density(page.resolution, _MICRONS[unit], TIFF_TAGS)


def ome_scale(pixels: ElementTree.Element) -> Scale | None:
    """The scale in the `Pixels` element of an OME image."""
    mpp_x, mpp_y = (
        float(pixels.get(name, 0)) * _MICRONS.get(pixels.get(f"{name}Unit", "µm"), 0)
        for name in ("PhysicalSizeX", "PhysicalSizeY")
    )
    return Scale(mpp_x, mpp_y or mpp_x, "the file's OME metadata") if mpp_x > 0 else None


def _camera_scale(tiff: tifffile.TiffFile) -> Scale | None:
    """Software that was never calibrated writes 0, a metre, or the unit "pixel": those are none."""
    for software, read_pixel in _CALIBRATIONS.items():
        try:
            width, height, unit = read_pixel(tiff)
            unit_um = _MICRONS[unit.strip().lower()]
            scale = Scale(width * unit_um, height * unit_um, f"the file's {software} calibration")
        except (ArithmeticError, LookupError, SyntaxError, TypeError, ValueError):
            continue  # the tag is absent, or tifffile could not decode it
        if scale.is_plausible:
            return scale
    return None


def _olympus_sis(tiff: Any) -> _Pixel:
    return tiff.sis_metadata["pixelsizex"], tiff.sis_metadata["pixelsizey"], "m"


def _fluoview(tiff: Any) -> _Pixel:
    axes = {name.upper(): rest for name, *rest in tiff.fluoview_metadata["Dimensions"]}
    (*_, width, unit), (*_, height, _) = axes["X"], axes["Y"]
    return width, height, unit


def _zeiss_lsm(tiff: Any) -> _Pixel:
    return tiff.lsm_metadata["VoxelSizeX"], tiff.lsm_metadata["VoxelSizeY"], "m"


def _metamorph(tiff: Any) -> _Pixel:
    stated = tiff.stk_metadata
    unit = stated["CalibrationUnits"] if stated["SpatialCalibration"] else "pixel"
    return stated["XCalibration"], stated["YCalibration"], unit


def _metaseries(tiff: Any) -> _Pixel:
    plane = tiff.metaseries_metadata["PlaneInfo"]
    unit = plane["spatial-calibration-units"] if plane["spatial-calibration-state"] else "pixel"
    return plane["spatial-calibration-x"], plane["spatial-calibration-y"], unit


def _micro_manager(tiff: Any) -> _Pixel:
    size = float(tiff.pages.first.tags["MicroManagerMetadata"].value["PixelSizeUm"])
    return size, size, "um"


def _nih_image(tiff: Any) -> _Pixel:
    header = tiff.nih_metadata
    first_unit = 5 if header["Version"] > 153 else 0
    unit = dict(enumerate(("nm", "um", "mm", "cm"), first_unit))[header["UnitsID"]]
    width = 1 / header["XScale"]
    return width, width / (header["PixelAspectRatio"] or 1), unit


def _fei(tiff: Any) -> _Pixel:
    scan = tiff.fei_metadata["Scan"]
    return scan["PixelWidth"], scan["PixelHeight"], "m"


def _zeiss_sem(tiff: Any) -> _Pixel:
    _, size, unit = tiff.sem_metadata["ap_image_pixel_size"]
    return size, size, unit


_CALIBRATIONS: dict[str, Callable[[Any], _Pixel]] = {
    "Olympus SIS": _olympus_sis,
    "Olympus FluoView": _fluoview,
    "Zeiss LSM": _zeiss_lsm,
    "MetaMorph": _metamorph,
    "MetaSeries": _metaseries,
    "Micro-Manager": _micro_manager,
    "NIH Image": _nih_image,
    "FEI": _fei,
    "Zeiss SEM": _zeiss_sem,
}
