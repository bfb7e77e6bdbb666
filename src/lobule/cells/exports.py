"""Cells in the forms that other programs read, in pieces, as a slide can have millions."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.json import encode
from numpy.typing import NDArray

from lobule.cells.cells import Cells
from lobule.cells.in_tumour import RegionCounts
from lobule.cells.nuclei import CLASSES
from lobule.core.spreadsheet import csv_text
from lobule.cytology.columns.nuclei import MEASUREMENTS
from lobule.slides.qupath_frame import QuPathFrame
from lobule.slides.reader import Scene
from lobule.tumour.provenance import SlideRecord

COLOURS = ((0, 114, 255), (255, 214, 0), (0, 190, 120))
"""By class. They differ from the stain's, and from each other under colour blindness."""
_ORDER = ("area_um2", *(name for name in MEASUREMENTS if name != "area_um2"))
_ROWS_AT_ONCE = 2000


def cells_csv(cells: Cells, regions: NDArray[np.int32]) -> Iterator[bytes]:
    yield ",".join(("x", "y", "class", "probability", *_ORDER, "region")).encode() + b"\n"
    for start in range(0, len(cells), _ROWS_AT_ONCE):
        part = cells[start : start + _ROWS_AT_ONCE]
        columns = (
            *part.centres.T.tolist(),
            [CLASSES[place] for place in part.classes.tolist()],
            _rounded(part.probability, 3),
            *(_rounded(part.measured(name), 3 if "_um" in name else 5) for name in _ORDER),
            [region or None for region in regions[start : start + _ROWS_AT_ONCE].tolist()],
        )
        # JSON's encoder writes numbers several times faster than the csv module does.
        rows = encode(list(zip(*columns, strict=True)))[2:-2]
        yield rows.replace(b"],[", b"\n").replace(b"null", b"").replace(b'"', b"") + b"\n"


def cells_geojson(cells: Cells, slide: SlideRecord, scene: Scene | None = None) -> Iterator[bytes]:
    frame = QuPathFrame.of(slide, scene)
    classes = [{"name": name, "color": rgb} for name, rgb in zip(CLASSES, COLOURS, strict=True)]
    yield b'{"type":"FeatureCollection","features":['
    for start in range(0, len(cells), _ROWS_AT_ONCE):
        part = cells[start : start + _ROWS_AT_ONCE]
        rings = frame.to_qupath(part.outlines(slide.mpp_x, slide.mpp_y)).round(2) + 0.0
        features = [
            {
                "type": "Feature",
                "geometry": {"type": "Polygon", "coordinates": [[*ring, ring[0]]], **frame.plane},
                "properties": {
                    "objectType": "detection",
                    "classification": classes[place],
                    "measurements": {"probability": probability, "area_um2": area},
                },
            }
            for ring, place, probability, area in zip(
                rings.tolist(),
                part.classes.tolist(),
                _rounded(part.probability, 3),
                _rounded(part.measured("area_um2"), 3),
                strict=True,
            )
        ]
        yield b",\n" * bool(start) + encode(features)[1:-1]
    yield b"]}\n"


def regions_csv(regions: Sequence[RegionCounts]) -> bytes:
    rows = [
        {
            "region": region.id,
            "score": region.score,
            "examined_mm2": region.area_mm2,
            **region.columns(),
            "epithelial_share": region.epithelial_share,
            "stroma_mm2": region.stroma_mm2,
            "lymphocytes_per_mm2_stroma": region.lymphocytes_per_mm2_stroma,
        }
        for region in regions
    ]
    return csv_text(list(rows[0]), (list(row.values()) for row in rows)).encode()


def _rounded(values: NDArray, digits: int) -> list[float]:
    return (values.astype(float).round(digits) + 0.0).tolist()
