"""Published figures beside measured ones."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from lobule.core.charts import SERIES, new_chart
from lobule.papers.results import Row


def comparison_figure(rows: Sequence[Row], title: str, x_label: str) -> Figure:
    figure, axes = new_chart(title, x_label, "", (7, 1.6 + 0.26 * len(rows)))
    places = range(len(rows))
    cells = [(row.published, row.measured, row.low, row.high) for row in rows]
    published, measured, low, high = np.array(cells, float).T
    axes.hlines(places, low, high, color=SERIES[0], linewidth=1)
    axes.plot(measured, places, "o", label="measured, with 95% interval")
    axes.plot(published, places, "D", fillstyle="none", label="published")
    axes.set_yticks(places, [row.name for row in rows])
    axes.set_ylim(len(rows) - 0.4, -0.6)
    figure.legend(loc="outside lower right", ncols=2, fontsize=8, frameon=False)
    return figure
