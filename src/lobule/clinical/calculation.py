"""One patient's result, with all that is needed to show it and to check it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from lobule.core import notebook

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Chart:
    """Percentages over time, one curve per name."""

    title: str
    x_label: str
    y_label: str
    x: tuple[float, ...]
    curves: dict[str, tuple[float, ...]]

    def draw(self) -> "Figure":
        """The curves as a Matplotlib figure."""
        from lobule.core.charts import new_chart

        figure, axes = new_chart(self.title, self.x_label, self.y_label, (5.4, 3.2))
        for name, curve in self.curves.items():
            axes.plot(self.x, curve, label=name, linewidth=1.8)
        axes.set_xlim(self.x[0], self.x[-1])
        axes.set_ylim(0, min(100, 1.1 * max(max(curve) for curve in self.curves.values())))
        axes.legend(frameon=False, fontsize=9)
        return figure


@dataclass(frozen=True, kw_only=True)
class Explanation:
    headline: str
    steps: tuple[str, ...]
    notes: tuple[str, ...] = ()
    table: tuple[tuple[str, ...], ...] = ()  # the first row is the header
    chart: Chart | None = None

    @staticmethod
    def of(
        headline: str,
        steps: Mapping[str, object],
        notes: Mapping[str, object],
        *,
        table: tuple[tuple[str, ...], ...] = (),
        chart: Chart | None = None,
    ) -> "Explanation":
        """An explanation from its steps and notes, each with whether it applies."""
        return Explanation(
            headline=headline,
            steps=tuple(text for text, applies in steps.items() if applies),
            notes=tuple(text for text, applies in notes.items() if applies),
            table=table,
            chart=chart,
        )


@dataclass(frozen=True, kw_only=True)
class Calculation(Explanation):
    calculator: str
    title: str
    version: str
    values: dict[str, int | float | str | None]  # under the names of the cohort table's columns
    inputs: dict[str, str]
    assumed: dict[str, str]  # inputs that were left at their defaults
    source: str

    def __getitem__(self, name: str) -> Any:
        return self.values[name]

    def gives_the_same(self, other: "Calculation") -> bool:
        """Whether the results that both have are equal, however each of them is worded."""
        pairs = ((self[name], other[name]) for name in self.values.keys() & other.values.keys())
        return all(
            math.isclose(a, b, abs_tol=1e-6) if isinstance(a, float) and b is not None else a == b
            for a, b in pairs
        )

    def __str__(self) -> str:
        return self.headline

    def _repr_html_(self) -> str:
        parts = [notebook.table(self.table[0], self.table[1:])] if self.table else []
        if self.chart:
            parts.append(notebook.figures({self.chart.title: self.chart.draw()}))
        return notebook.view(self.headline, *parts, notes=(*self.steps, *self.notes))
