"""Each program's tag is laid out as tifffile decodes it, for pixels of 0.5 µm."""

import json
import struct

import numpy as np
import pytest
import tifffile
from tifffile import TIFF

from lobule import open_slide
from tests.slide_kit import scene

AT = 100_000
"""Where the values that a tag points to are put: among the pixels."""


def record(layout, **values):
    array = np.zeros(1, np.dtype(layout))
    for name, value in values.items():
        array[name] = value
    return array.tobytes()


def tag(code, value):
    return {"extratags": [(code, "B", len(value), value, True)]}


def olympus_sis(size):
    header = struct.pack("<4s6xhhhhh6x32sHhhI", b"SIS0", 0, 0, 1, 0, 120, b"", 1, 1, 1, AT)
    general = struct.pack("<10xhdd8xd2x34s32s", -6, size, size, 20, b"DP27", b"")
    return tag(33560, header), general


def fluoview(size):
    axes = [(name, count, 0, size, b"um") for name, count in ((b"X", 500), (b"Y", 400))]
    header = record(TIFF.MM_HEADER, Dimensions=[axes + [(b"", 0, 0, 0, b"")] * 8])
    return {"extratags": [*tag(34361, header)["extratags"], (34362, "d", 8, [0] * 8, True)]}, b""


def zeiss_lsm(size):
    sizes = {"DimensionX": 500, "DimensionY": 400, "VoxelSizeX": size / 1e6}
    layout = {"MagicNumber": 67127628, "StructureSize": np.dtype(TIFF.CZ_LSMINFO).itemsize}
    return tag(34412, record(TIFF.CZ_LSMINFO, VoxelSizeY=size / 1e6, **sizes, **layout)), b""


def metamorph(size):
    pairs = [3, int(size > 0), 4, AT, 5, AT, 6, AT + 8]
    return {"extratags": [(33628, "I", 8, pairs, True)]}, struct.pack("<III3s", 1, 2, 3, b"um")


def metaseries(size):
    values = [("state", "bool", "on" if size else "off"), ("units", "string", "um")]
    values += [("x", "float", 0.5), ("y", "float", 0.5)]
    props = "".join(
        f'<prop id="spatial-calibration-{name}" type="{kind}" value="{value}"/>'
        for name, kind, value in values
    )
    description = f"<MetaData><PlaneInfo>{props}</PlaneInfo></MetaData>"
    return {"software": "MetaSeries", "description": description}, b""


def micro_manager(size):
    return {"extratags": [(51123, "s", 0, json.dumps({"PixelSizeUm": size}), True)]}, b""


def nih_image(size):
    stated = {"Version": 163, "XScale": size and 1 / size, "UnitsID": 6, "PixelAspectRatio": 1}
    return tag(43314, record(TIFF.NIH_IMAGE_HEADER, **stated)), b""


def fei(size):
    text = f"[Scan]\r\nPixelWidth={size}e-6\r\nPixelHeight={size}e-6\r\n"
    return tag(34682, text.encode()), b""


def zeiss_sem(size):
    text = f"AP_IMAGE_PIXEL_SIZE\r\nImage Pixel Size = {1000 * size} nm\r\n"
    return tag(34118, text.encode()), b""


SOFTWARE = {
    "Olympus SIS": olympus_sis,
    "Olympus FluoView": fluoview,
    "Zeiss LSM": zeiss_lsm,
    "MetaMorph": metamorph,
    "MetaSeries": metaseries,
    "Micro-Manager": micro_manager,
    "NIH Image": nih_image,
    "FEI": fei,
    "Zeiss SEM": zeiss_sem,
}


def written(path, options, pointed_to, dpi=72):
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(scene(), resolution=(dpi, dpi), resolutionunit=2, metadata=None, **options)
        tiff.write(scene()[::4, ::4], subfiletype=1, metadata=None)
    with tifffile.TiffFile(path) as tiff:
        pairs = tiff.pages[0].tags.get(33628)
    with path.open("rb+") as file:
        file.seek(AT)
        file.write(pointed_to)
        if pairs:  # MetaMorph counts its pairs, and not their numbers
            file.seek(pairs.offset + 4)
            file.write(struct.pack("<I", 4))
    return path


@pytest.mark.parametrize("software", SOFTWARE)
def test_the_softwares_calibration_is_the_scale(tmp_path, software):
    with open_slide(written(tmp_path / "a.tif", *SOFTWARE[software](0.5))) as slide:
        assert (slide.scale.mpp_x, slide.scale.mpp_y) == pytest.approx((0.5, 0.5))
        assert slide.scale.source == f"the file's {software} calibration"
        assert (slide.width, slide.height) == (500, 400)


@pytest.mark.parametrize("software", SOFTWARE)
def test_without_one_the_resolution_tags_count(tmp_path, software):
    assert open_slide(written(tmp_path / "a.tif", *SOFTWARE[software](0))).scale is None
    assert open_slide(written(tmp_path / "b.tif", *SOFTWARE[software](0), 12_700)).scale.mpp == 2


@pytest.mark.parametrize("code", [33560, 33471, 34361, 43314, 51123, 34682, 34118])
def test_a_garbled_tag_is_no_scale_and_no_damage(tmp_path, code):
    assert open_slide(written(tmp_path / "a.tif", tag(code, b"garbled" * 9), b"")).scale is None
