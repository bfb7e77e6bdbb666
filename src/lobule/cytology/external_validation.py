"""A saved table model on other patients. Nothing is fitted."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from lobule.core import notebook
from lobule.core.answers import Answer
from lobule.core.errors import InputError, refusal
from lobule.core.notice import RESEARCH_USE
from lobule.cytology.calls import Calls
from lobule.cytology.classify import classify
from lobule.cytology.evaluate import FORMAT_VERSION, page_output
from lobule.cytology.fitting.examples import groups_of
from lobule.cytology.fitting.validation import Validation
from lobule.cytology.model import TableModel, load_model, score_rows
from lobule.cytology.reading import TableSource, read_table
from lobule.evaluation.paired import Comparison, compare, distinct_names
from lobule.evaluation.scores import TITLES, resample, shares
from lobule.tables.header import is_unnamed, listed
from lobule.tables.outcome import OutcomeColumn, label_keys
from lobule.tables.table import Table

ModelSource = TableModel | str | os.PathLike[str]


@dataclass(frozen=True, eq=False, repr=False)
class ModelValidation:
    table: Table
    outcome: OutcomeColumn
    calls: Mapping[str, Calls]
    """By the model's name, as `results` are."""
    results: Mapping[str, Validation]
    comparisons: tuple[Comparison, ...]
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<ModelValidation {self.summary}>"

    @property
    def summary(self) -> str:
        outcome, (name, first) = self.outcome, next(iter(self.results.items()))
        return (
            f"{name} on {outcome.known.sum():,} cases ({outcome.is_positive.sum():,} with "
            f"'{outcome.positive}' in '{self.table.label_name}'), of which it scored "
            f"{first.scores.n:,} in {first.scores.n_groups:,} independent groups"
        )

    def decisions(self, name: str) -> dict[str, dict[str, int]]:
        """A model's count of each decision, by label."""
        calls, outcome = self.calls[name], self.outcome
        made = calls.results["decision"].cast(pl.String).to_numpy()
        answers = (*calls.model.target.answers[::-1], Answer.INDETERMINATE, Answer.CANNOT_ASSESS)
        sides = {
            outcome.positive: outcome.is_positive,
            outcome.negative: outcome.known & ~outcome.is_positive,
        }
        return {
            label: {answer.value: int((made[rows] == answer.value).sum()) for answer in answers}
            for label, rows in sides.items()
        }

    def decision_table(self) -> tuple[tuple[str, ...], list[list[str]]]:
        counted = {
            (name, label): row for name in self.calls for label, row in self.decisions(name).items()
        }
        answers = (answer.replace("_", " ") for answer in next(iter(counted.values())))
        rows = [[*names, *(f"{n:,}" for n in row.values())] for names, row in counted.items()]
        return ("model", "label", *answers), rows

    def score_rows(self) -> list[list[str]]:
        return score_rows([result.estimates for result in self.results.values()])

    def as_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "notice": RESEARCH_USE,
            "table": self.table.name,
            "sha256": self.table.sha256,
            "cases": int(self.outcome.known.sum()),
            "positives": int(self.outcome.is_positive.sum()),
            "positive": self.outcome.positive,
            "accept_error": next(iter(self.calls.values())).accept_error,
            "notes": list(self.notes),
            "models": {
                name: {key: asdict(estimate) for key, estimate in result.estimates.items()}
                | {
                    "sha256": self.calls[name].model.sha256,
                    "counts": asdict(result.scores.counts),
                    "decisions": self.decisions(name),
                }
                for name, result in self.results.items()
            },
            "comparisons": [one.as_dict() for one in self.comparisons],
        }

    def _repr_html_(self) -> str:
        scores = notebook.table(("score (95% interval)", *self.results), self.score_rows())
        paired = (notebook.table(one.header, one.rows()) for one in self.comparisons)
        decisions = notebook.table(*self.decision_table())
        return notebook.view(self.summary, decisions, scores, *paired, notes=self.notes)

    def to_html(self) -> str:
        from lobule.cytology.evaluation_page import page_text, score_sections

        classes = self.outcome.negative, self.outcome.positive
        return page_text(self, list(self.results), score_sections(self.results, classes), None)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page."""
        page_output(Path(path), self.table.path).write(self.to_html())


def validate_model(
    source: TableSource,
    model: ModelSource,
    *,
    label: str | None = None,
    against: ModelSource | None = None,
    accept_error: float | None = None,
) -> ModelValidation:
    """Score what `classify` says of a labelled table with `model`.

    The labels are in the column `label`, or else the one that the model was fitted to, or else
    the table's own. `against` is a second model to compare it with on the same rows.
    """
    asked = [one for one in (model, against) if one is not None]
    loaded = (one if isinstance(one, TableModel) else load_model(one) for one in asked)
    names = distinct_names(_name(model), _name(asked[-1]))
    models = dict(zip(names, loaded, strict=False))
    table = _labelled(read_table(source), next(iter(models.values())), label)
    outcome = table.outcome()
    calls = {name: classify(table, one, accept_error=accept_error) for name, one in models.items()}
    known = np.flatnonzero(outcome.known)
    groups, _ = groups_of(next(iter(calls.values())).table, known)
    truth, notes = outcome.is_positive[known], dict.fromkeys(table.notes)
    if unknown := len(table) - len(known):
        notes[f"Left out {unknown:,} row(s) with no label, or that cannot be read."] = None
    probability, results = {}, {}
    for name, made in calls.items():
        _check_target(name, made.model, table, outcome)
        probability[name] = made.results["probability"].to_numpy()[known]
        if np.isnan(probability[name]).all():
            raise InputError(f"{name} can assess no case of {table.name}: {made.why(known[0])}")
        results[name] = _scored(made, known, truth, groups)
        notes |= dict.fromkeys((*made.notes, *_remarks(name, made, known, outcome)))
    comparisons: tuple[Comparison, ...] = ()
    both = ~np.isnan(list(probability.values())).any(axis=0)
    if against is not None and both.any():
        new, old = (resample(truth[both], p[both], 0.5, groups[both]) for p in probability.values())
        comparisons = (compare(new, old, names),)
    if against is not None and not both.all():
        notes[f"Compared on the {both.sum():,} cases that both models assessed."] = None
    return ModelValidation(table, outcome, calls, results, comparisons, tuple(notes))


def _name(model: ModelSource) -> str:
    return model.name if isinstance(model, TableModel) else Path(model).name.removesuffix(".json")


def _labelled(table: Table, model: TableModel, label: str | None) -> Table:
    """Codes that could be read either way are read as the model's, if the column is the same."""
    sheet, target = table.sheet, model.target
    if label and not sheet.find(label):
        template = "{@label} is '{name}', but the columns are {columns}"
        raise refusal("no_such_column", template, name=label, columns=listed(sheet.cells.columns))
    same = sheet.find(target.column)
    if label or (same and not is_unnamed(same)):
        table = replace(table, label_name=sheet.find(label or target.column))
    try:
        table.outcome()
    except InputError as error:
        if error.reason.code != "ambiguous_labels" or table.label_name != same:
            raise
        note = f"Took '{target.positive}' in '{same}' as positive, as the model does."
        return replace(table, positive=target.positive, notes=(*table.notes, note))
    return table


