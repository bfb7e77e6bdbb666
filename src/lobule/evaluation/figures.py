"""The figures of an evaluation. Each curve takes models by name, as (labels, probabilities)."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from lobule.core.charts import INK, MUTED, literal, new_chart, new_figure
from lobule.evaluation.bootstrap import calibration_bin

Predictions = Mapping[str, tuple[ArrayLike, ArrayLike]]


def roc_figure(models: Predictions, title: str = "ROC curve") -> Figure:
    figure, axes = _unit_chart(title, "1 - specificity", "Sensitivity", diagonal=True)
    for name, truth, probability in _pooled(models):
        tp, fp = _calls_by_threshold(truth, probability)
        if tp[-1] and fp[-1]:
            x, y = np.r_[0, fp / fp[-1]], np.r_[0, tp / tp[-1]]
            axes.plot(x, y, label=f"{name}, AUC {np.trapezoid(y, x):.3f}")
    return _with_legend(figure, axes, "lower right")


def precision_recall_figure(models: Predictions, title: str = "Precision and recall") -> Figure:
    figure, axes = _unit_chart(title, "Recall (sensitivity)", "Precision (PPV)", diagonal=False)
    for name, truth, probability in _pooled(models):
        tp, fp = _calls_by_threshold(truth, probability)
        if tp[-1] and fp[-1]:
            recall, precision = np.r_[0, tp / tp[-1]], tp / (tp + fp)
            label = f"{name}, average precision {np.diff(recall) @ precision:.3f}"
            axes.step(recall, np.r_[precision[0], precision], where="pre", label=label)
    return _with_legend(figure, axes, "lower left")


def reliability_figure(models: Predictions, title: str = "Calibration") -> Figure:
    """Ten bins of equal width. A point's area grows with the number of cases in its bin."""
    figure, axes = _unit_chart(title, "Predicted probability", "Share positive", diagonal=True)
    for name, truth, probability in _pooled(models):
        _, bins, sizes = np.unique(
            calibration_bin(probability), return_inverse=True, return_counts=True
        )
        x, y = np.bincount(bins, probability) / sizes, np.bincount(bins, truth) / sizes
        (line,) = axes.plot(x, y, linewidth=1, label=name)
        axes.scatter(x, y, s=8 + 120 * sizes / sizes.sum(), color=line.get_color(), clip_on=False)
    return _with_legend(figure, axes, "upper left")


def confusion_figure(matrices: Mapping[str, ArrayLike], classes: Sequence[str]) -> Figure:
    """One panel for each named matrix, whose rows are the truth and columns the calls."""
    columns = min(len(matrices), 3)
    rows, side_in = math.ceil(len(matrices) / columns), 2.2 + 0.4 * min(len(classes), 20)
    figure = new_figure((side_in * columns, side_in * rows))
    names = [literal(str(name)) for name in classes]
    for number, (title, counts) in enumerate(matrices.items(), start=1):
        matrix = np.asarray(counts, float)
        shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1e-9)
        axes = figure.add_subplot(rows, columns, number)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for (row, column), count in np.ndenumerate(matrix):
            colour = "white" if shares[row, column] > 0.55 else INK
            text = f"{count:,.1f}".removesuffix(".0")
            axes.text(column, row, text, ha="center", va="center", color=colour)
        wrapped = textwrap.fill(title, round(7 * side_in))
        axes.set_title(literal(wrapped), loc="left", color=INK, fontsize=11, fontweight="bold")
        axes.set_xticks(range(len(names)), names, rotation=0 if len(names) < 4 else 90)
        axes.set_yticks(range(len(names)), names)
        axes.set_xlabel("Predicted", color=MUTED)
        axes.set_ylabel("True", color=MUTED)
        axes.tick_params(colors=MUTED, labelsize=9, length=0)
        axes.spines[:].set_visible(False)
    return figure


def _pooled(models: Predictions) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Probabilities may hold one row for each repeat, as in `score`."""
    for name, (labels, probabilities) in models.items():
        probability = np.asarray(probabilities, float)
        truth = np.broadcast_to(np.asarray(labels, bool), probability.shape)
        yield literal(name), truth.ravel(), probability.ravel()


def _calls_by_threshold(
    truth: np.ndarray, probability: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """True and false positives as the threshold falls through each distinct probability."""
    level = np.unique(-probability, return_inverse=True)[1]
    return np.bincount(level, truth).cumsum(), np.bincount(level, ~truth).cumsum()


def _unit_chart(title: str, x_label: str, y_label: str, diagonal: bool) -> tuple[Figure, Axes]:
    figure, axes = new_chart(title, x_label, y_label)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    if diagonal:
        axes.plot([0, 1], [0, 1], color=MUTED, linestyle=":", linewidth=1)
    return figure, axes


def _with_legend(
    figure: Figure, axes: Axes, place: Literal["lower right", "lower left", "upper left"]
) -> Figure:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc=place, fontsize=8, edgecolor="none")
    else:
        axes.text(0.5, 0.6, "Needs cases of both classes", ha="center", color=MUTED)
    return figure
