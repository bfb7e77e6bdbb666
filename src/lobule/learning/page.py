"""`learning.html`: what a learned model achieves, where it errs, and what it looks at."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from lobule.core.charts import MUTED, SERIES, new_chart
from lobule.core.errors import InputError
from lobule.core.rounding import two_places
from lobule.evaluation.figures import confusion_figure, reliability_figure, roc_figure
from lobule.evaluation.page import picture_address, render
from lobule.learning.evidence import NAMES, Evidence
from lobule.learning.examples import Example
from lobule.slides.opening import open_slide

MAX_ERRORS = 24
TELLING_TILES = 6
_TILE_PX = 224


@dataclass(frozen=True)
class Tile:
    file: str
    caption: str
    picture: str | None


def page_text(
    evidence: Evidence, summary: str, verdict: str, warnings: Sequence[str], notes: Sequence[str]
) -> str:
    card, is_wrong = evidence.card, evidence.assessed & (evidence.called != evidence.labels)
    return render(
        __package__,
        "page.html.jinja",
        title=f"What {card.name} learned",
        card=card,
        summary=summary,
        verdict=verdict,
        warnings=warnings,
        notes=notes,
        evidence=evidence,
        by_class=class_table(evidence),
        plots=_plots(evidence),
        curve=_curve(evidence),
        error_count=int(is_wrong.sum()),
        errors=_errors(evidence, np.flatnonzero(is_wrong)),
        telling={name: _telling(evidence, at) for at, name in enumerate(card.classes)},
    )


def class_table(evidence: Evidence) -> tuple[list[str], list[list[str]]]:
    """The header and rows of the figures by class."""
    flagged = evidence.flagged
    models = len(flagged[evidence.card.classes[0]])
    header = ["class", "slides", "named rightly", "AUC"]
    header += ["flagged", "flagged by the shipped model"][:models]
    rows = [
        [name, f"{one.n:,}", one.sensitivity.text(0, percent=True), one.auc.text()]
        + [share.text(0, percent=True) for share in flagged[name]]
        for name, one in evidence.class_scores.classes.items()
    ]
    return header, rows


def _plots(evidence: Evidence) -> dict[str, Figure]:
    rows, classes = evidence.assessed, evidence.card.classes
    probabilities, labels = evidence.held_out.probabilities[rows], evidence.labels[rows]
    curves = {name: (labels == at, probabilities[:, at]) for at, name in enumerate(classes)}
    calibrated = curves
    if evidence.decisions is not None:
        models = zip(NAMES, (evidence.decisions, evidence.shipped), strict=True)
        assessed = {name: one.take(one.assessed) for name, one in models if one is not None}
        curves = {name: (one.truth, one.score) for name, one in assessed.items()}
        calibrated = {"probability of tumour": curves[NAMES[0]]}
    matrix = {"Classes": evidence.class_scores.confusion}
    return {
        "ROC curves": roc_figure(curves),
        "Calibration": reliability_figure(calibrated),
        "The classes that were predicted, by the true class": confusion_figure(matrix, classes),
    }


def _curve(evidence: Evidence) -> Figure:
    figure, axes = new_chart("Learning curve", "Patients learned from", "AUC", (4.8, 3.2))
    patients = [point.patients for point in evidence.curve]
    value, low, high = np.array([point.auc.numbers for point in evidence.curve]).T
    axes.fill_between(patients, low, high, color=SERIES[0], alpha=0.15, linewidth=0)
    axes.plot(patients, value, "o-", label=NAMES[0])
    if evidence.comparison and (shipped := evidence.comparison.baseline.auc.value):
        axes.axhline(shipped, color=MUTED, linestyle="--", linewidth=1, label=NAMES[1])
    axes.set_xticks(patients)
    axes.legend(loc="lower right", fontsize=8, edgecolor="none")
    return figure


def _errors(evidence: Evidence, wrong: np.ndarray) -> list[Tile]:
    """Wrong tumour decisions come first, and then the surest."""
    classes, called = evidence.card.classes, evidence.called
    sureness = evidence.held_out.probabilities[wrong, called[wrong]]
    is_grave = evidence.decisions.wrong[wrong] if evidence.decisions is not None else 0
    tiles = []
    for place in np.argsort(-(sureness + is_grave), kind="stable")[:MAX_ERRORS]:
        one, named = evidence.examples[wrong[place]], called[wrong[place]]
        caption = f"{classes[one.label]}, called {classes[named]} ({two_places(sureness[place])})"
        tiles.append(_tile(one, evidence.held_out.telling[wrong[place], named], caption))
    return tiles


def _telling(evidence: Evidence, label: int) -> list[Tile]:
    """One tile from each of the patients whose slides were most surely, and rightly, so called."""
    chance = evidence.held_out.probabilities[:, label]
    right = np.flatnonzero(
        evidence.assessed & (evidence.labels == label) & (evidence.called == label)
    )
    by_patient = {evidence.patients[at]: at for at in right[np.argsort(chance[right])]}
    surest = sorted(by_patient.values(), key=lambda at: -chance[at])[:TELLING_TILES]
    return [
        _tile(evidence.examples[at], evidence.held_out.telling[at, label], two_places(chance[at]))
        for at in surest
    ]


def _tile(example: Example, index: int, caption: str) -> Tile:
    left, top, right, bottom = example.boxes[index].tolist()
    with suppress(InputError, OSError), open_slide(example.slide.path) as slide:
        pixels = slide.read((left, top, right - left, bottom - top), (_TILE_PX, _TILE_PX))
        return Tile(example.slide.file, caption, picture_address(Image.fromarray(pixels.rgb)))
    return Tile(example.slide.file, caption, None)
