"""Comparing methods on a labelled table."""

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
from lobule.cytology.fitting.examples import Examples
from lobule.cytology.fitting.methods import METHODS
from lobule.cytology.fitting.validation import Plan, Validation
from lobule.cytology.model import score_rows
from lobule.evaluation.paired import Comparison, compare
from lobule.tables.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


from collections.abc import Sequence

from lobule.core.errors import refusal
from lobule.core.progress import Progress, silent
from lobule.cytology.fitting.examples import examples_of
from lobule.cytology.fitting.own_methods import AskedMethod, named_methods
from lobule.cytology.fitting.validation import validate
from lobule.cytology.reading import TableSource, labelled_table

FORMAT_VERSION = 1
FIGURE_KIND = "figure of an evaluation"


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
        from lobule.cytology.evaluation_page import figure_sections

        sections = figure_sections(self.results, self.examples).values()
        return {title: figure for section in sections for title, figure in section.items()}

    def save_figures(self, folder: str | os.PathLike[str], format: str = "png") -> list[Path]:
        """A file for each figure, as "png", "svg" or "pdf"."""
        return save_figures(self.figures, folder, format, FIGURE_KIND, [self.table.path])

    def to_html(self) -> str:
        from lobule.cytology.evaluation_page import figure_sections, page_text

        headings = [f"{n}: {METHODS[n].title}" if n in METHODS else n for n in self.results]
        return page_text(self, headings, figure_sections(self.results, self.examples), self.plan)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page."""
        page_output(Path(path), self.table.path).write(self.to_html())


def page_output(path: Path, source: Path | None) -> Output:
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path.name}: the page's name must end in .html")
    return Output(path, "evaluation page", [source])


def evaluate_table(
    source: TableSource,
    methods: AskedMethod | Sequence[AskedMethod] = "default",
    *,
    y: Any = None,
    groups: Any = None,
    positive: object = None,
    folds: int | None = None,
    repeats: int = 5,
    holdout: float | None = None,
    seed: int = 0,
    accept_error: float | None = None,
    progress: Progress = silent,
) -> TableEvaluation:
    """Score each method on the same splits, which never part one patient's rows.

    A method is a name or a scikit-learn classifier. `y`, `groups` and `positive` are as for `fit`.
    The splits are `repeats` rounds of `folds` stratified folds (10 by default) or, with
    `holdout`, `repeats` random splits that each test that share of the cases. `accept_error` is as
    for `classify`, and moves the shares answered.
    """
    asked = named_methods(methods)
    if folds is not None and holdout is not None:
        raise refusal("conflict", "give {@folds} or {@holdout}, not both")
    table = labelled_table(source, y, groups, positive)
    examples = examples_of(table)
    plan = Plan.for_examples(examples, folds, repeats, holdout, seed)
    results = {
        name: validate(method, examples, plan, progress, importance=True, accept_error=accept_error)
        for name, method in asked.items()
    }
    return TableEvaluation(table, examples, plan, results, accept_error)
