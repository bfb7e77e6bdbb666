"""A calculation's curves as a picture."""

from matplotlib.figure import Figure

from lobule.clinical.calculation import Chart
from lobule.core.charts import new_chart


def draw(chart: Chart) -> Figure:
    figure, axes = new_chart(chart.title, chart.x_label, chart.y_label, (5.4, 3.2))
    for name, curve in chart.curves.items():
        axes.plot(chart.x, curve, label=name, linewidth=1.8)
    axes.set_xlim(chart.x[0], chart.x[-1])
    axes.set_ylim(0, min(100, 1.1 * max(max(curve) for curve in chart.curves.values())))
    axes.legend(frameon=False, fontsize=9)
    return figure
