"""The result of mapping one slide."""

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from msgspec import to_builtins
from PIL import Image

from lobule.core import notebook
from lobule.core.answers import Answer
from lobule.core.errors import InputError
from lobule.core.progress import Progress, silent
from lobule.core.reasons import Reason, because
from lobule.core.rounding import two_places
from lobule.inference.rule import Rule
from lobule.results.folder import OVERLAY_FILE, Content
from lobule.results.options import Location
from lobule.results.overlay import Page, png
from lobule.results.qupath import annotation_files, annotations_geojson
from lobule.results.region import Annotation, RegionOfInterest
from lobule.results.result import Result
from lobule.tissue.status import LEFT_OUT, UNSEEN, Status
from lobule.tumour.class_map import ClassMap, class_columns
from lobule.tumour.decision import Remainder, decide, slide_score, unseen_parts
from lobule.tumour.drawn import Drawn, area_mm2
from lobule.tumour.options import check_threshold
from lobule.tumour.outputs import exports, storage
from lobule.tumour.outputs.close_ups import RegionCloseUp
from lobule.tumour.outputs.dissection import NARROWEST_MM, DissectionArea, dissection_areas
from lobule.tumour.outputs.overlay import draw_overlay
from lobule.tumour.passes import Look, Pass
from lobule.tumour.piece_findings import PieceFinding, piece_findings
from lobule.tumour.probability_map import ProbabilityMap
from lobule.tumour.provenance import MapProvenance
from lobule.tumour.regions import Region, find_regions, largest_extent_mm

MEASUREMENTS = ("mean_probability", "tissue_area_mm2", "tumour_area_mm2", "largest_extent_mm")
_FIGURES = ("score", *MEASUREMENTS, "tumour_share", "weak_area_mm2", "unseen_mm2")
_LOOKS = {
    ("first", "close"): "first look and close look",
    ("first",): "first look only",
    ("close",): "close look only",
}
_DECIDED = (Answer.SUSPICIOUS, Answer.NOT_SUSPICIOUS)
_MIN_PICTURE_PX = 400
_DOUBT_THRESHOLD_MARGIN = 0.1
_DOUBT_UNSEEN_SHARE = 0.1


