"""The scores of one immunostained slide, of each piece of its tissue and of each outline."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import msgspec
import shapely
from shapely.affinity import scale

from lobule.core.reasons import Reason
from lobule.core.versioned import Format
from lobule.ihc.nuclei import GRADES, StainedNuclei
from lobule.ihc.scores import FIGURES, MARKER_NAMES, HotSpot, scores_of
from lobule.ihc.stains import StainColours
from lobule.ihc.tally import Tally
from lobule.results.detection import DetectionResult, rows_csv
from lobule.results.detection_overlay import pack_close_ups
from lobule.results.figures import Quantity, RegionFigures, Wording
from lobule.results.folder import Content, Layout, StoredRecord, unchanged
from lobule.results.options import Location
from lobule.results.qupath import annotation_files
from lobule.results.region import Annotation

LAYOUT = Layout(
    "ihc",
    Format(StoredRecord),
    record_file="ihc.json",
    data_file="ihc.npz",
    others=r"(ihc|regions|pieces)\.csv|(ihc|regions|pieces|hotspot)(-scene-\d+)?\.geojson",
)
CLOSE_UPS_FILE = "close-ups.npz"
_PERCENT = Quantity("percent_positive", "Positive tumour nuclei", "%")
_WORDING = Wording(
    title="Immunostain",
    action="Score the immunostain",
    quantities=(
        _PERCENT,
        Quantity("percent_positive_low", "Positive: lower limit of the 95% interval", "%"),
        Quantity("percent_positive_high", "Positive: upper limit of the 95% interval", "%"),
        Quantity("hotspot_percent_positive", "Positive in the hot spot", "%"),
        Quantity("h_score", "H-score"),
        Quantity("allred", "Allred score"),
        Quantity("positive", "Positive nuclei"),
        Quantity("negative", "Negative nuclei"),
        Quantity("positive_from", "Limit of positivity (optical density of DAB)"),
    ),
    region_quantities=(_PERCENT,),
    caveats=(
        "Benign and in situ epithelium, and any control tissue, count unless they are masked out. "
        "The interval covers chance alone. ER and PR had no labelled test."
    ),
    picture_key=(
        "In the close-ups, negative nuclei are blue, weak yellow, moderate orange and strong red. "
        "Lymphocytes and stroma are grey, and left out."
    ),
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class IhcResult(DetectionResult):
    """Every nucleus of an immunostain, and the scores of the slide, its pieces and its outlines."""

    detections_type = StainedNuclei
    layout = LAYOUT
    columns = ("reason", "marker", *FIGURES, "examined_mm2", "positive_from", "notes")
    wording = _WORDING
    is_pooled = True

    detections: StainedNuclei
    stain_colours: StainColours
    positive_from: float
    """The limit of positivity that was used, as an optical density of DAB."""

    @property
    def marker(self) -> str:
        return self.provenance.settings["marker"]

    def with_limit(self, positive_from: float) -> "IhcResult":
        """The result under another limit of positivity, without running the network again."""
        settings = self.provenance.settings | {"positive_from": positive_from}
        provenance = replace(self.provenance, settings=settings)
        nuclei = self.detections.graded(positive_from)
        return replace(self, provenance=provenance, detections=nuclei, positive_from=positive_from)

    @property
    def hot_spot(self) -> HotSpot | None:
        """None with fewer than 500 tumour nuclei."""
        return self._tally.hot_spot

    @cached_property
    def pieces(self) -> list[dict[str, Any]]:
        """The name and figures of each separate piece of tissue."""
        return [{"piece": one.name} | self._tally.within(one.outline) for one in self._tally.pieces]

    @cached_property
    def outline_scores(self) -> list[dict[str, Any]]:
        """The number, name, class and figures of each of `regions`."""
        return [
            {"region": one.id, "name": one.name, "class": one.classification}
            | self._tally.within(one.outline)
            for one in self.regions
            if not self.refusal
        ]

    def figures(self) -> dict[str, Any]:
        """The figures of a cohort's summary, by their columns."""
        figures = self._tally.scores()
        figures |= {"examined_mm2": self.examined_mm2, "positive_from": self.positive_from}
        return dict.fromkeys(figures) if self.refusal else figures

    @property
    def remarks(self) -> tuple[Reason, ...]:
        return () if self.refusal else (*super().remarks, *self._tally.remarks)

    def particulars(self) -> dict[str, Any]:
        why = self.refusal or self._tally.why_no_percentage
        return {
            "reason": why and str(why),
            "why": msgspec.to_builtins(why),
            "marker": self.marker,
            "stain_colours": None if self.refusal else vars(self.stain_colours),
            "hot_spot": self.hot_spot and vars(self.hot_spot),
            "pieces": self.pieces,
            "regions": self.outline_scores,
        }

    def sentences(self) -> list[str]:
        return sentences_of(self.figures() | self.particulars())

    def region_figures(self) -> tuple[RegionFigures, ...]:
        return tuple(
            RegionFigures(
                one.id,
                {name: row[name] for name in ("positive", "negative")},
                {quantity.name: value for quantity, value in _WORDING.known(row)},
            )
            for one, row in zip(self.regions, self.outline_scores, strict=False)
            if one.is_tumour
        )

    @classmethod
    def headline(cls, figures: Mapping[str, float]) -> str:
        if (percent := figures.get("percent_positive")) is None:
            return "too few tumour nuclei for a percentage"
        return f"{percent:.3g}% of {figures['positive'] + figures['negative']:,.0f} nuclei positive"

    @classmethod
    def pooled(cls, records: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """Nuclei are added up, and the hot spot is the hottest."""
        marker, spots = records[0]["marker"], (one["hotspot_percent_positive"] for one in records)
        by_grade = [sum(one[grade] for one in records) for grade in GRADES]
        hottest = max((spot for spot in spots if spot is not None), default=None)
        return {"marker": marker} | scores_of(marker, by_grade, hottest)

    def landmarks(self) -> list[tuple[str, shapely.Geometry]]:
        pieces = [
            one
            for one, row in zip(self._tally.pieces, self.pieces, strict=True)
            if not row["reason"]
        ]
        pieces = pieces if len(pieces) > 1 else []
        return [(one.name, one.outline) for one in (*pieces, *self._hot_spots)]

    def files(self) -> Iterator[tuple[str, Content]]:
        yield from super().files()
        for name, rows in (("regions", self.outline_scores), ("pieces", self.pieces)):
            if rows:
                yield f"{name}.csv", rows_csv(rows)
        for name, outlines in (("pieces", self._tally.pieces), ("hotspot", self._hot_spots)):
            if outlines:
                yield from annotation_files(name, outlines, self.provenance.slide)

    def case_files(self) -> dict[str, Content]:
        """With the bare close-ups, so that they can be outlined anew under another limit."""
        files = super().case_files()
        return files and files | {CLOSE_UPS_FILE: partial(pack_close_ups, self.close_ups)}

    @cached_property
    def _tally(self) -> Tally:
        return Tally(self.detections, self.coverage, self.marker)

    @property
    def _hot_spots(self) -> list[Annotation]:
        if (spot := self.hot_spot) is None:
            return []
        circle = shapely.Point(spot.x, spot.y).buffer(spot.radius_um)
        circle = scale(circle, 1 / self.coverage.mpp_x, 1 / self.coverage.mpp_y)
        return [Annotation(1, circle, "Hot spot", "", {"percent_positive": spot.percent_positive})]


def sentences_of(record: Mapping[str, Any]) -> list[str]:
    """A result's record in words."""
    if record["reason"]:
        return [f"Cannot assess: {record['reason']}."]
    percent, low, high, hottest, h_score, allred = (record[name] for name in FIGURES[2:8])
    lines = [
        f"{MARKER_NAMES[record['marker']]} is positive in {percent:.3g}% ({low:.3g} to {high:.3g}) "
        f"of {record['positive'] + record['negative']:,} tumour nuclei"
        + ("." if hottest is None else f", and in {hottest:.3g}% of the hot spot.")
    ]
    if h_score is not None:
        lines.append(f"H-score {h_score:.0f} of 300; Allred {allred} of 8.")
        lines.append("ER and PR had no labelled test.")
    return [*lines, "Benign and in situ epithelium count, unless they are masked out."]


def read_stained_nuclei(folder: Location) -> StainedNuclei:
    """The nuclei of a result that `lobule ihc` saved in this folder."""
    path = Path(folder)
    return StainedNuclei.unpack(unchanged(path, LAYOUT.data_file, LAYOUT.read(path)))