def _keys(*labels: str) -> list[str]:
    return label_keys(pl.Series(labels)).to_list()


def _check_target(name: str, model: TableModel, table: Table, outcome: OutcomeColumn) -> None:
    target = model.target
    is_swapped = _keys(outcome.positive, outcome.negative) == _keys(
        target.negative, target.positive
    )
    if table.label_name in model.features:
        raise InputError(f"'{table.label_name}' is one of the features of {name}, and so no label")
    # Codes such as 0 and 1 may mean the opposite in another table, where the user says so.
    if target.is_malignancy != outcome.is_malignancy or (is_swapped and not target.is_malignancy):
        raise refusal(
            "other_target",
            "{model} predicts '{positive}' in '{column}', and not '{label}' in '{own}': see "
            "{@label} and {@positive}",
            model=name, positive=target.positive, column=target.column, label=outcome.positive,
            own=str(table.label_name),
        )  # fmt: skip


def _scored(made: Calls, known: np.ndarray, truth: np.ndarray, groups: np.ndarray) -> Validation:
    probability = made.results["probability"].to_numpy()[known]
    answers = [one.value for one in made.model.target.answers]
    answered = made.results["decision"].cast(pl.String).is_in(answers).to_numpy()[known]
    wrong, scored = (probability >= 0.5) != truth, ~np.isnan(probability)
    asked = {
        "answered": (answered, truth | ~truth),
        "answered_positive": (answered, truth),
        "answered_negative": (answered, ~truth),
        "wrong_among_answered": (wrong, answered),
    }
    flags, among = np.array(list(asked.values())).swapaxes(0, 1)
    resampled = resample(truth[scored], probability[scored], 0.5, groups[scored])
    estimates = {name: getattr(resampled.scores, name) for name in TITLES}
    estimates |= dict(zip(asked, shares(flags, among, groups), strict=True))
    return Validation(truth[scored], probability[scored], resampled, estimates, np.empty(0))


def _remarks(name: str, made: Calls, known: np.ndarray, outcome: OutcomeColumn) -> list[str]:
    model, remarks = made.model, []
    refused = known[made.results["probability"].is_null().to_numpy()[known]]
    if len(refused):
        remarks.append(
            f"{name} cannot assess {len(refused):,} case(s), which are in no score but the shares "
            f"answered, such as {made.table.ids[int(refused[0])]}: {made.why(refused[0])}."
        )
    is_alike = (len(known), outcome.is_positive.sum()) == (model.cases, model.positives)
    if (is_same := made.table.sha256 == model.data_sha256) or is_alike:
        sure = "This is" if is_same else "By its counts, this is"
        remarks.append(f"{sure} the table that {name} was fitted to, so the scores flatter it.")
    return remarks
