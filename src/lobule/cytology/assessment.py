"""Running a model over a table. Each row's result depends on that row alone."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from lobule.core.answers import Answer
from lobule.core.reasons import Reason, plain
from lobule.cytology.calls import Calls
from lobule.cytology.model import TableModel
from lobule.cytology.predictor import Ruling
from lobule.cytology.remarks import caveats, explanations
from lobule.tables.table import Table

DRIVERS = 3
# Small enough for a block's kernel matrix to stay in the processor's cache.
BLOCK_ROWS = 1024


def assess(table: Table, model: TableModel, accept_error: float | None = None) -> Calls:
    """`table` must hold the model's features, in its order."""
    predictor = model.predictor.accepting(accept_error)
    values, count = table.values, len(table)
    probability, outcomes = np.empty(count), np.empty(count, np.int8)
    features = np.empty((count, DRIVERS), np.int16)
    effects = np.empty((count, DRIVERS))

    def assess_block(start: int) -> dict[int, Reason]:
        rows = slice(start, start + BLOCK_ROWS)
        block = np.ascontiguousarray(values[rows])
        probability[rows], features[rows], effects[rows], objections = _assess_block(block, model)
        outcomes[rows] = predictor.outcomes(block, probability[rows])
        return {start + row: reason for row, reason in objections.items()}

    refusals: dict[int, Reason] = {}
    if count <= BLOCK_ROWS:
        refusals = assess_block(0)
    else:
        # The blocks are the parallel work; BLAS threads within them would only fight for the cores.
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(os.cpu_count()) as pool:
            for found in pool.map(assess_block, range(0, count, BLOCK_ROWS)):
                refusals |= found
    refusals |= {row: plain("unreadable_row", fault) for row, fault in table.faults.items()}
    refusals |= {row: plain("not_measured", why) for row, why in table.unmeasured.items()}
    refused = sorted(refusals)
    probability[refused], features[refused], outcomes[refused] = np.nan, -1, Ruling.REFUSED

    answers = [_answer(outcome, model).value for outcome in Ruling]
    reasons, reason_places = explanations(values, outcomes, refusals, model, predictor)
    results = pl.DataFrame(
        {
            "id": table.ids,
            "probability": pl.Series(probability, nan_to_null=True),
            "decision": pl.Series(answers, dtype=pl.Enum([*dict.fromkeys(answers)])).gather(
                outcomes
            ),
            "reason": pl.Series([one and str(one) for one in reasons], dtype=pl.String).gather(
                reason_places
            ),
        }
    )
    notes = (*table.notes, *caveats(values, outcomes, model))
    return Calls(
        table, model, notes, results, features, effects, accept_error, reasons, reason_places
    )


def _assess_block(
    block: np.ndarray, model: TableModel
) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict[int, Reason]]:
    """Probabilities, the drivers' features and effects, and objections by row."""
    predictor = model.predictor
    with np.errstate(over="ignore", invalid="ignore"):  # in rows that get an objection
        standard = predictor.domain.standardised(block)
        objections = predictor.domain.objections(block, standard, model.features)
    if objections:  # blank rows stand in for them, as their own values may overflow
        block = block.copy()
        block[list(objections)], standard[list(objections)] = np.nan, 0
    probability = predictor.probability(block, standard)
    pushes = np.where(np.isnan(block), 0, predictor.effects(block, standard))
    features, effects = _strongest(pushes, probability >= 0.5)
    probability[list(objections)] = np.nan
    return probability, features, effects, objections


def _strongest(pushes: np.ndarray, is_positive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The features that push hardest toward each row's side, and their shares of all pushes."""
    side = np.where(is_positive, 1.0, -1.0)
    toward = pushes * side[:, None]
    scale = side / np.maximum(np.abs(pushes).sum(axis=1), 1e-300)
    rows = np.arange(len(pushes))
    features, strength = np.empty((DRIVERS, len(rows)), int), np.empty((DRIVERS, len(rows)))
    for rank in range(DRIVERS):
        features[rank] = best = toward.argmax(axis=1)
        strength[rank] = toward[rows, best]
        toward[rows, best] = 0
    return np.where(strength > 0, features, -1).T, (strength * scale).round(3).T


def _answer(outcome: Ruling, model: TableModel) -> Answer:
    negative, positive = model.target.answers
    decided = {Ruling.NEGATIVE: negative, Ruling.POSITIVE: positive}
    return (decided | {Ruling.REFUSED: Answer.CANNOT_ASSESS}).get(outcome, Answer.INDETERMINATE)
