"""The files for macrodissection: a page at life size to lay under the glass, and its outlines."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import msgspec
import numpy as np
import shapely
import typst
from PIL import Image

from lobule.core.fonts import font_folder
from lobule.core.notice import RESEARCH_USE
from lobule.results.provenance import SlideRecord
from lobule.results.qupath import annotations_geojson
from lobule.results.region import Annotation
from lobule.tumour.outputs.dissection import NARROWEST_MM, DissectionArea
from lobule.tumour.outputs.storage import GUIDE_FILE

_PICTURE_PX = 1200
_MEASUREMENTS = ("area_mm2", "tumour_mm2", "tumour_share")


@dataclass(frozen=True)
class Guide:
    """What the page shows of a map."""

    slide: SlideRecord
    thumbnail: Image.Image
    areas: Sequence[DissectionArea]
    finds: str
    finding: str
    """A sentence on how much is flagged, or why nothing is."""
    has_tumour: bool
    unseen: str | None

    def files(self) -> dict[str, bytes]:
        annotations = [
            Annotation(
                one.id,
                one.outline,
                f"Area {one.id}",
                "Dissect",
                {name: getattr(one, name) for name in _MEASUREMENTS},
            )
            for one in self.areas
        ]
        outlines = msgspec.json.encode(annotations_geojson(annotations, self.slide))
        return {GUIDE_FILE: _pdf(self), "dissection.geojson": outlines}


def _pdf(shown: Guide) -> bytes:
    slide, areas = shown.slide, shown.areas
    to_mm = np.array([slide.mpp_x, slide.mpp_y]) / 1000

    def in_mm(shape: shapely.Geometry) -> list[list[float]]:
        return ((shapely.get_coordinates(shape) - slide.bounds[:2]) * to_mm).round(3).tolist()

    picture, jpeg = shown.thumbnail.copy(), io.BytesIO()
    picture.thumbnail((_PICTURE_PX, _PICTURE_PX))
    picture.save(jpeg, "JPEG", quality=85)
    guide = {
        "file": " ".join(slide.file.split()),
        "size_mm": (to_mm * slide.bounds[2:]).tolist(),
        "picture": list(jpeg.getvalue()),
        "rings": [in_mm(ring) for one in areas for ring in shapely.get_rings(one.outline)],
        # Beside the outline, as a label would cover a small one.
        "labels": [(str(one.id), max(in_mm(one.outline))) for one in areas],
        "finding": _finding(shown),
        "alerts": _alerts(shown),
        "rows": [
            (str(one.id), f"{one.area_mm2:.1f}", f"{one.tumour_mm2:.1f}", f"{one.tumour_share:.0%}")
            for one in areas
        ],
        "method": (
            f"Outlines follow the regions that are suspicious for {shown.finds}, with gaps under "
            f"{NARROWEST_MM:g} mm filled and parts under {NARROWEST_MM:g} mm wide left out. Shares "
            "are of area, stroma within the tumour included: they are not the percentage of tumour "
            f"cells. Scale: {slide.mpp_x:.4g} µm per pixel ({slide.scale_source})."
        ),
        "notice": RESEARCH_USE,
    }
    sources: Any = {  # its stubs omit this form of input
        "main.typ": files(__package__).joinpath("dissection.typ").read_bytes(),
        "guide.json": msgspec.json.encode(guide),
    }
    with font_folder() as folder:
        # Searching the system's fonts is slow, and only a file's name may need them.
        fonts = typst.Fonts(not slide.file.isascii(), False, [folder])
        return typst.compile(sources, font_paths=fonts)


def _finding(shown: Guide) -> str:
    if not shown.has_tumour:
        return shown.finding
    tumour, tissue = sum(a.tumour_mm2 for a in shown.areas), sum(a.tissue_mm2 for a in shown.areas)
    if not tissue:
        outlined = f"No part of it is {NARROWEST_MM:g} mm wide, so nothing is outlined."
    else:
        outlined = f"The outlines hold {tissue:.1f} mm², {tumour / tissue:.0%} of it flagged."
    return f"{shown.finding} {outlined}"


def _alerts(shown: Guide) -> list[str]:
    alerts = ["SYNTHETIC: a drawn phantom, not tissue."] if shown.slide.synthetic else []
    if len(shown.slide.scenes) > 1:
        alerts.append("Its scenes may lie otherwise on the glass: match each one separately.")
    return [*alerts, *filter(None, [shown.unseen]), *map(str, shown.slide.notes)]
