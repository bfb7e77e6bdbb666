"""Several methods' validations on one table."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lobule.core import notebook
from lobule.core.errors import InputError
from lobule.core.figure_files import save_figures
from lobule.core.notice import RESEARCH_USE
from lobule.core.outputs import Output
from lobule.cytology.examples import Examples
from lobule.cytology.methods import METHODS
from lobule.cytology.validation import SCORE_TITLES, Plan, Validation
from lobule.evaluation.estimate import Estimate
from lobule.evaluation.paired import Comparison, compare
from lobule.tables.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1
FIGURE_KIND = "figure of an evaluation"
_PLAIN_DIGITS = {"lr_positive": 1, "lr_negative": 3, "f1": 3, "auc": 4, "brier": 4, "ece": 3}


@dataclass(frozen=True, eq=False)
class TableEvaluation:
    table: Table
    examples: Examples
    plan: Plan
    results: Mapping[str, Validation]
    accept_error: float | None = None

    def __repr__(self) -> str:
        return f"<TableEvaluation {self.summary}>"

    @property
    def summary(self) -> str:
        examples, target = self.examples, self.examples.target
        return (
            f"{len(examples.truth):,} cases ({examples.truth.sum():,} with '{target.positive}' in "
            f"'{target.column}') in {examples.groups.max() + 1:,} independent groups, "
            f"{len(examples.features)} features; {self.plan}"
        ) + (f"; accepting an error of {self.accept_error:g}" if self.accept_error else "")

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.table.notes, *self.examples.notes)

    @property
    def comparisons(self) -> tuple[Comparison, ...]:
        """Each further method against the first, on the same splits."""
        (first, baseline), *others = self.results.items()
        return tuple(
            compare(result.resampled, baseline.resampled, (name, first)) for name, result in others
        )

    def score_rows(self) -> list[list[str]]:
        return score_rows([result.estimates for result in self.results.values()])

    def as_dict(self) -> dict[str, Any]:
        features = self.examples.features
        return {
            "format_version": FORMAT_VERSION,
            "notice": RESEARCH_USE,
            "table": self.table.name,
            "sha256": self.table.sha256,
            "cases": len(self.examples.truth),
            "positives": int(self.examples.truth.sum()),
            "positive": self.examples.target.positive,
            "features": list(features),
            "validation": {"description": str(self.plan), **asdict(self.plan)},
            "accept_error": self.accept_error,
            "notes": list(self.notes),
            "methods": {
                name: {key: asdict(estimate) for key, estimate in result.estimates.items()}
                | {
                    "counts": asdict(result.scores.counts),
                    "importance": dict(zip(features, result.importance.tolist(), strict=True)),
                }
                for name, result in self.results.items()
            },
            "comparisons": [one.as_dict() for one in self.comparisons],
        }

    def _repr_html_(self) -> str:
        scores = notebook.table(("score (95% interval)", *self.results), self.score_rows())
        return notebook.view(self.summary, scores, notebook.figures(self.figures), notes=self.notes)

    @property
    def figures(self) -> dict[str, "Figure"]:
        """Matplotlib figures, by title."""
        from lobule.cytology.comparison_figures import figure_sections

        sections = figure_sections(self.results, self.examples).values()
        return {title: figure for section in sections for title, figure in section.items()}

    def save_figures(self, folder: str | os.PathLike[str], format: str = "png") -> list[Path]:
        """A file for each figure, as "png", "svg" or "pdf"."""
        return save_figures(self.figures, folder, format, FIGURE_KIND, [self.table.path])

    def to_html(self) -> str:
        from lobule.cytology.comparison_figures import figure_sections
        from lobule.cytology.comparison_page import page_text

        headings = [f"{n}: {METHODS[n].title}" if n in METHODS else n for n in self.results]
        return page_text(self, headings, figure_sections(self.results, self.examples), self.plan)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page."""
        page_output(Path(path), self.table.path).write(self.to_html())


def page_output(path: Path, source: Path | None) -> Output:
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path.name}: the page's name must end in .html")
    return Output(path, "evaluation page", [source])


def score_rows(columns: list[dict[str, Estimate]]) -> list[list[str]]:
    """A row for each score: its title, then each column's value and interval."""
    return [
        [title]
        + [one[name].text(_PLAIN_DIGITS.get(name, 1), name not in _PLAIN_DIGITS) for one in columns]
        for name, title in SCORE_TITLES.items()
    ]
