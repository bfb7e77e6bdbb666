"""The files for macrodissection: a page at life size to lay under the glass, and its outlines."""

import io
from collections.abc import Sequence
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import shapely
import typst

from lobule.core.answers import Answer
from lobule.core.fonts import font_folder
from lobule.core.notice import RESEARCH_USE
from lobule.slides.qupath_frame import QuPathFrame
from lobule.tumour.dissection import NARROWEST_MM, DissectionArea
from lobule.tumour.exports import qupath_annotation
from lobule.tumour.provenance import SlideRecord
from lobule.tumour.result_files import GUIDE_FILE

if TYPE_CHECKING:
    from lobule.tumour.result import SlideResult

_PICTURE_PX = 1200


def dissection_files(result: "SlideResult") -> dict[str, bytes]:
    areas = result.dissection()
    return {
        GUIDE_FILE: _pdf(result, areas),
        "dissection.geojson": msgspec.json.encode(_geojson(areas, result.provenance.slide)),
    }


def _geojson(areas: Sequence[DissectionArea], slide: SlideRecord) -> dict[str, Any]:
    frame, measures = QuPathFrame.of(slide), ("area_mm2", "tumour_mm2", "tumour_share")
    features = [
        qupath_annotation(
            one.outline, frame, f"Area {one.id}" + " (synthetic)" * slide.synthetic, "Dissect",
            {name: getattr(one, name) for name in measures},
        )
        for one in areas
    ]  # fmt: skip
    return {"type": "FeatureCollection", "features": features}


def _pdf(result: "SlideResult", areas: Sequence[DissectionArea]) -> bytes:
    slide = result.provenance.slide
    to_mm = np.array([slide.mpp_x, slide.mpp_y]) / 1000

    def in_mm(shape: shapely.Geometry) -> list[list[float]]:
        return ((shapely.get_coordinates(shape) - slide.bounds[:2]) * to_mm).round(3).tolist()

    picture, jpeg = result.thumbnail.copy(), io.BytesIO()
    picture.thumbnail((_PICTURE_PX, _PICTURE_PX))
    picture.save(jpeg, "JPEG", quality=85)
    guide = {
        "file": " ".join(slide.file.split()),
        "size_mm": (to_mm * slide.bounds[2:]).tolist(),
        "picture": list(jpeg.getvalue()),
        "rings": [in_mm(ring) for one in areas for ring in shapely.get_rings(one.outline)],
        # Beside the outline, as a label would cover a small one.
        "labels": [(str(one.id), max(in_mm(one.outline))) for one in areas],
        "finding": _finding(result, areas),
        "alerts": _alerts(result),
        "rows": [
            (str(one.id), f"{one.area_mm2:.1f}", f"{one.tumour_mm2:.1f}", f"{one.tumour_share:.0%}")
            for one in areas
        ],
        "method": (
            f"Outlines follow the regions that are suspicious for {result.finds}, with gaps under "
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


def _finding(result: "SlideResult", areas: Sequence[DissectionArea]) -> str:
    if result.decision is Answer.CANNOT_ASSESS:
        return f"Cannot assess, so nothing is outlined: {result.reason}."
    if result.decision is not Answer.SUSPICIOUS:
        return "No region is suspicious, so nothing is outlined."
    flagged = (
        f"{result.tumour_share:.0%} of the examined tissue is flagged "
        f"({result.tumour_area_mm2:.1f} of {result.tissue_area_mm2:.1f} mm²)."
    )
    tumour, tissue = sum(a.tumour_mm2 for a in areas), sum(a.tissue_mm2 for a in areas)
    if not tissue:
        return f"{flagged} No part of it is {NARROWEST_MM:g} mm wide, so nothing is outlined."
    return f"{flagged} The outlines hold {tissue:.1f} mm², {tumour / tissue:.0%} of it flagged."


def _alerts(result: "SlideResult") -> list[str]:
    slide = result.provenance.slide
    alerts = ["SYNTHETIC: a drawn phantom, not tissue."] * slide.synthetic
    if len(slide.scenes) > 1:
        alerts.append("Its scenes may lie otherwise on the glass: match each one separately.")
    return [*alerts, *filter(None, [result.unseen]), *map(str, slide.notes)]
