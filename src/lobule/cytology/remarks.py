"""Why a case has no decision, and what a table as a whole gives cause to doubt."""

from collections.abc import Iterator, Mapping
from itertools import compress

import numpy as np

from lobule.core.reasons import Reason, because
from lobule.cytology.model import TableModel
from lobule.cytology.predictor import Predictor, Ruling
from lobule.tables.roles import SAMPLE_ROWS

FEWEST_ROWS = 10
# Ten rows of the model's own cases differ this much from their foretold size less than once in 100.
OTHER_SCALE = 1.15


def explanations(
    values: np.ndarray,
    outcomes: np.ndarray,
    refusals: Mapping[int, Reason],
    model: TableModel,
    predictor: Predictor,
) -> tuple[tuple[Reason | None, ...], np.ndarray]:
    """The distinct reasons, and each row's place among them."""
    reasons = [_undecided(outcome, model, predictor) for outcome in Ruling]
    places, missing = outcomes.astype(np.int32), np.isnan(values)
    gapped = np.flatnonzero(missing.any(axis=1) & (outcomes != Ruling.REFUSED))
    patterns, pattern = np.unique(
        np.column_stack([outcomes[gapped], missing[gapped]]), axis=0, return_inverse=True
    )
    places[gapped] = len(reasons) + pattern.ravel()
    reasons += [_with_gaps(reasons[one[0]], one[1:], model) for one in patterns]
    places[list(refusals)] = len(reasons) + np.arange(len(refusals))
    return (*reasons, *refusals.values()), places


def caveats(values: np.ndarray, outcomes: np.ndarray, model: TableModel) -> Iterator[str]:
    domain, is_many = model.predictor.domain, len(values) >= FEWEST_ROWS
    if is_many and 2 * (outcomes == Ruling.REFUSED).sum() > len(values):
        yield (
            "Most rows cannot be assessed. If the table was measured in another way than the "
            "model's cases, do not trust the other rows either."
        )
    elif is_many and domain.size_check:
        sample = values[outcomes != Ruling.REFUSED][:: max(len(values) // SAMPLE_ROWS, 1)]
        standard = domain.standardised(sample)
        ratios = domain.size_check.log_ratios(domain.filled(sample, standard), standard)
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
