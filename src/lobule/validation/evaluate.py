"""Scoring the decisions of a run of `lobule map`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from lobule.core.errors import InputError
from lobule.core.notice import RESEARCH_USE
from lobule.core.outputs import Output
from lobule.core.progress import Progress, silent
from lobule.evaluation.class_scores import ClassScores
from lobule.evaluation.paired import distinct_names
from lobule.validation.classes import scores_by_class, unknown_labels
from lobule.validation.cohort import KnownSlides, known_slides, same_slides
from lobule.validation.decisions import Baseline, Decisions
from lobule.validation.outlines import Dice, overlaps
from lobule.validation.run import Run, read_run
from lobule.validation.subgroups import subgroups_of

FORMAT_VERSION = 1
PAGE_FILE = "evaluation.html"
_FILES = ("errors.csv", "not-assessed.csv", "scores.json", PAGE_FILE)


@dataclass(frozen=True, eq=False, repr=False)
class ResultsEvaluation:
    known: KnownSlides
    slides: Decisions
    """Its `scores` are of the slides that were assessed, and `unassessed` counts the rest."""
    patients: Decisions
    by: dict[str, dict[str, Decisions]]
    """The slides by column, and by its value."""
    dice: Dice | None
    baseline: Baseline | None
    notes: tuple[str, ...]
    inputs: tuple[Path, ...]

    def __repr__(self) -> str:
        return f"<ResultsEvaluation {self.summary}>"

    @property
    def summary(self) -> str:
        slides = self.slides
        return (
            f"{len(slides):,} slides ({slides.truth.sum():,} positive) of {len(self.patients):,} "
            f"patients: {(slides.wrong & slides.truth).sum():,} missed, "
            f"{(slides.wrong & ~slides.truth).sum():,} false alarms, "
            f"{sum(slides.unassessed):,} not assessed"
        )

    @property
    def levels(self) -> dict[str, Decisions]:
        """The decisions by slide and, where some patient has several, by patient."""
        several = {} if self.patients is self.slides else {"patient": self.patients}
        return {"slide": self.slides} | several

    @cached_property
    def class_scores(self) -> ClassScores | None:
        """The scores of every class, where the run has classes and the labels are among them."""
        known = self.known
        if not known.label or unknown_labels(known.run, known.details[known.label]):
            return None
        return scores_by_class(known.run, known.details[known.label], self.slides.patients)

    def as_dict(self) -> dict[str, Any]:
        made, dice, other = self.known.run.provenance, self.dice, self.baseline
        return {
            "format_version": FORMAT_VERSION,
            "notice": RESEARCH_USE,
            "model": made and {"name": made.model.name, "sha256": made.model.sha256},
            **{
                name: one.as_dict() | {"operating_points": msgspec.to_builtins(one.points)}
                for name, one in (("slides", self.slides), ("patients", self.patients))
            },
            "by_class": msgspec.to_builtins(self.class_scores),
            "unlabelled": self.known.unlabelled,
            "by": {
                column: {value: part.as_dict() for value, part in parts.items()}
                for column, parts in self.by.items()
            },
            "dice": dice
            and asdict(dice.pooled)
            | {"slides": [asdict(one) | {"dice": one.dice} for one in dice.slides.values()]},
            "comparison": other
            and {f"{name}s": one.as_dict() for name, one in other.comparisons.items()}
            | {"dice": other.dice and asdict(other.dice)},
            "notes": self.notes,
        }

    def _repr_html_(self) -> str:
        from lobule.validation.page import notebook_view

        return notebook_view(self.summary, self.levels, self.baseline, self.notes)

    def to_html(self) -> str:
        """The evaluation as one page, which loads nothing from elsewhere."""
        from lobule.validation.page import page_text

        return page_text(
            self.known, self.summary, self.levels, self.by, self.dice, self.baseline, self.notes
        )

    def save(self, folder: Path | str) -> None:
        """Write `errors.csv`, `not-assessed.csv`, `scores.json` and `evaluation.html`."""
        contents: tuple[str | bytes, ...] = (
            self.known.run.as_csv(self.slides.wrong),
            self.known.run.as_csv(~self.slides.assessed),
            msgspec.json.format(msgspec.json.encode(self.as_dict())),
            self.to_html(),
        )
        for output, content in zip(outputs_in(Path(folder), self.inputs), contents, strict=True):
            output.write(content)


def outputs_in(folder: Path, inputs: Sequence[Path | None]) -> list[Output]:
    return [Output(folder / name, "file of an evaluation", inputs) for name in _FILES]


def evaluate_results(
    results: Path | str,
    *,
    label: str | None = None,
    positive: str | Sequence[str] | None = None,
    group: str | None = None,
    truth: Path | str | None = None,
    by: str | Sequence[str] = (),
    against: Path | str | None = None,
    progress: Progress = silent,
) -> ResultsEvaluation:
    """Score the decisions in a folder that `map_slides` wrote, or in its summary.

    `label` and `group` name the columns of the truth and of the patients, which came from the
    manifest or are in the table `truth`. `positive` lists the labels that should be suspicious.
    `by` names columns to part the scores by. `against` is another run of the same slides.
    """
    run, table = read_run(results), Path(truth) if truth else None
    other = read_run(against) if against else None
    for one in (run, other):
        if one is not None and not one.has_decision:
            raise InputError(f"{one.summary} holds classes, and no tumour decision to score")
    known = known_slides(run, label, positive, group, table, progress)
    slides, notes = known.decisions, list(known.notes)
    found, remarks = overlaps(known.run, known.drawn)
    dice = Dice.of(found, slides.patients)
    parts = subgroups_of(known, [by] if isinstance(by, str) else by)
    subgroups = {c: {v: slides.take(rows) for v, rows in each.items()} for c, each in parts.items()}
    baseline = _baseline(known, dice, other, remarks) if other else None
    inputs = tuple(filter(None, (run.summary, table, other.summary if other else None)))
    return ResultsEvaluation(
        known, slides, slides.by_patient(), subgroups, dice, baseline, (*notes, *remarks), inputs
    )


def _baseline(known: KnownSlides, dice: Dice | None, other: Run, notes: list[str]) -> Baseline:
    rows, same = same_slides(known.run, other)
    names, slides = distinct_names(known.run.name, other.name), known.decisions
    ours = slides if len(rows) == len(slides) else slides.take(rows)
    theirs = Decisions.of(same, ours.truth, ours.patients)
    comparisons = {"slide": ours.against(theirs, names)}
    if (patients := ours.by_patient()) is not ours:
        comparisons["patient"] = patients.against(theirs.by_patient(), names)
    if (both := int((ours.assessed & theirs.assessed).sum())) < len(slides):
        notes.append(
            f"Compared on the {both:,} slides that both runs assessed: {names[1]} lacks "
            f"{len(slides) - len(rows):,} and could not assess {sum(theirs.unassessed):,}."
        )
    drawn = {at: known.drawn[row] for at, row in enumerate(rows) if row in known.drawn}
    found = {int(rows[at]): one for at, one in overlaps(same, drawn)[0].items()}
    their_dice = Dice.of(found, slides.patients)
    gain = dice.less(their_dice, slides.patients) if dice and their_dice else None
    return Baseline(names[1], theirs, {k: one for k, one in comparisons.items() if one}, gain)
