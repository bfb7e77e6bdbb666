"""One patient's result, with all that is needed to show it and to check it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lobule.core import notebook


@dataclass(frozen=True)
class Chart:
    """Percentages over time, one curve per name."""

    title: str
    x_label: str
    y_label: str
    x: tuple[float, ...]
    curves: dict[str, tuple[float, ...]]


@dataclass(frozen=True, kw_only=True)
class Explanation:
    headline: str
    steps: tuple[str, ...]
    notes: tuple[str, ...] = ()
    table: tuple[tuple[str, ...], ...] = ()  # the first row is the header
    chart: Chart | None = None

    @staticmethod
    def of(
        headline: str, steps: Mapping[str, object], notes: Mapping[str, object], **rest: Any
    ) -> "Explanation":
        """From sentences, each with whether it applies."""
        return Explanation(
            headline=headline,
            steps=tuple(text for text, applies in steps.items() if applies),
            notes=tuple(text for text, applies in notes.items() if applies),
            **rest,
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

    def __str__(self) -> str:
        return self.headline

    def _repr_html_(self) -> str:
        parts = [notebook.table(self.table[0], self.table[1:])] if self.table else []
        if self.chart:
            from lobule.clinical.chart import draw

            parts.append(notebook.figures({self.chart.title: draw(self.chart)}))
        return notebook.view(self.headline, *parts, notes=(*self.steps, *self.notes))
