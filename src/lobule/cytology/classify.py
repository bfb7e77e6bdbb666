"""Classifying the cases of a table."""

import os
from collections.abc import Iterator
from itertools import compress

import numpy as np
import polars as pl

from lobule.core.answers import Answer
from lobule.core.reasons import Reason, because
from lobule.cytology.calls import Calls
from lobule.cytology.model import TableModel, as_model_input, load_model, shipped_model_for
from lobule.cytology.prediction.assessment import Assessment, assess
from lobule.cytology.prediction.predictor import Predictor, Ruling
from lobule.cytology.reading import TableSource, read_table
from lobule.tables.roles import SAMPLE_ROWS

MIN_ROWS = 10
# Ten rows of the model's own cases differ this much from their foretold size less than once in 100.
OTHER_SCALE = 1.15


def classify(
    source: TableSource,
    model: TableModel | str | os.PathLike[str] | None = None,
    *,
    accept_error: float | None = None,
) -> Calls:
    """A probability of malignancy and a decision for each case.

    `source` is a `Table` or anything that `read_table` takes, such as a mapping of one case's
    values. `model` is a result of `fit`, its file, "wbc" or "wdbc"; by default the columns pick
    a shipped model. With `accept_error`, such as 0.05, every case whose chance of being wrong is
    under it gets a decision; by default the model's own thresholds apply.
    """
    table = read_table(source)
    if model is None:
        model = shipped_model_for(table)
    elif not isinstance(model, TableModel):
        model = load_model(model)
    table, predictor = as_model_input(table, model), model.predictor.accepting(accept_error)
    assessed = assess(table, predictor)
    reasons, reason_indices = _explanations(table.values, assessed, model, predictor)
    answers = [_answer(ruling, model).value for ruling in Ruling]
    decisions = pl.Series(answers, dtype=pl.Enum([*dict.fromkeys(answers)]))
    words = pl.Series([reason and str(reason) for reason in reasons], dtype=pl.String)
    results = pl.DataFrame(
        {
            "id": table.ids,
            "probability": pl.Series(assessed.probability, nan_to_null=True),
            "decision": decisions.gather(assessed.rulings),
            "reason": words.gather(reason_indices),
        }
    )
    return Calls(
        table,
        model,
        (*table.notes, *_caveats(table.values, assessed.rulings, model)),
        results,
        assessed.attributed_features,
        assessed.attributions,
        accept_error,
        reasons,
        reason_indices,
    )


def _answer(outcome: Ruling, model: TableModel) -> Answer:
    negative, positive = model.target.answers
    decided = {Ruling.NEGATIVE: negative, Ruling.POSITIVE: positive}
    return (decided | {Ruling.REFUSED: Answer.CANNOT_ASSESS}).get(outcome, Answer.INDETERMINATE)


def _explanations(
    values: np.ndarray, assessed: Assessment, model: TableModel, predictor: Predictor
) -> tuple[tuple[Reason | None, ...], np.ndarray]:
    """The distinct reasons why cases have no decision, and each row's index among them."""
    outcomes, refusals = assessed.rulings, assessed.refusals
    reasons = [_undecided(outcome, model, predictor) for outcome in Ruling]
    indices, missing = outcomes.astype(np.int32), np.isnan(values)
    gapped = np.flatnonzero(missing.any(axis=1) & (outcomes != Ruling.REFUSED))
    patterns, pattern = np.unique(
        np.column_stack([outcomes[gapped], missing[gapped]]), axis=0, return_inverse=True
    )
    indices[gapped] = len(reasons) + pattern.ravel()
    reasons += [_with_gaps(reasons[one[0]], one[1:], model) for one in patterns]
    indices[list(refusals)] = len(reasons) + np.arange(len(refusals))
    return (*reasons, *refusals.values()), indices


def _caveats(values: np.ndarray, outcomes: np.ndarray, model: TableModel) -> Iterator[str]:
    """What a table as a whole gives cause to doubt."""
    distribution, is_many = model.predictor.distribution, len(values) >= MIN_ROWS
    if is_many and 2 * (outcomes == Ruling.REFUSED).sum() > len(values):
        yield (
            "Most rows cannot be assessed. If the table was measured in another way than the "
            "model's cases, do not trust the other rows either."
        )
    elif is_many and distribution.size_check:
        sample = values[outcomes != Ruling.REFUSED][:: max(len(values) // SAMPLE_ROWS, 1)]
        standard = distribution.standardised(sample)
        ratios = distribution.size_check.log_ratios(distribution.filled(sample, standard), standard)
        if abs(shift := np.median(ratios)) > np.log(OTHER_SCALE):
            yield (
                f"These nuclei are about {np.exp(shift):.1f} times the size that their shapes "
                "suggest, so the table may be on another scale than the model's cases. If so, "
                "its probabilities do not hold: fit a model to cases measured as these were."
            )


def _undecided(outcome: Ruling, model: TableModel, predictor: Predictor) -> Reason | None:
    negative, positive = model.target.answers
    templates = {
        Ruling.LIKELY_NEGATIVE: "likely {negative}, but the model answers only under {below}",
        Ruling.LIKELY_POSITIVE: "likely {positive}, but the model answers only over {above}",
        Ruling.TOO_CLOSE: "too close to call: the model answers under {below} and over {above}",
        Ruling.RESTS_ON_SIZE: (
            "the probability rests on the nuclei's size, which depends on the unit of length; "
            "their shapes and proportions alone do not bear it out"
        ),
    }
    if outcome not in templates:
        return None
    return because(
        outcome.name.lower(),
        templates[outcome],
        negative=negative.value,
        positive=positive.value,
        below=float(f"{predictor.negative_below:.3g}"),
        above=round(predictor.positive_above, 4 if predictor.positive_above > 0.99 else 3),
    )


def _with_gaps(reason: Reason | None, missing: np.ndarray, model: TableModel) -> Reason:
    gaps, names = "missing, and estimated: {features}", ", ".join(compress(model.features, missing))
    if reason is None:
        return because("estimated", gaps, features=names)
    return Reason(reason.code, f"{reason.template}; {gaps}", reason.values | {"features": names})
