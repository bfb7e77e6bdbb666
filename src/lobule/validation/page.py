"""`evaluation.html`: the scores, the curves and the errors as pictures."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from lobule.core import notebook
from lobule.core.charts import INK, MUTED, SERIES, literal, new_chart
from lobule.core.rounding import two_places
from lobule.evaluation.figures import roc_figure
from lobule.evaluation.page import picture_address, render
from lobule.tumour.regions import SUSPICIOUS_FROM
from lobule.validation import tables
from lobule.validation.cohort import KnownSlides
from lobule.validation.decisions import Baseline, Decisions
from lobule.validation.outlines import Dice

MAX_PICTURES = 24
"""Of each kind of error."""
MAX_ROWS = 100
_PICTURE_PX = 640
_MAX_DOTS = 300


@dataclass(frozen=True)
class Error:
    file: str
    caption: str
    picture: str | None


def page_text(
    known: KnownSlides,
    summary: str,
    levels: Mapping[str, Decisions],
    by: Mapping[str, Mapping[str, Decisions]],
    dice: Dice | None,
    baseline: Baseline | None,
    notes: Sequence[str],
) -> str:
    slides, run = known.decisions, known.run
    reasons, apart = run.column("reason"), np.flatnonzero(~slides.assessed)
    sides = Counter(slides.truth[slides.wrong].tolist())
    return render(
        __package__,
        "page.html.jinja",
        title=f"Evaluation of {run.name}",
        summary=summary,
        notes=notes,
        slides=slides,
        levels=levels,
        by=by,
        dice=dice,
        baseline=baseline,
        made=run.provenance,
        tables=tables,
        roc=_roc(levels, baseline),
        spread=lambda column, parts: _spread(f"Scores by {column}", parts),
        overall=_spread(
            "Scores",
            {"positive": slides.take(slides.truth), "negative": slides.take(~slides.truth)},
        ),
        errors={
            title: (sides[side], _errors(known, side))
            for title, side in (("Missed", True), ("False alarms", False))
        },
        unassessed=[
            [run.files[row], "positive" if slides.truth[row] else "negative", reasons[row] or ""]
            for row in apart[np.argsort(~slides.truth[apart], kind="stable")][:MAX_ROWS]
        ],
        overlaps=[
            [one.file, "–" if one.dice is None else f"{one.dice:.3f}"]
            + [f"{area:.2f}" for area in (one.outlined_mm2, one.flagged_mm2, one.both_mm2)]
            for one in sorted(
                dice.slides.values() if dice else (), key=lambda o: 2 if o.dice is None else o.dice
            )[:MAX_ROWS]
        ],
    )


def notebook_view(
    summary: str, levels: Mapping[str, Decisions], baseline: Baseline | None, notes: Sequence[str]
) -> str:
    paired = baseline.comparisons.items() if baseline else ()
    return notebook.view(
        summary,
        notebook.table(*tables.score_table(levels)),
        *(notebook.table((f"by {level}", *one.header[1:]), one.rows()) for level, one in paired),
        notebook.figures({"ROC curve": _roc(levels, baseline)} if levels["slide"].scores else {}),
        notes=notes,
    )


def _roc(levels: Mapping[str, Decisions], baseline: Baseline | None) -> Figure:
    curves = {f"By {name}": one for name, one in levels.items()}
    if baseline:
        curves[f"{baseline.name}, by slide"] = baseline.decisions
    curves = {n: one.take(one.assessed) for n, one in curves.items() if one.assessed.any()}
    figure = roc_figure({name: (one.truth, one.score) for name, one in curves.items()})
    drawn = (one for one in curves.values() if one.truth.any() and not one.truth.all())
    for one, colour in zip(drawn, SERIES, strict=False):
        point = one.called[~one.truth].mean(), one.called[one.truth].mean()
        figure.axes[0].plot(*point, "o", color=colour, markeredgecolor="white", markersize=8)
    return figure


def _spread(title: str, parts: Mapping[str, Decisions]) -> Figure:
    """A dot for each slide's score, in a row for each part."""
    figure, axes = new_chart(title, "Score", "", (4.8, 1.7 + 0.36 * len(parts)))
    random = np.random.default_rng(0)
    for side, name in ((True, "positive"), (False, "negative")):
        colour, lift = SERIES[side], -0.2 if side else 0.2
        each = [
            random.permutation(part.score[part.assessed & (part.truth == side)])[:_MAX_DOTS]
            for part in parts.values()
        ]
        places = np.repeat(np.arange(len(each)), [len(scores) for scores in each])
        heights = places + lift + random.uniform(-0.13, 0.13, len(places))
        axes.plot(
            np.concatenate(each), heights, "o", ms=3.5, mew=0, alpha=0.6, c=colour, label=name
        )
    axes.axvline(SUSPICIOUS_FROM, color=MUTED, linestyle=":", linewidth=1)
    axes.set_yticks(range(len(parts)), [literal(name[:24]) for name in parts], color=INK)
    axes.set(xlim=(-0.02, 1.02), ylim=(len(parts) - 0.5, -0.5))
    axes.grid(axis="y", visible=False)
    figure.legend(loc="outside lower right", ncols=2, fontsize=8, frameon=False, markerscale=1.6)
    return figure


def _errors(known: KnownSlides, side: bool) -> list[Error]:
    """The surest first."""
    slides = known.decisions
    wrong = np.flatnonzero(slides.wrong & (slides.truth == side))
    found = []
    for row in wrong[np.argsort(slides.score[wrong] * (1 if side else -1))][:MAX_PICTURES]:
        cells = ((name, known.details[name][row]) for name in (known.label, known.patient) if name)
        facts = [f"{name} {cell}" for name, cell in cells if cell]
        caption = ", ".join([f"score {two_places(slides.score[row])}", *facts])
        found.append(Error(known.run.files[row], caption, _picture(known.run.folders[row])))
    return found


def _picture(folder: Path | None) -> str | None:
    if folder is None:
        return None
    with suppress(OSError), Image.open(folder / "overlay.png", formats=["PNG"]) as overlay:
        small = overlay.convert("RGB")
        small.thumbnail((_PICTURE_PX, _PICTURE_PX), Image.Resampling.BILINEAR)
        return picture_address(small)
    return None
