"""Figures about a table's features."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from lobule.core.charts import MUTED, literal, new_chart

MAX_FEATURES = 40


def importance_figure(
    names: Sequence[str],
    importances: ArrayLike,
    title: str = "Feature importance",
    x_label: str = "Importance",
) -> Figure:
    """The 40 largest importances, as bars."""
    values = np.asarray(importances, float)
    shown = values.argsort()[-MAX_FEATURES:]
    figure, axes = new_chart(title, x_label, "", (5.6, 1.4 + 0.17 * len(shown)))
    axes.barh(range(len(shown)), values[shown])
    axes.set_yticks(range(len(shown)), [_short(names[i]) for i in shown], fontsize=8)
    axes.set_ylim(-0.7, len(shown) - 0.3)
    axes.grid(visible=False, axis="y")
    return figure


def correlation_figure(names: Sequence[str], values: ArrayLike) -> Figure:
    """Pearson correlations of the first 40 columns, each pair over the rows that have both."""
    columns = np.asarray(values, float)[:, :MAX_FEATURES]
    labels = [_short(name) for name in names[:MAX_FEATURES]]
    title = "Correlation" + (f", first {MAX_FEATURES} features" if len(names) > len(labels) else "")
    side_in = 3.4 + 0.12 * len(labels)
    figure, axes = new_chart(title, "", "", (side_in + 0.7, side_in))
    image = axes.imshow(_correlations(columns), cmap="RdBu_r", vmin=-1, vmax=1)
    axes.set_xticks(range(len(labels)), labels, rotation=90, fontsize=7)
    axes.set_yticks(range(len(labels)), labels, fontsize=7)
    axes.grid(visible=False)
    figure.colorbar(image, shrink=0.6).ax.tick_params(colors=MUTED, labelsize=8)
    return figure


def _correlations(columns: np.ndarray) -> np.ndarray:
    known = np.isfinite(columns).astype(float)
    with np.errstate(divide="ignore", invalid="ignore"):
        x = np.where(known, columns, 0)
        x = np.where(known, x - x.sum(axis=0) / known.sum(axis=0), 0)
        n, sums = known.T @ known, x.T @ known
        spread = (x**2).T @ known - sums**2 / n
        return (x.T @ x - sums * sums.T / n) / np.sqrt(spread * spread.T)


def _short(name: str) -> str:
    return literal(name if len(name) <= 30 else f"{name[:29]}…")
