"""What reproducing a paper takes and gives."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from lobule.core import notebook
from lobule.core.charts import SERIES, new_chart
from lobule.core.figure_files import save_figures
from lobule.core.progress import Progress, silent
from lobule.evaluation.estimate import Estimate

FORMAT_VERSION = 1
FIGURE_KIND = "figure of a paper"


@dataclass(frozen=True)
class Options:
    """How to reproduce a paper. None stands for the paper's own setting."""

    data: Path | None = None
    repeats: int | None = None
    epochs: int | None = None
    patches: int | None = None
    splits: Path | None = None
    weights: Path | None = None
    progress: Progress = silent
    columns: str | None = None
    label: str | None = None
    positive: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Row:
    """A published figure beside ours, in the paper's unit. Either may be missing."""

    name: str
    published: float | None
    measured: float | None
    low: float | None = None
    high: float | None = None
    n: int | None = None
    verdict: str = ""


def compare(
    name: str,
    published: float | None,
    measured: float | None,
    tolerance: float = 0,
    low: float | None = None,
    high: float | None = None,
    n: int | None = None,
) -> Row:
    """A row that is "reproduced" if the two figures lie within `tolerance` of each other."""
    if measured is None:
        verdict = "not measured"
    elif published is None:
        verdict = ""
    elif abs(measured - published) <= tolerance:
        verdict = "reproduced"
    else:
        verdict = "measured higher" if measured > published else "measured lower"
    return Row(name, published, measured, low, high, n, verdict)


def compare_estimate(
    name: str, published: float | None, found: Estimate, tolerance: float = 0, scale: float = 1
) -> Row:
    """A row that sets an estimate beside a published figure. A `scale` of 100 gives per cent."""
    value, low, high = (
        None if x is None else x * scale for x in (found.value, found.low, found.high)
    )
    return compare(name, published, value, tolerance, low, high, found.n)


def tally(rows: Sequence[Row]) -> str:
    compared = [row for row in rows if None not in (row.published, row.measured)]
    return f"{sum(row.verdict == 'reproduced' for row in compared)} of {len(compared)}"


@dataclass(frozen=True)
class Reproduction:
    title: str
    data: str
    rows: tuple[Row, ...]
    verdict: str
    notes: tuple[str, ...] = ()
    figures: Mapping[str, Figure] = field(default_factory=dict, repr=False, compare=False)

    def as_dict(self) -> dict[str, object]:
        return {
            "format_version": FORMAT_VERSION,
            "title": self.title,
            "data": self.data,
            "rows": [asdict(row) for row in self.rows],
            "verdict": self.verdict,
            "notes": list(self.notes),
        }

    def _repr_html_(self) -> str:
        return notebook.view(
            self.title,
            notebook.table(*self.table()),
            notebook.figures(self.figures),
            notes=(f"Data: {self.data}", f"Verdict: {self.verdict}", *self.notes),
        )

    def table(self) -> tuple[list[str], list[list[object]]]:
        """A header, and the rows as they are shown."""
        return ["", "published", "measured", "95% interval", "n", "verdict"], [
            [
                row.name,
                "" if row.published is None else f"{row.published:g}",
                _number(row.measured),
                "" if row.low is None else f"{_number(row.low)} to {_number(row.high)}",
                row.n,
                row.verdict,
            ]
            for row in self.rows
        ]

    def save_figures(
        self, folder: Path, inputs: Sequence[Path | None] = (), format: str = "png"
    ) -> list[Path]:
        """A file for each figure, as "png", "svg" or "pdf"."""
        return save_figures(self.figures, folder, format, FIGURE_KIND, inputs)


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.{0 if isinstance(value, int) else 2 if abs(value) >= 10 else 3}f}"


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
