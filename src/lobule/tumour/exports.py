"""A map and its regions in the forms that other programs read."""

import csv
import io
import zlib
from collections.abc import Sequence
from typing import Any

import imagecodecs
import numpy as np
import shapely
from PIL import Image

from lobule.slides.qupath_frame import QuPathFrame
from lobule.slides.reader import Scene
from lobule.tumour.colours import OUTLINE
from lobule.tumour.drawn import Drawn
from lobule.tumour.piece_findings import PIECE_COLUMNS, PieceFinding
from lobule.tumour.probability_map import ProbabilityMap
from lobule.tumour.provenance import SlideRecord
from lobule.tumour.regions import Region

_MEASUREMENTS = ("area_mm2", "extent_mm", "mean_probability", "max_probability", "score")


def tiles_csv(cells: ProbabilityMap) -> bytes:
    rows, columns = np.nonzero(cells.examined)
    table = (
        cells.x_edges[columns],
        cells.y_edges[rows],
        np.diff(cells.x_edges)[columns],
        np.diff(cells.y_edges)[rows],
        cells.values[rows, columns],
    )
    lines = map("{},{},{},{},{:.6f}\n".format, *(column.tolist() for column in table))
    return ("x,y,width,height,probability\n" + "".join(lines)).encode()


def pieces_csv(pieces: Sequence[PieceFinding]) -> bytes:
    table = io.StringIO()
    writer = csv.DictWriter(table, PIECE_COLUMNS, lineterminator="\n")
    writer.writeheader()
    writer.writerows(piece.record() for piece in pieces)
    return table.getvalue().encode()


def region_record(region: Region) -> dict[str, Any]:
    left, top, right, bottom = map(int, region.outline.bounds)
    box = {"x": left, "y": top, "width": right - left, "height": bottom - top}
    return {"id": region.id, "piece": region.piece, **_measurements(region), **box}


def geojson_by_scene(regions: Sequence[Region], slide: SlideRecord) -> dict[str, dict[str, Any]]:
    """By file name. QuPath opens each scene as an image or a plane of its own."""
    files = {}
    for number, scene in enumerate(slide.scenes if len(slide.scenes) > 1 else (), 1):
        x, y, width, height = scene.box
        area = shapely.box(x, y, x + width, y + height)
        within = [region for region in regions if area.intersects(region.outline)]
        files[f"regions-scene-{number}.geojson"] = qupath_geojson(within, slide, scene)
    return files


def qupath_geojson(
    regions: Sequence[Region | Drawn], slide: SlideRecord, scene: Scene | None = None
) -> dict[str, Any]:
    frame = QuPathFrame.of(slide, scene)
    features = [
        qupath_annotation(
            region.outline,
            frame,
            f"Region {region.id}" + " (synthetic)" * slide.synthetic,
            _class_of(region),
            _measurements(region),
        )
        for region in regions
    ]
    return {"type": "FeatureCollection", "features": features}


def qupath_annotation(
    outline: shapely.Polygon, frame: QuPathFrame, name: str, kind: str, measures: dict[str, float]
) -> dict[str, Any]:
    """QuPath takes a feature's `id` to be a UUID, so a number goes into its name."""
    rings = [
        frame.to_qupath(shapely.get_coordinates(ring)).astype(int).tolist()
        for ring in shapely.get_rings(outline)
    ]
    return {
        "type": "Feature",
        "geometry": {"type": "Polygon", "coordinates": rings, **frame.plane},
        "properties": {
            "objectType": "annotation",
            "name": name,
            "classification": {"name": kind, "color": list(OUTLINE)},
            "measurements": measures,
        },
    }


def png(image: Image.Image) -> bytes:
    # Tissue hardly compresses: Pillow's default takes ten times as long to save a fifth.
    quickly = {"level": 1, "strategy": zlib.Z_RLE, "filter": imagecodecs.PNG.FILTER.SUB}
    return bytes(imagecodecs.png_encode(np.asarray(image), **quickly))


def _class_of(region: Region | Drawn) -> str:
    if isinstance(region, Drawn):
        return "Drawn"
    return "Suspicious" if region.is_suspicious else "Weak"


def _measurements(region: Region | Drawn) -> dict[str, float]:
    return {name: getattr(region, name) for name in _MEASUREMENTS if hasattr(region, name)}
