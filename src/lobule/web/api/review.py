"""What was found on a slide, and the review of it: its map and its regions."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
import shapely
from fastapi import APIRouter, Response

from lobule.cases.analysis.findings import under_review
from lobule.cases.analysis.review import verdicts_geojson
from lobule.cases.attachment import ClassAnswer, ModelAnswer, Verdict
from lobule.cases.case import Case
from lobule.cases.details import as_label
from lobule.cases.wording import was_reviewed
from lobule.core.answers import Answer
from lobule.tissue.status import Status
from lobule.tumour.drawn import Drawn
from lobule.tumour.outputs.close_ups import close_up_side, square_around
from lobule.tumour.outputs.colours import Colour, class_colours, heat_rgb
from lobule.tumour.regions import Region, extent_mm
from lobule.tumour.result import SlideResult
from lobule.web.api.slides import SLIDE
from lobule.web.transfers import download
from lobule.web.workbench import Bench, Editing, Workbench

router = APIRouter(prefix=SLIDE, tags=["Slides"])


@dataclass(frozen=True)
class Heat:
    """Each cell's probability, row by row; null on glass, and on the tissue that is `unseen`.

    `tissue` has the rings of the examined tissue's outline, within which the map is painted.
    `leading` has each cell's most probable class, as its place in `colours`, if the model has any.
    """

    x_edges: list[int]
    y_edges: list[int]
    values: list[float | None]
    unseen: list[int]
    palette: list[list[int]]
    tissue: list[list[list[int]]]
    leading: list[int]
    colours: list[tuple[str, Colour]]


@dataclass(frozen=True)
class RegionView:
    """A region. `close_up` is x, y and side. A drawn one has no probability, score or class.

    Of a model with no tumour decision, it is an area in which the class `predicted` leads.
    """

    id: int
    area_mm2: float
    extent_mm: float
    mean_probability: float | None
    score: float | None
    verdict: Verdict | Literal["drawn"] | None
    rings: list[list[list[float]]]
    close_up: tuple[int, int, int]
    predicted: str | None


@dataclass(frozen=True)
class Review:
    """The measurements leave out rejected regions, and count drawn ones. `regions` holds all."""

    revision: int
    threshold: float
    kept_threshold: float
    signal: Answer
    reason: str
    finds: str
    score: float | None
    unseen: str | None
    notes: tuple[str, ...]
    tissue_area_mm2: float
    tumour_area_mm2: float | None
    weak_area_mm2: float | None
    largest_extent_mm: float | None
    left_out_mm2: dict[str, float]
    regions: list[RegionView]
    unreviewed: ModelAnswer | None
    """What the model said, once a review or another threshold has had its say."""
    classes: ClassAnswer | None
    is_reviewable: bool
    """Not if nothing was examined, nor if the model does not look for tumour."""


@dataclass(frozen=True)
class Verdicts:
    verdicts: dict[int, Verdict | None] = field(default_factory=dict)
    threshold: float | None = None
    draw: list[tuple[float, float]] | None = None
    revision: int | None = None


def _review(bench: Workbench, case: Case, number: int, threshold: float | None = None) -> Review:
    stored, one = bench.cases.slide_result(case, number, reviewed=False), case.attachment(number)
    assert one.finding and one.finding.tissue
    result = stored if threshold is None else stored.at_threshold(threshold)
    verdicts = one.verdicts if result is stored else {}
    kept = under_review(result, verdicts, [region.corners for region in one.drawn])
    slide = result.provenance.slide
    side = close_up_side(slide.bounds, slide.mpp_x)

    def shown(region: Region | Drawn) -> RegionView:
        classes = result.classes
        return RegionView(
            region.id,
            region.area_mm2,
            region.extent_mm,
            getattr(region, "mean_probability", None),
            getattr(region, "score", None),
            "drawn" if isinstance(region, Drawn) else verdicts.get(region.id),
            rings_of(region.outline),
            square_around(region.peak, side, slide.bounds),
            classes.predicted(region.squares, is_tumour=True)
            if classes and isinstance(region, Region)
            else None,
        )

    return Review(
        case.revision,
        result.threshold,
        stored.threshold,
        kept.decision,
        kept.why.words(as_label),
        kept.finds,
        kept.score,
        kept.unseen,
        one.finding.tissue.notes,
        kept.tissue_area_mm2,
        kept.tumour_area_mm2,
        kept.weak_area_mm2,
        kept.largest_extent_mm,
        one.finding.tissue.left_out_mm2,
        [*map(shown, result.regions), *map(shown, kept.drawn), *_class_regions(result, side)],
        one.finding.unreviewed if was_reviewed(one) or result is not stored else None,
        one.finding.classes,
        result.has_decision and not result.refusal,
    )


def _class_regions(result: SlideResult, side: int) -> Iterator[RegionView]:
    for region in result.classes.regions if result.classes and not result.has_decision else ():
        inside = region.outline.point_on_surface()
        yield RegionView(
            region.id,
            region.area_mm2,
            extent_mm(region.outline, result.map),
            region.probabilities[region.predicted],
            None,
            None,
            rings_of(region.outline),
            square_around((round(inside.x), round(inside.y)), side, result.provenance.slide.bounds),
            region.predicted,
        )


def rings_of(outline: shapely.Polygon) -> list[list[list[float]]]:
    return [shapely.get_coordinates(ring).tolist() for ring in shapely.get_rings(outline)]


@router.get("/map")
def get_map(bench: Bench, case_id: str, number: int) -> Heat:
    """The probability map, and the heat map's colours for probabilities from 0 to 1."""
    result = bench.cases.slide_result(case_id, number, reviewed=False)
    cells, classes = result.map, result.classes
    values = [value if value == value else None for value in cells.values.ravel().tolist()]
    unseen = np.flatnonzero(cells.status > Status.TISSUE).tolist()
    palette = heat_rgb(np.linspace(0, 1, 101)).tolist()
    rings = shapely.get_rings(shapely.get_parts(cells.examined_outline))
    tissue = [shapely.get_coordinates(ring).astype(int).tolist() for ring in rings]
    leading = classes.leading.ravel().tolist() if classes else []
    colours = list(class_colours(classes.model).items()) if classes else []
    edges = cells.x_edges.tolist(), cells.y_edges.tolist()
    return Heat(*edges, values, unseen, palette, tissue, leading, colours)


@router.get("/review")
def get_review(bench: Bench, case_id: str, number: int, threshold: float | None = None) -> Review:
    """Regions, verdicts and measurements. Another `threshold` is tried, and not kept."""
    return _review(bench, bench.cases.get(case_id), number, threshold)


@router.patch("/review")
def give_verdicts(
    bench: Bench, cases: Editing, case_id: str, number: int, given: Verdicts
) -> Review:
    """Accept or reject regions by id; null withdraws. A new threshold withdraws all verdicts.

    `draw` adds a region by its corners. Rejecting a drawn region erases it.
    """
    return _review(bench, cases.review(case_id, number, **vars(given)), number)


@router.get("/verdicts.geojson")
def export_verdicts(bench: Bench, case_id: str, number: int) -> Response:
    """The verdicts as QuPath annotations. Put beside the slide, `lobule train` reads them."""
    case = bench.cases.get(case_id)
    content = msgspec.json.encode(verdicts_geojson(bench.cases.store, case, number))
    name = f"{Path(case.attachment(number).name).stem}.geojson"
    return download(content, name, "application/geo+json")
