"""The result of mapping one slide."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from lobule.core import notebook
from lobule.core.answers import Answer
from lobule.core.errors import InputError
from lobule.core.notice import RESEARCH_USE
from lobule.core.reasons import Reason, because
from lobule.inference.rule import Rule
from lobule.tissue.status import LEFT_OUT, Status
from lobule.tumour import exports, storage
from lobule.tumour.close_ups import CloseUp
from lobule.tumour.decision import UNSEEN, Remainder, decide, slide_score, unseen_parts
from lobule.tumour.dissection import NARROWEST_MM, DissectionArea, dissection_areas
from lobule.tumour.drawn import Drawn
from lobule.tumour.mask_picture import mask_png
from lobule.tumour.options import check_threshold
from lobule.tumour.overlay import Caption, draw_overlay
from lobule.tumour.passes import Look, Pass
from lobule.tumour.piece_findings import PieceFinding, piece_findings
from lobule.tumour.probability_map import ProbabilityMap
from lobule.tumour.provenance import Provenance
from lobule.tumour.regions import Region, find_regions, largest_extent_mm
from lobule.tumour.result_files import GUIDE_FILE, MAP
from lobule.tumour.result_folder import write_result

MEASUREMENTS = ("mean_probability", "tissue_area_mm2", "tumour_area_mm2", "largest_extent_mm")


@dataclass(frozen=True, eq=False, repr=False)
class SlideResult:
    """Regions, measurements and the decision all follow from the map and the threshold."""

    map: ProbabilityMap
    threshold: float
    provenance: Provenance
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
    details: tuple[CloseUp, ...] = ()
    dissect: bool = False
    """Whether `save` also writes the guide for macrodissection."""

    def __post_init__(self) -> None:
        check_threshold(self.threshold)
        if (self.refusal is None) != self.map.examined.any():
            raise InputError("a result has examined tissue, or else the reason for having none")

    def __repr__(self) -> str:
        return f"<SlideResult {self.provenance.slide.file}: {self.decision}, {self.reason}>"

    def _repr_html_(self) -> str:
        measures = ("score", *MEASUREMENTS)
        return notebook.view(
            f"{self.provenance.slide.file}: {self.decision.value.replace('_', ' ')}",
            notebook.table(measures, [[getattr(self, name) for name in measures]]),
            notebook.picture(exports.png(self.overlay()), "The overlay", height_px=900),
            notes=filter(None, (self.reason, self.unseen)),
        )

    @cached_property
    def regions(self) -> tuple[Region, ...]:
        found = find_regions(self.map, self.threshold, self.rule)
        return tuple(region for region in found if region.id not in self.dropped)

    @cached_property
    def pieces(self) -> tuple[PieceFinding, ...]:
        """Each separate piece of tissue, such as a serial section or a core, with its answer."""
        return piece_findings(self.map, self.regions, self.drawn, self.remainder)

    @property
    def drawn(self) -> tuple[Drawn, ...]:
        """The regions that a reviewer added. Only a case's slide can have any."""
        return ()

    @property
    def decision(self) -> Answer:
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
        """From 0 to 1, for ranking. A slide is suspicious from 0.5."""
        if self.decision is Answer.CANNOT_ASSESS:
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
        return self.map.mean()

    @property
    def tissue_area_mm2(self) -> float:
        """The tissue that was examined."""
        return self.map.area_mm2(Status.TISSUE)

    @property
    def tumour_area_mm2(self) -> float | None:
        if self.decision is Answer.CANNOT_ASSESS:
            return None
        return round(sum((region.area_mm2 for region in self.regions), 0.0), 6)

    @property
    def tumour_share(self) -> float | None:
        """Of the examined tissue, by area."""
        area = self.tumour_area_mm2
        if area is None or not self.tissue_area_mm2:
            return None
        return round(min(area / self.tissue_area_mm2, 1), 6)

    @property
    def largest_extent_mm(self) -> float | None:
        if self.decision is Answer.CANNOT_ASSESS:
            return None
        return largest_extent_mm([region.outline for region in self.regions], self.map)

    @property
    def left_out_mm2(self) -> dict[str, float]:
        return {status.name.lower(): self.map.area_mm2(status) for status in LEFT_OUT}

    def at_threshold(self, threshold: float) -> "SlideResult":
        """Another threshold makes other regions, so none of them is dropped."""
        if threshold == self.threshold:
            return self
        return replace(self, threshold=threshold, dropped=())

    def keeping(self, region_ids: Iterable[int]) -> "SlideResult":
        """Only these of the regions at this threshold count. They keep their ids."""
        known, kept = {*self.dropped, *(region.id for region in self.regions)}, set(region_ids)
        if unknown := kept - known:
            raise InputError(f"this result has no region {min(unknown)}")
        return replace(self, dropped=tuple(sorted(known - kept)))

    def showing(self, close_ups: tuple[CloseUp, ...]) -> "SlideResult":
        """The same result with other close-ups."""
        shown = replace(self, details=close_ups)
        shown.__dict__["regions"] = self.regions
        return shown

    def close_ups(self) -> tuple[CloseUp, ...]:
        """Pictures of the strongest regions, each with its `image` and `region`."""
        placed = tuple(one.among(self.regions) for one in self.details)
        return tuple(one for one in placed if one.region or not (self.regions or self.dropped))

    def dissection(self, narrowest_mm: float = NARROWEST_MM) -> tuple[DissectionArea, ...]:
        """The suspicious regions, smoothed for a blade, each with its `tumour_share`."""
        return dissection_areas(self.map, (*self.regions, *self.drawn), narrowest_mm)

    def with_guide(self) -> "SlideResult":
        """The same result, whose folder also gets `dissection.pdf` and `dissection.geojson`."""
        return replace(self, dissect=True)

    def record(self) -> dict[str, Any]:
        """The content of `result.json`."""
        return {
            "format_version": storage.FORMAT.version,
            "file": self.provenance.slide.file,
            "synthetic": self.synthetic,
            "decision": self.decision.value,
            "reason": self.reason,
            "why": storage.as_plain(self.why),
            "score": self.score,
            "finds": self.finds,
            "looks": list(self.looks),
            **{name: getattr(self, name) for name in MEASUREMENTS},
            "tumour_share": self.tumour_share,
            "threshold": self.threshold,
            "regions": [exports.region_record(region) for region in self.regions],
            "pieces": [piece.record() for piece in self.pieces],
            "dropped_regions": list(self.dropped),
            "left_out_mm2": self.left_out_mm2,
            "unseen_mm2": self.unseen_mm2,
            "unseen": self.unseen,
            "notes": [str(note) for note in self.provenance.slide.notes],
            "rule": storage.as_plain(self.rule),
            "remainder": storage.as_plain(self.remainder),
            "passes": [storage.as_plain(one.record) for one in self.passes],
            "close_ups": [one.box for one in self.details],
            "provenance": storage.as_plain(self.provenance),
            "notice": RESEARCH_USE,
        }

    def geojson(self) -> dict[str, Any]:
        return exports.qupath_geojson((*self.regions, *self.drawn), self.provenance.slide)

    def overlay(self, with_close_ups: bool = True) -> Image.Image:
        caption = Caption(
            self.provenance.slide.file, self.decision, self.reason, self.synthetic, self.finds,
            self.score, self.looks, self.unseen, tuple(map(str, self.provenance.slide.notes)),
        )  # fmt: skip
        close_ups = self.close_ups() if with_close_ups else ()
        return draw_overlay(
            self.thumbnail, self.map, self.regions, self.threshold, caption, close_ups, self.drawn
        )

    def save(self, folder: Path | str) -> Path:
        """Nothing in `folder` changes until every new file has been written.

        Only an earlier result's unchanged files are replaced.
        """
        record = self.record()
        with ThreadPoolExecutor(1) as aside:
            overlay = aside.submit(lambda: exports.png(self.overlay()))
            files = {
                "mask.png": mask_png(self.map, self.thumbnail.size),
                "tiles.csv": exports.tiles_csv(self.map),
                "pieces.csv": exports.pieces_csv(self.pieces),
                "regions.geojson": storage.encode(self.geojson()),
                **storage.packed(self.map, self.passes, self.thumbnail, self.details),
            }
            for name, shapes in exports.geojson_by_scene(
                self.regions, self.provenance.slide
            ).items():
                files[name] = storage.encode(shapes)
            if self.dissect:
                from lobule.tumour.dissection_guide import dissection_files

                files |= dissection_files(self)
            files["overlay.png"] = overlay.result()
        slide = Path(self.provenance.slide.path)
        write_result(Path(folder), MAP, storage.read_record, record, files, slide)
        return Path(folder)

    @classmethod
    def load(cls, folder: Path | str) -> "SlideResult":
        stored = storage.read_record(Path(folder))
        cells, passes, thumbnail, details = storage.unpacked(Path(folder), stored)
        return cls(
            cells, stored.threshold, stored.provenance, thumbnail,
            stored.why if np.isnan(cells.values).all() else None,
            stored.dropped_regions, passes, stored.rule, stored.remainder, details,
            dissect=GUIDE_FILE in stored.files,
        )  # fmt: skip

    @cached_property
    def _answer(self) -> tuple[Answer, Reason]:
        if self.refusal is not None:
            return Answer.CANNOT_ASSESS, self.refusal
        decision, why = decide(self.map, self.regions, self.threshold, self.rule, self.remainder)
        if self.dropped:
            template = "{why}, after {rejected} rejected on review"
            why = because("reviewed", template, why=why, rejected=len(self.dropped))
        return decision, why
