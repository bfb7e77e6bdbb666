"""Running a model over a table. Each row's result depends on that row alone."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from itertools import compress

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from lobule.cytology.calls import Call, Calls, Decision, Driver
from lobule.cytology.model import TableModel
from lobule.tables.table import Table

DRIVERS = 3
# Small enough for a block's kernel matrix to stay in the processor's cache.
BLOCK_ROWS = 1024


def assess(table: Table, model: TableModel) -> Calls:
    """`table` must hold the model's features, in its order."""
    values, count = table.values, len(table)
    probability = np.empty(count)
    features = np.empty((count, DRIVERS), np.int16)
    effects = np.empty((count, DRIVERS))

    def assess_block(start: int) -> dict[int, str]:
        rows = slice(start, start + BLOCK_ROWS)
        block = np.ascontiguousarray(values[rows])
        probability[rows], features[rows], effects[rows], objections = _assess_block(block, model)
        return {start + row: reason for row, reason in objections.items()}

    reasons: dict[int, str] = {}
    # The blocks are the parallel work; BLAS threads within them would only fight for the cores.
    one_blas_thread = threadpool_limits(1, "blas") if count > BLOCK_ROWS else nullcontext()
    with one_blas_thread, ThreadPoolExecutor(os.cpu_count()) as pool:
        for found in pool.map(assess_block, range(0, count, BLOCK_ROWS)):
            reasons |= found
    reasons |= table.faults
    refused = sorted(reasons)
    probability[refused], features[refused] = np.nan, -1

    names = [decision.value for decision in _decisions(model)]
    results = pl.DataFrame(
        {
            "id": table.ids,
            "probability": pl.Series(probability, nan_to_null=True),
            "decision": pl.Series(names, dtype=pl.Enum(names)).gather(_choices(probability, model)),
            "reason": _remarks(table, probability, model).scatter(
                refused, [reasons[row] for row in refused]
            ),
        }
    )
    notes = table.notes
    if count >= 10 and 2 * len(refused) > count:
        notes += (
            "Most rows cannot be assessed. If the table was measured in another way than the "
            "model's cases, do not trust the other rows either.",
        )
    return Calls(table, model, notes, results, features, effects)


def assess_one(values: np.ndarray, model: TableModel) -> Call:
    """What `assess` gives for a table of one row, without the cost of building a table."""
    probability, features, effects, objections = _assess_block(values[None], model)
    decision = _decisions(model)[_choices(probability, model)[0]]
    if objections:
        return Call("1", None, decision, objections[0], ())
    drivers = tuple(
        Driver(model.features[at], float(values[at]), effect)
        for at, effect in zip(features[0].tolist(), effects[0].tolist(), strict=True)
        if at >= 0
    )
    remark = _remark(decision is not Decision.INDETERMINATE, np.isnan(values), model)
    return Call("1", float(probability[0]), decision, remark, drivers)


def _assess_block(
    block: np.ndarray, model: TableModel
) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict[int, str]]:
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


def _decisions(model: TableModel) -> tuple[Decision, ...]:
    sides = (Decision.BENIGN, Decision.MALIGNANT)
    if not model.target.is_malignancy:
        sides = (Decision.NEGATIVE, Decision.POSITIVE)
    return (*sides, Decision.INDETERMINATE, Decision.CANNOT_ASSESS)


def _choices(probability: np.ndarray, model: TableModel) -> np.ndarray:
    """Positions in `_decisions`."""
    choice = np.where(model.predictor.is_clear(probability), probability >= 0.5, 2)
    return np.where(np.isnan(probability), 3, choice)


def _remarks(table: Table, probability: np.ndarray, model: TableModel) -> pl.Series:
    is_clear, missing = model.predictor.is_clear(probability), np.isnan(table.values)
    rows = np.flatnonzero(missing.any(axis=1) & ~np.isnan(probability))
    patterns, pattern = np.unique(
        np.column_stack([is_clear[rows], missing[rows]]), axis=0, return_inverse=True
    )
    whole = np.zeros(len(model.features), bool)
    texts = [
        _remark(False, whole, model),
        None,
        *(_remark(one[0], one[1:], model) for one in patterns),
    ]
    choice = is_clear.astype(np.int32)
    choice[rows] = 2 + pattern.ravel()
    return pl.Series(texts, dtype=pl.String).gather(choice)


def _remark(is_clear: bool, missing: np.ndarray, model: TableModel) -> str | None:
    """Why a case is indeterminate, and which of its values were estimated."""
    parts = []
    if not is_clear:
        parts.append(
            f"too close to call: the model answers under {model.predictor.negative_below:.3g} "
            f"and over {model.predictor.positive_above:.3g}"
        )
    if missing.any():
        parts.append(f"missing, and estimated: {', '.join(compress(model.features, missing))}")
    return "; ".join(parts) or None