@dataclass(frozen=True, eq=False, repr=False)
class SlideResult(Result):
    """A slide's map, from which regions, measurements and the decision follow at a threshold.

    Tumour is the regions that are suspicious, and any that a reviewer accepted or drew. Other
    regions are weak, and are measured apart. A model with no tumour decision gives `classes` alone.
    """

    layout = storage.LAYOUT
    columns = (
        "decision", "reason", "score", "looks", *MEASUREMENTS, "tumour_share", "weak_area_mm2",
        "unseen_mm2", "unseen", "notes", "synthetic",
    )  # fmt: skip

    map: ProbabilityMap
    threshold: float
    provenance: MapProvenance
    thumbnail: Image.Image
    """The slide's bounds, in colours for display."""
    refusal: Reason | None = None
    """Why nothing was examined, if nothing was."""
    dropped: tuple[int, ...] = ()
    """The regions that a reviewer rejected, by id."""
    passes: tuple[Pass, ...] = ()
    """What each model saw. The map joins them."""
    rule: Rule = field(default_factory=Rule)
    remainder: Remainder = field(default_factory=Remainder)
    details: tuple[RegionCloseUp, ...] = ()
    dissect: bool = False
    """Whether `save` also writes the guide for macrodissection."""
    accepted: tuple[int, ...] = ()
    """The regions that a reviewer accepted, by id."""
    drawn: tuple[Drawn, ...] = ()
    """The regions that a reviewer added. Only a case's slide can have any."""
    tumour_includes_weak: bool = False
    """Whether its figures count weak regions as tumour, as those saved by release 0.2.0 do."""
    slide_probabilities: tuple[float, ...] | None = None
    """From a learned model: the calibrated probability of each class, for the slide as a whole."""

    def __post_init__(self) -> None:
        check_threshold(self.threshold)
        if (self.refusal is None) != self.map.examined.any():
            raise InputError("a result has examined tissue, or else the reason for having none")

    def __repr__(self) -> str:
        return f"<SlideResult {self.provenance.slide.file}: {self.decision}, {self.reason}>"

    def _repr_html_(self) -> str:
        measures = ("score", *MEASUREMENTS) if self.has_decision else ("tissue_area_mm2",)
        shown = {name: getattr(self, name) for name in measures} | self._class_figures()
        return notebook.view(
            f"{self.provenance.slide.file}: {self.decision.value.replace('_', ' ')}",
            notebook.table(list(shown), [list(shown.values())]),
            notebook.picture(png(self.overlay()), "The overlay", height_px=900),
            notes=filter(None, (self.reason, self.unseen)),
        )

    @property
    def has_decision(self) -> bool:
        """Whether its model tells tumour from other tissue."""
        return self.provenance.model.has_decision

    @cached_property
    def classes(self) -> ClassMap | None:
        """The map of every class, unless the model has only tumour and other, or saw nothing."""
        if self.looks[:1] != ("first",) or not self.provenance.model.reports_classes:
            return None
        return ClassMap.of(self.passes[0], self.map)

    @property
    def predicted(self) -> str | None:
        """The most probable of `classes`. For a suspicious slide, that of its tumour."""
        if not self.classes or self.decision is Answer.CANNOT_ASSESS:
            return None
        if self.slide_probabilities:
            is_suspicious = self.decision is Answer.SUSPICIOUS
            model = self.provenance.model
            return model.classes[
                int(model.most_probable(np.array(self.slide_probabilities), is_suspicious))
            ]
        found = [one.squares for one in self.regions if self._is_tumour(one)]
        squares = np.concatenate(found) if found else None
        return self.classes.predicted(squares, self.decision is Answer.SUSPICIOUS)

    @property
    def class_probabilities(self) -> dict[str, float] | None:
        """By class: a learned model's answer for the slide, or any other's mean over the tissue."""
        if not (self.classes and self.predicted):
            return None
        if self.slide_probabilities:
            return dict(zip(self.classes.names, self.slide_probabilities, strict=True))
        return self.classes.means()

    @cached_property
    def regions(self) -> tuple[Region, ...]:
        """All that the model found at the threshold, weak ones too, but for the rejected."""
        if not self.has_decision:
            return ()
        found = find_regions(self.map, self.threshold, self.rule)
        return tuple(region for region in found if region.id not in self.dropped)

    @cached_property
    def pieces(self) -> tuple[PieceFinding, ...]:
        """Each separate piece of tissue, such as a serial section or a core, with its answer."""
        return piece_findings(
            self.map, self.regions, self._added_on_review, self.remainder, self.has_decision
        )

    @property
    def tumour(self) -> tuple[Region | Drawn, ...]:
        """The regions that are suspicious, accepted or drawn."""
        return (*filter(self._is_tumour, self.regions), *self.drawn)

    @property
    def decision(self) -> Answer:
        """Suspicious, not suspicious, cannot assess or no decision. A review outranks the model."""
        return self._answer[0]

    @property
    def why(self) -> Reason:
        """The reason for the decision, as a code with values."""
        return self._answer[1]

    @property
    def reason(self) -> str:
        return str(self.why)

    @cached_property
    def score(self) -> float | None:
        """The strongest region's score, from 0 to 1. A slide is suspicious from 0.5."""
        if self._models_answer[0] not in _DECIDED:
            return None
        return slide_score(self.map, self.regions, self.threshold, self.rule)

    @property
    def finds(self) -> str:
        """What the model looks for, such as "carcinoma"."""
        return self.provenance.model.finds

    @property
    def looks(self) -> tuple[Look, ...]:
        """Which of "first" and "close" it had."""
        return tuple(one.record.look for one in self.passes)

    @property
    def unseen(self) -> str | None:
        """The tissue that was left out, in words, if any was."""
        parts = unseen_parts(self.map)
        return f"Not examined: {parts}." if parts else None

    @property
    def unseen_mm2(self) -> float:
        return round(sum(map(self.map.area_mm2, UNSEEN)), 6)

    @property
    def synthetic(self) -> bool:
        return self.provenance.slide.synthetic

    @property
    def mean_probability(self) -> float | None:
        return self.map.mean() if self.has_decision else None

    @property
    def tissue_area_mm2(self) -> float:
        """The tissue that was examined."""
        return self.map.area_mm2(Status.TISSUE)

    @property
    def tumour_area_mm2(self) -> float | None:
        """The area of the suspicious, accepted and drawn regions."""
        if self.decision not in _DECIDED:
            return None
        return round(sum((area_mm2(one, self.map) for one in self._tumour_outlines), 0.0), 6)

    @property
    def weak_area_mm2(self) -> float | None:
        """The area of the regions that reach the threshold, and are no tumour."""
        if self.decision not in _DECIDED or self.tumour_includes_weak:
            return None
        weak = [one.outline for one in self.regions if not self._is_tumour(one)]
        drawn = shapely.union_all([one.outline for one in self.drawn])
        return round(sum((area_mm2(outline - drawn, self.map) for outline in weak), 0.0), 6)

    @property
    def tumour_share(self) -> float | None:
        """The share of the examined tissue that is tumour, by area."""
        area = self.tumour_area_mm2
        if area is None or not self.tissue_area_mm2:
            return None
        return round(min(area / self.tissue_area_mm2, 1), 6)

    @property
    def largest_extent_mm(self) -> float | None:
        """The greatest distance across any one tumour."""
        if self.decision not in _DECIDED:
            return None
        return largest_extent_mm([one.body for one in self._measured], self.map)

    @property
    def left_out_mm2(self) -> dict[str, float]:
        return {status.name.lower(): self.map.area_mm2(status) for status in LEFT_OUT}

    def at_threshold(self, threshold: float) -> "SlideResult":
        """Another threshold makes other regions, so none of them is dropped or accepted."""
        if threshold == self.threshold:
            return self
        return replace(self, threshold=threshold, dropped=(), accepted=())

    def keeping(self, region_ids: Iterable[int]) -> "SlideResult":
        """Only these of the regions at this threshold count. They keep their ids."""
        known, kept = {*self.dropped, *(region.id for region in self.regions)}, set(region_ids)
        if unknown := kept - known:
            raise InputError(f"this result has no region {min(unknown)}")
        return replace(self, dropped=tuple(sorted(known - kept)))

    def showing(self, close_ups: tuple[RegionCloseUp, ...]) -> "SlideResult":
        """The same result with other close-ups."""
        shown = replace(self, details=close_ups)
        shown.__dict__["regions"] = self.regions
        return shown

    def close_ups(self) -> tuple[RegionCloseUp, ...]:
        """Pictures of the strongest regions, each with its `image` and `region`."""
        placed = tuple(one.among(self.regions) for one in self.details)
        return tuple(one for one in placed if one.region or not (self.regions or self.dropped))

    def dissection(self, narrowest_mm: float = NARROWEST_MM) -> tuple[DissectionArea, ...]:
        """Areas of tumour, smoothed for a blade, each with its `tumour_share`."""
        self.provenance.model.require_decision("macrodissection")
        return dissection_areas(self.map, self.tumour, narrowest_mm)

    def with_guide(self) -> "SlideResult":
        """The same result, whose folder also gets `dissection.pdf` and `dissection.geojson`."""
        self.provenance.model.require_decision("macrodissection")
        return replace(self, dissect=True)

    @property
    def doubt(self) -> str | None:
        """Why the answer deserves a second look, if it does."""
        if self.decision is Answer.CANNOT_ASSESS:
            return self.reason
        share = self.unseen_mm2 / (self.unseen_mm2 + self.tissue_area_mm2)
        if share > _DOUBT_UNSEEN_SHARE:
            return f"{share:.0%} of the tissue was not examined"
        if not self.has_decision:
            return None
        if self.decision is Answer.SUSPICIOUS:
            nearby = min(self.threshold + _DOUBT_THRESHOLD_MARGIN, (1 + self.threshold) / 2)
        else:
            nearby = max(self.threshold - _DOUBT_THRESHOLD_MARGIN, self.threshold / 2)
        if self.at_threshold(nearby).decision is not self.decision:
            return f"the answer changes at a threshold of {nearby:.2g}"
        return None

    def annotations(self) -> tuple[Annotation, ...]:
        """Every region under its class: Suspicious, Accepted, Drawn or Weak."""
        regions: tuple[Region | Drawn, ...] = (*self.regions, *self.drawn)
        return tuple(
            exports.annotation_of(one, one.id in self.accepted, self.classes) for one in regions
        )

    def region_of_interest(self, tumour_only: bool = False) -> RegionOfInterest:
        """Its tumour, for another analysis to give figures for, or to keep to."""
        self.provenance.model.require_decision("a region of tumour")
        return RegionOfInterest(
            mapped=tuple(one for one in self.annotations() if one.is_tumour),
            map_decision=self.decision,
            map_reason=self.why,
            tumour_only=tumour_only,
        )

    def figures(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _FIGURES} | self._class_figures()

    @classmethod
    def further_columns(cls, record: Mapping[str, Any]) -> list[str]:
        return class_columns(record["classes"]) if "classes" in record else []

    def sentences(self) -> list[str]:
        answer = self.decision.replace("_", " ").capitalize()
        if self.decision in _DECIDED:
            answer += f" for {self.finds}"
        facts = [] if self.score is None else [f"score {two_places(self.score)}"]
        if self.looks in _LOOKS and self.has_decision and not self.slide_probabilities:
            facts.append(_LOOKS[self.looks])
        seen = f"{', '.join(facts).capitalize()}. " if facts else ""
        if self.predicted:
            seen += f"Most probable class: {self.predicted}. "
        return [f"{answer}: {self.reason}.", seen + (self.unseen or "")]

    def particulars(self) -> dict[str, Any]:
        model = self.provenance.model
        regions = [exports.region_record(region, self.classes) for region in self.regions]
        if self.classes and not self.has_decision:
            regions = [exports.class_region_record(region) for region in self.classes.regions]
        return ({"classes": list(model.classes)} if model.reports_classes else {}) | {
            "decision": self.decision.value,
            "reason": self.reason,
            "why": to_builtins(self.why),
            "finds": self.finds,
            "looks": list(self.looks),
            "threshold": self.threshold,
            "regions": regions,
            "pieces": [piece.record() for piece in self.pieces],
            "dropped_regions": list(self.dropped),
            "accepted_regions": list(self.accepted),
            "tumour_includes_weak": self.tumour_includes_weak,
            "slide_probabilities": self.slide_probabilities,
            "left_out_mm2": self.left_out_mm2,
            "unseen": self.unseen,
            "rule": to_builtins(self.rule),
            "remainder": to_builtins(self.remainder),
            "passes": [to_builtins(one.record) for one in self.passes],
            "close_ups": [one.box for one in self.details],
        }

    def geojson(self) -> dict[str, Any]:
        """The content of `regions.geojson`, for QuPath."""
        return annotations_geojson(self._exported(), self.provenance.slide)

    def overlay(self, with_close_ups: bool = True) -> Image.Image:
        close_ups = self.close_ups() if with_close_ups else ()
        words = [*self.sentences(), *self.notes]
        rows = len(self.classes.names) if self.classes else 0
        page = Page(
            self.thumbnail, self.provenance.slide, words, bool(close_ups), _MIN_PICTURE_PX, rows
        )
        return draw_overlay(
            page, self.map, self.regions, self.annotations(), close_ups, self.threshold, self.finds,
            self.classes,
        )  # fmt: skip

    def files(self) -> Iterator[tuple[str, Content]]:
        annotations = self._exported()  # found here, so that two threads do not both do so
        if self.classes:
            by_class = exports.class_annotations(self.classes)
            yield from annotation_files("classes", by_class, self.provenance.slide)
        with ThreadPoolExecutor(1) as aside:
            overlay = aside.submit(lambda: png(self.overlay()))
            yield "mask.png", exports.mask_png(self.map, self.thumbnail.size)
            yield "tiles.csv", exports.tiles_csv(self.map, self.classes)
            yield "pieces.csv", exports.pieces_csv(self.pieces)
            yield from annotation_files("regions", annotations, self.provenance.slide)
            yield from self.case_files().items()
            if self.dissect:
                yield from self._guide_files().items()
            yield OVERLAY_FILE, overlay.result()

    def case_files(self) -> dict[str, Content]:
        """With the record, these are all that `load` reads. The other files follow from them."""
        return {**storage.packed(self.map, self.passes, self.thumbnail, self.details)}

    def written_to(self, folder: Path, progress: Progress = silent) -> "SlideResult":
        if self._is_overruled:
            raise InputError(
                "a result's folder cannot hold a review that overrules the model: save the result "
                "with reviewed=False, or export the case"
            )
        return super().written_to(folder, progress)

    @classmethod
    def load(cls, folder: Location) -> "SlideResult":
        """The result that `save` or `lobule map` wrote into this folder, in any release."""
        stored = storage.LAYOUT.read(Path(folder))
        probabilities, passes, thumbnail, details = storage.unpacked(Path(folder), stored)
        return cls(
            probabilities,
            stored.threshold,
            stored.provenance,
            thumbnail,
            refusal=stored.why if np.isnan(probabilities.values).all() else None,
            dropped=stored.dropped_regions,
            passes=passes,
            rule=stored.rule,
            remainder=stored.remainder,
            details=details,
            dissect=storage.GUIDE_FILE in stored.files,
            accepted=stored.accepted_regions,
            tumour_includes_weak=stored.tumour_includes_weak,
            slide_probabilities=stored.slide_probabilities,
        )

    def _exported(self) -> tuple[Annotation, ...]:
        """The regions of `regions.geojson`: with no tumour decision, those of the classes."""
        if self.classes and not self.has_decision:
            return exports.class_annotations(self.classes)
        return self.annotations()

    def _class_figures(self) -> dict[str, Any]:
        if not self.provenance.model.reports_classes:
            return {}
        columns = class_columns(self.provenance.model.classes)
        if not (self.classes and (chances := self.class_probabilities)):
            return dict.fromkeys(columns)
        values = (self.predicted, *chances.values(), *self.classes.areas_mm2.values())
        return dict(zip(columns, values, strict=True))

    def _is_tumour(self, region: Region) -> bool:
        return region.is_suspicious or region.id in self.accepted

    @property
    def _added_on_review(self) -> tuple[Region | Drawn, ...]:
        return (*(one for one in self.regions if one.id in self.accepted), *self.drawn)

    @property
    def _is_overruled(self) -> bool:
        """Whether regions were drawn, or accepted where the model finds none suspicious."""
        is_flagged = self._models_answer[0] is Answer.SUSPICIOUS
        return bool(self.drawn if is_flagged else self._added_on_review)

    @property
    def _measured(self) -> tuple[Region | Drawn, ...]:
        is_on_review_alone = self._models_answer[0] is not self.decision
        if self.tumour_includes_weak and not is_on_review_alone:
            return (*self.regions, *self.drawn)
        return self.tumour

    @cached_property
    def _tumour_outlines(self) -> list[shapely.Polygon]:
        """Regions that overlap count once."""
        outlines = [one.body if isinstance(one, Drawn) else one.outline for one in self._measured]
        return [*shapely.get_parts(shapely.union_all(outlines))] if self.drawn else outlines

    @cached_property
    def _models_answer(self) -> tuple[Answer, Reason]:
        if self.refusal is not None:
            return Answer.CANNOT_ASSESS, self.refusal
        if not self.has_decision:
            template = "this model tells apart only {classes}, and does not look for tumour"
            return Answer.NO_DECISION, because("no_decision", template, classes=self.finds)
        decision, why = decide(self.map, self.regions, self.threshold, self.rule, self.remainder)
        if self.dropped:
            template = "{why}, after {rejected} rejected on review"
            why = because("reviewed", template, why=why, rejected=len(self.dropped))
        return decision, why

    @cached_property
    def _answer(self) -> tuple[Answer, Reason]:
        decision, why = self._models_answer
        if not self._is_overruled:
            return decision, why
        count = len(self.drawn or self._added_on_review)
        regions = "{count} regions" if count > 1 else "{count} region"
        if decision is Answer.SUSPICIOUS:
            template = "{why}, and " + regions + " drawn on review"
            return decision, because("also_drawn", template, why=why, count=count)
        how = "drawn" if self.drawn else "accepted"
        template = f"{regions} {how} on review, which the model alone would not flag"
        return Answer.SUSPICIOUS, because(how, template, count=count)

    def _guide_files(self) -> dict[str, bytes]:
        from lobule.tumour.outputs.dissection_guide import Guide

        if self.decision is Answer.CANNOT_ASSESS:
            finding = f"Cannot assess, so nothing is outlined: {self.reason}."
        elif self.decision is not Answer.SUSPICIOUS:
            finding = "No region is suspicious, so nothing is outlined."
        else:
            finding = (
                f"{self.tumour_share:.0%} of the examined tissue is flagged "
                f"({self.tumour_area_mm2:.1f} of {self.tissue_area_mm2:.1f} mm²)."
            )
        return Guide(
            self.provenance.slide,
            self.thumbnail,
            self.dissection(),
            self.finds,
            finding,
            has_tumour=bool(self.tumour),
            unseen=self.unseen,
        ).files()
