"""One look for every chart. Figures are built without pyplot, so there is no global state."""

import io

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

INK = "#26222b"
MUTED = "#6f6878"
GRID = "#e6e2ea"
# Okabe and Ito's colours, which stay apart under the common colour blindnesses.
SERIES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#26222b", "#f0e442")


class NotebookFigure(Figure):
    """Without pyplot, a notebook would show a plain figure as a line of text."""

    def _repr_png_(self) -> bytes:
        return to_png(self, dpi=100)


def new_figure(size_in: tuple[float, float]) -> Figure:
    return NotebookFigure(figsize=size_in, layout="constrained")


def new_chart(
    title: str, x_label: str, y_label: str, size_in: tuple[float, float] = (4.8, 3.8)
) -> tuple[Figure, Axes]:
    """A figure with one set of axes, in the look that all charts share."""
    figure = new_figure(size_in)
    axes = figure.add_subplot()
    axes.set_prop_cycle(color=SERIES)
    axes.set_title(literal(title), loc="left", color=INK, fontsize=11, fontweight="bold")
    axes.set_xlabel(literal(x_label), color=MUTED)
    axes.set_ylabel(literal(y_label), color=MUTED)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(MUTED)
    axes.tick_params(colors=MUTED, labelsize=9)
    axes.grid(color=GRID, linewidth=0.6)
    axes.set_axisbelow(True)
    return figure, axes


def literal(text: str) -> str:
    """A user's text as a label: Matplotlib reads what stands between dollar signs as TeX."""
    return text.replace("$", r"\$")


def to_svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None, "Type": None})
    svg = text.getvalue()
    return svg[svg.index("<svg") :]


def to_pdf(figure: Figure) -> bytes:
    data = io.BytesIO()
    with rc_context({"pdf.fonttype": 42}):  # journals refuse the default, Type 3 fonts
        figure.savefig(data, format="pdf", metadata={"CreationDate": None, "Creator": None})
    return data.getvalue()


def to_png(figure: Figure, dpi: int = 150) -> bytes:
    data = io.BytesIO()
    figure.savefig(data, format="png", dpi=dpi)
    return data.getvalue()
