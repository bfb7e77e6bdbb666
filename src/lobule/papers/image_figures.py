"""The figures of the image papers: learning curves, confusion matrices and ROC curves."""

import numpy as np
from matplotlib.figure import Figure

from lobule.core.charts import MUTED, SERIES, new_chart
from lobule.evaluation.counts import Counts
from lobule.evaluation.figures import confusion_figure, roc_figure
from lobule.papers.image_protocols import Study
from lobule.training.run import Epoch

_CLASSES = ("other", "tumour")
STUDY_FIGURES = (
    "patients-drawn",
    *(
        f"{protocol}-{plot}"
        for protocol in ("paper", "by-patient")
        for plot in ("accuracy", "loss", "roc", "confusion")
    ),
)


def study_figures(study: Study, final: str, published_pct: float) -> dict[str, Figure]:
    """The figures of the first draw of the paper's protocol, and of the split by patient."""
    draw, trained = study.draws[0], study.by_patient
    figures = {
        f"{protocol}-{measure}": _curves(history, measure, title)
        for protocol, title, history in (
            ("paper", "the paper's protocol", draw.history),
            ("by-patient", "split by patient", trained.history),
        )
        for measure in ("accuracy", "loss")
    }
    drawn = {name: (draw.is_tumour, values) for name, values in draw.probabilities.items()}
    drawn_counts = {name: Counts.of(truth, p >= 0.5).matrix for name, (truth, p) in drawn.items()}
    held_out = {final: (trained.held_out.is_tumour, trained.held_out.probabilities)}
    held_counts = {name: scores.counts.matrix for name, scores in trained.scores.items()}
    return figures | {
        "patients-drawn": _by_patients_drawn(study, final, published_pct),
        "paper-roc": roc_figure(drawn, title="ROC, the paper's protocol"),
        "paper-confusion": confusion_figure(drawn_counts, _CLASSES),
        "by-patient-roc": roc_figure(held_out, title="ROC, split by patient"),
        "by-patient-confusion": confusion_figure(held_counts, _CLASSES),
    }


def _by_patients_drawn(study: Study, final: str, published_pct: float) -> Figure:
    figure, axes = new_chart(
        "Accuracy by patients drawn", "First patients (patches scored)", "Accuracy, %"
    )
    rows = [study.folder_row("", final, None, patients) for patients in study.balanced]
    means, lows, highs = np.array([(row.measured, row.low, row.high) for row in rows], float).T
    label = "balanced draws, with 95% intervals"
    axes.errorbar(range(len(rows)), means, (means - lows, highs - means), fmt="o-", label=label)
    axes.axhline(published_pct, color=MUTED, linestyle="--", label="published")
    names = [f"{patients} ({row.n})" for patients, row in zip(study.balanced, rows, strict=True)]
    axes.set_xticks(range(len(rows)), names)
    axes.legend(frameon=False, fontsize=8, loc="lower right")
    return figure


def _curves(history: list[Epoch], measure: str, title: str) -> Figure:
    figure, axes = new_chart(f"{measure.capitalize()}, {title}", "Epoch", measure.capitalize())
    for network, colour in zip(dict.fromkeys(e.network for e in history), SERIES, strict=False):
        epochs = [epoch for epoch in history if epoch.network == network]
        for part, field, style in (
            ("training", measure, "--"),
            ("validation", f"validation_{measure}", "-"),
        ):
            values = [getattr(epoch, field) for epoch in epochs]
            axes.plot(
                range(1, len(values) + 1), values, style, color=colour, label=f"{network}, {part}"
            )
    axes.locator_params(axis="x", integer=True)
    axes.legend(frameon=False, fontsize=8)
    return figure
