"""Slides and networks whose right answers are known."""

import json
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import tifffile
from onnx import helper, numpy_helper
from PIL import Image

from lobule.slides.opening import open_slide
from lobule.slides.phantom import write_phantom

GLASS = (243, 242, 244)


@cache
def section():
    """The phantom at 8 µm per pixel: 1000 x 750, with its mass around (400, 350)."""
    with tempfile.TemporaryDirectory() as folder:
        path = write_phantom(Path(folder) / "phantom.svs", 2000, 1500, mpp=4)
        with open_slide(path) as slide:
            rgb = slide.read(slide.bounds, (1000, 750)).rgb
    rgb.flags.writeable = False
    return rgb


def mass(width, height):
    return _repeated(section()[290:418, 330:458], width, height)


def stroma(width, height):
    return _repeated(section()[528:624, 570:698], width, height)


def _repeated(piece, width, height):
    return np.pad(piece, ((0, height), (0, width), (0, 0)), "symmetric")[:height, :width].copy()


def scene():
    """On glass of 500 x 400, stroma of 3.2 x 2.4 mm around a mass of 1.6 x 1.2 mm."""
    rgb = np.full((400, 500, 3), GLASS, np.uint8)
    rgb[50:350, 50:450] = stroma(400, 300)
    rgb[100:250, 100:300] = mass(200, 150)
    return rgb


def save(path, rgb, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(rgb).save(path, **options)
    return path


def enlarged(rgb, factor):
    return rgb.repeat(factor, axis=0).repeat(factor, axis=1)


def write_svs(path, levels, mpp, tile=128, **options):
    description = f"Aperio Image Library\n|MPP = {mpp}"
    options = {"compression": "zlib", "tile": (tile, tile), "metadata": None} | options
    with tifffile.TiffWriter(path) as tiff:
        for number, level in enumerate(levels):
            tiff.write(level, description=description, **options)
            if number == 0:
                tiff.write(level[::32, ::32], description=description, metadata=None)
    return path


def write_scn(path, rgb, mpp, offset):
    """A Leica slide, whose scanned part starts `offset` pixels into level 0."""
    height, width = rgb.shape[:2]
    nm = round(mpp * 1000)
    xml = f"""<?xml version="1.0"?>
    <scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">
    <collection sizeX="{(width + 2 * offset[0]) * nm}" sizeY="{(height + 2 * offset[1]) * nm}">
    <barcode>QQ==</barcode><image><creationDate>2020-01-01</creationDate>
    <device model="m" version="1"/>
    <pixels><dimension sizeX="{width}" sizeY="{height}" r="0" ifd="0"/></pixels>
    <view sizeX="{width * nm}" sizeY="{height * nm}"
      offsetX="{offset[0] * nm}" offsetY="{offset[1] * nm}"/>
    <scanSettings><objectiveSettings><objective>20</objective></objectiveSettings>
    <illuminationSettings><numericalAperture>0.4</numericalAperture>
    <illuminationSource>brightfield</illuminationSource></illuminationSettings></scanSettings>
    </image></collection></scn>"""
    density = {"resolution": (1e4 / mpp,) * 2, "resolutionunit": "centimeter"}
    tifffile.imwrite(path, rgb, tile=(64, 64), description=xml, metadata=None, **density)
    return path


def spoil_tile(path, index, page=0):
    with tifffile.TiffFile(path) as tiff:
        offset = tiff.pages[page].dataoffsets[index]
        length = tiff.pages[page].databytecounts[index]
    with path.open("rb+") as file:
        file.seek(offset)
        file.write(b"\x55" * length)


def darkness_model(folder, mpp=8.0, tile_px=50, views=1, lopsided=False):
    """Calls a tile tumour when its mean red is below 0.75, as the mass's is and the stroma's isn't.

    A lopsided one looks at one corner only, so that every flip gives another answer.
    """
    weights = np.zeros((2, 3, tile_px, tile_px), np.float32)
    seen = weights[1, 0, : tile_px // 2, : tile_px // 4] if lopsided else weights[1, 0]
    gain = 10 if lopsided else 60
    seen[:] = -gain / seen.size
    graph = helper.make_graph(
        [
            helper.make_node("Flatten", ["tiles"], ["flat"]),
            helper.make_node("Gemm", ["flat", "weights", "bias"], ["logits"], transB=1),
        ],
        "darkness",
        [helper.make_tensor_value_info("tiles", 1, ["n", 3, tile_px, tile_px])],
        [helper.make_tensor_value_info("logits", 1, ["n", 2])],
        [
            numpy_helper.from_array(weights.reshape(2, -1), "weights"),
            numpy_helper.from_array(np.float32([0, gain * 0.75]), "bias"),
        ],
    )
    folder.mkdir(parents=True)
    network = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    onnx.save(network, folder / "model.onnx")
    card = {"name": "darkness", "mpp": mpp, "tile_px": tile_px, "views": views}
    card |= {"format_version": 1, "classes": ["other", "tumour"], "tumour_classes": ["tumour"]}
    (folder / "card.json").write_text(json.dumps(card))
    return folder
