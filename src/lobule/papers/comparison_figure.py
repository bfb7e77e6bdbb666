"""Published figures beside measured ones."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from lobule.core.charts import SERIES, new_chart
from lobule.papers.results import Row


def comparison_figure(rows: Sequence[Row], title: str, x_label: str) -> Figure:
    figure, axes = new_chart(title, x_label, "", (7, 1.6 + 0.26 * len(rows)))
    places = range(len(rows))
    for place, row in enumerate(rows):
        axes.plot([row.low, row.high], [place, place], color=SERIES[0], linewidth=1)
    axes.plot([row.measured for row in rows], places, "o", label="measured, with 95% interval")
    axes.plot([row.published for row in rows], places, "D", fillstyle="none", label="published")
    axes.set_yticks(places, [row.name for row in rows])
    axes.set_ylim(len(rows) - 0.4, -0.6)
    figure.legend(loc="outside lower right", ncols=2, fontsize=8, frameon=False)
    return figure
