"""How well the mapped regions cover the tumour that was annotated."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from lobule.core.errors import InputError, describe
from lobule.datasets.annotations import IGNORED, REGION, read_class_areas
from lobule.datasets.labels import means_other, means_tumour
from lobule.datasets.manifest import forward
from lobule.datasets.sidecars import OUTLINE_FILES
from lobule.evaluation.bootstrap import groups_in, numbered, resampled_sums
from lobule.evaluation.estimate import Estimate
from lobule.evaluation.paired import difference
from lobule.evaluation.scores import by_student, covering
from lobule.slides.qupath_frame import QuPathFrame
from lobule.tumour.result import SlideResult
from lobule.validation.run import Run
from lobule.validation.truth import Cells


@dataclass(frozen=True)
class Drawn:
    """A slide's annotation file, and which of its classes are tumour."""

    file: Path
    tumour: tuple[str, ...]
    unclear: tuple[str, ...]
    """The classes that may or may not be tumour."""


@dataclass(frozen=True)
class Overlap:
    file: str
    outlined_mm2: float
    flagged_mm2: float
    both_mm2: float

    @property
    def dice(self) -> float | None:
        total = self.outlined_mm2 + self.flagged_mm2
        return 2 * self.both_mm2 / total if total else None


@dataclass(frozen=True, eq=False)
class Dice:
    slides: dict[int, Overlap]
    """By the slide's place in the evaluation."""
    pooled: Estimate
    """Of all those slides' areas together."""
    draws: np.ndarray
    patients: int

    @classmethod
    def of(cls, slides: dict[int, Overlap], patients: np.ndarray) -> "Dice | None":
        areas = [(2 * one.both_mm2, one.outlined_mm2 + one.flagged_mm2) for one in slides.values()]
        if not any(total for _, total in areas):
            return None
        group, parts = numbered(patients[list(slides)], len(slides)), np.array(areas).T
        with np.errstate(invalid="ignore"):
            draws = np.divide(*resampled_sums(parts, group))
        dice, count = float(np.divide(*parts.sum(axis=1))), groups_in(group)
        pooled = covering(Estimate(dice, n=len(slides)), draws, by_student(dice, draws, count))
        return cls(slides, pooled, draws, count)

    def less(self, baseline: "Dice", patients: np.ndarray) -> Estimate | None:
        """The paired difference, on the slides that both have."""
        both = sorted(self.slides.keys() & baseline.slides.keys())
        new, old = (
            Dice.of({at: one.slides[at] for at in both}, patients) for one in (self, baseline)
        )
        if not (new and old):
            return None
        return difference((new.pooled, old.pooled), np.array([new.draws, old.draws]), new.patients)


def find_outlines(run: Run, named: Cells | None, folder: Path | None) -> list[Path | None]:
    """The file that a row names, or else one beside the slide that has its name."""
    found: list[Path | None] = []
    for path, name in zip(run.paths, named or [None] * len(run), strict=True):
        if name:  # it counts from the manifest, which most often lies above the slides
            places = [home / forward(name) for home in filter(None, (folder, *Path(path).parents))]
            found.append(next(filter(Path.is_file, places), Path(name)))
        else:
            beside = OUTLINE_FILES.beside(Path(), path)
            found.append(Path(beside) if beside else None)
    return found


def read_drawn(path: Path, positive: Collection[str]) -> Drawn:
    classes = [name for name in read_class_areas(path) if not name.endswith("*")]
    tumour = tuple(name for name in classes if name in positive or means_tumour(name))
    unclear = tuple(name for name in classes if name not in tumour and not means_other(name))
    return Drawn(path, tumour, unclear)


def overlaps(run: Run, drawn: dict[int, Drawn]) -> tuple[dict[int, Overlap], list[str]]:
    """The overlap of outlines and regions on each assessed slide, by row; and notes on failures."""
    found, notes = {}, []
    for row, outlined in drawn.items():
        if (folder := run.folders[row]) and not math.isnan(run.scores[row]):
            try:
                found[row] = _overlap(run.files[row], SlideResult.load(folder), outlined)
            except InputError as error:
                notes.append(f"No Dice for {run.files[row]}: {describe(error)}.")
    return found, notes


def _overlap(file: str, result: SlideResult, drawn: Drawn) -> Overlap:
    """Within a file's largest scene, which is the one that annotations are taken to be of."""
    slide = result.provenance.slide
    frame, areas = QuPathFrame.of(slide), read_class_areas(drawn.file, slide)
    tumour, unclear, ignored = (
        shapely.union_all([areas.get(name) for name in names])
        for names in (drawn.tumour, drawn.unclear, [IGNORED])
    )
    judged = frame.from_qupath(shapely.box(0, 0, *frame.size))
    if drawn.tumour and not judged.intersects(tumour):
        raise InputError("its outlines all lie outside it, so they are another slide's")
    judged = (judged & areas.get(REGION, judged)) - ignored - (unclear - tumour)
    outlined, flagged = tumour & judged, result.region_of_interest().tumour & judged
    mm2 = slide.mpp_x * slide.mpp_y / 1e6
    return Overlap(file, *(round(a.area * mm2, 6) for a in (outlined, flagged, outlined & flagged)))
