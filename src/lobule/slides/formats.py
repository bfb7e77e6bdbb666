"""The formats that slides and pictures come in, and how to convert those that cannot be read."""

from pathlib import Path

from lobule.core.errors import InputError
from lobule.core.reasons import because

CONVERT = (
    "export it as OME-TIFF from QuPath (File > Export images), or with bioformats2raw and "
    "raw2ometiff"
)
_EXPORT = "export it as SVS, DICOM or a tiled TIFF from the scanner's own software"
_DEVELOP = "export it as TIFF, PNG or JPEG from a photo program"

_FOREIGN = {
    suffix: (name, advice)
    for suffixes, name, advice in (
        (".vsi .ets", "Olympus/Evident VSI", CONVERT),
        (".oir .oib .oif", "Olympus FluoView", CONVERT),
        (".nd2", "Nikon ND2", CONVERT),
        (".lif .xlef", "Leica LAS X", CONVERT),
        (".zvi", "Zeiss AxioVision", CONVERT),
        (".ims", "Imaris", CONVERT),
        (".im3", "Akoya Vectra IM3", CONVERT),
        (".zarr", "Zarr", CONVERT),
        (".afi", "Aperio AFI", "map the .svs files that it lists"),
        (".ndpis", "Hamamatsu NDPIS", "map the .ndpi files that it lists"),
        (".isyntax .i2syntax", "Philips iSyntax", f"{_EXPORT}, or with isyntax2raw"),
        (".kfb .kfbf", "KFBIO KFB", _EXPORT),
        (".sdpc .dyqx", "Sqray SDPC", _EXPORT),
        (".mds .mdsx .mdss", "Motic MDS", _EXPORT),
        (".tmap", "UNIC TMAP", _EXPORT),
        (".tron", "InteMedic TRON", _EXPORT),
        (".vmic", "PreciPoint VMIC", _EXPORT),
        (".vsf", "VMscope VSF", _EXPORT),
        (".dzi .szi", "Deep Zoom", _EXPORT),
        (".zif", "Zoomify", _EXPORT),
        (".iris", "Iris", _EXPORT),
        (".cr2 .cr3 .nef .nrw .arw .dng .orf .rw2 .raf .pef", "camera raw", _DEVELOP),
        (".heic .heif .avif", "HEIF", _DEVELOP),
        (".jxl .jxr", "JPEG XL or XR", _DEVELOP),
        (".psd .psb", "Photoshop", _DEVELOP),
        (".ppm .pnm .tga", "Netpbm or Targa", _DEVELOP),
    )
    for suffix in suffixes.split()
}
SUFFIXES = (
    *(".svs", ".ndpi", ".vms", ".vmu", ".mrxs", ".scn", ".bif", ".dcm", ".svslide", ".czi", ".avs"),
    *(".tif", ".tiff", ".btf", ".tf2", ".tf8", ".qptiff", ".ptif"),
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".gif", ".webp", ".jp2", ".j2k", ".jpf"),
    *_FOREIGN,
)
"""Of every file that is taken for a slide or a picture, so that none is passed over in silence."""

HEADER_BYTES = 132


def is_tiff(header: bytes) -> bool:
    return header[:4] in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def is_dicom(header: bytes) -> bool:
    return header[128:132] == b"DICM"


def foreign(path: Path, suffix: str) -> InputError:
    """The refusal of a file in the format of this suffix, with how to convert it."""
    name, advice = _FOREIGN[suffix]
    template = "{name} is in the {format} format, which Lobule cannot read: {advice}"
    return InputError(
        because("foreign_format", template, name=path.name, format=name, advice=advice)
    )


def refuse_foreign(path: Path) -> None:
    """Refuse a file whose suffix is that of a format that Lobule cannot read.

    Several of these are TIFF files that hold only a preview, so they would seem to open.
    """
    if (suffix := path.suffix.lower()) in _FOREIGN:
        raise foreign(path, suffix)


def refuse_renamed(path: Path, header: bytes) -> None:
    """Refuse a TIFF that is only the preview of a foreign format, whatever it is called."""
    if header[8:11] == b"CR\x02":
        raise foreign(path, ".cr2")
    if any(path.with_name(f"_{path.stem}_").glob("*/*.ets")):
        # The scanner's software exports a real TIFF beside the original, under the same name.
        original = path.with_suffix(".vsi")
        if not original.exists() or original.stat().st_size == path.stat().st_size:
            raise foreign(path, ".vsi")
