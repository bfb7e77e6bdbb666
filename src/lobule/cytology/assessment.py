"""Running a model over a table. Each row's result depends on that row alone."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from lobule.cytology.calls import Calls, Decision
from lobule.cytology.model import TableModel
from lobule.tables.table import Table

DRIVERS = 3
# Small enough for a block's kernel matrix to stay in the processor's cache.
BLOCK_ROWS = 1024


def assess(table: Table, model: TableModel) -> Calls:
    """`table` must hold the model's features, in its order."""
    predictor, values, count = model.predictor, table.values, len(table)
    probability = np.full(count, np.nan)
    features = np.full((count, DRIVERS), -1, np.int16)
    effects = np.zeros((count, DRIVERS))

    def assess_block(start: int) -> dict[int, str]:
        block = np.ascontiguousarray(values[start : start + BLOCK_ROWS])
        rows: slice | np.ndarray = slice(start, start + len(block))
        with np.errstate(over="ignore", invalid="ignore"):  # in rows that get an objection
            standard = predictor.domain.standardised(block)
            objections = predictor.domain.objections(block, standard, model.features)
        if objections:
            sound = np.delete(np.arange(len(block)), list(objections))
            block, standard, rows = block[sound], standard[sound], start + sound
        reasons = {start + row: reason for row, reason in objections.items()}
        if len(block):
            probability[rows] = chance = predictor.probability(block, standard)
            pushes = np.where(np.isnan(block), 0, predictor.effects(block, standard))
            features[rows], effects[rows] = _strongest(pushes, chance >= 0.5)
        return reasons

    reasons: dict[int, str] = {}
    # The blocks are the parallel work; BLAS threads within them would only fight for the cores.
    one_blas_thread = threadpool_limits(1, "blas") if count > BLOCK_ROWS else nullcontext()
    with one_blas_thread, ThreadPoolExecutor(os.cpu_count()) as pool:
        for found in pool.map(assess_block, range(0, count, BLOCK_ROWS)):
            reasons |= found
    reasons |= table.faults
    refused = sorted(reasons)
    probability[refused], features[refused] = np.nan, -1

    results = pl.DataFrame(
        {
            "id": table.ids,
            "probability": pl.Series(probability, nan_to_null=True),
            "decision": _decisions(probability, model),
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


def _strongest(pushes: np.ndarray, is_positive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The features that push hardest toward each row's side, and their shares of all pushes."""
    side = np.where(is_positive, 1.0, -1.0)
    toward = pushes * side[:, None]
    scale = side / np.maximum(np.abs(pushes).sum(axis=1), 1e-300)
    rows = np.arange(len(pushes))
    features, effects = [], []
    for _ in range(DRIVERS):
        best = toward.argmax(axis=1)
        features.append(np.where(toward[rows, best] > 0, best, -1))
        effects.append(np.round(toward[rows, best] * scale, 3))
        toward[rows, best] = 0
    return np.column_stack(features), np.column_stack(effects)


def _decisions(probability: np.ndarray, model: TableModel) -> pl.Series:
    sides = (Decision.BENIGN, Decision.MALIGNANT)
    if not model.target.is_malignancy:
        sides = (Decision.NEGATIVE, Decision.POSITIVE)
    names = [
        decision.value for decision in (*sides, Decision.INDETERMINATE, Decision.CANNOT_ASSESS)
    ]
    choice = np.where(model.predictor.is_clear(probability), probability >= 0.5, 2)
    return pl.Series(names, dtype=pl.Enum(names)).gather(np.where(np.isnan(probability), 3, choice))


def _remarks(table: Table, probability: np.ndarray, model: TableModel) -> pl.Series:
    """Why a case is indeterminate, and which of its values were estimated."""
    predictor = model.predictor
    close = (
        f"too close to call: the model answers under {predictor.negative_below:.3g} "
        f"and over {predictor.positive_above:.3g}"
    )
    remarks = pl.Series([close, None]).gather(predictor.is_clear(probability).astype(np.uint8))
    missing = np.isnan(table.values)
    rows = np.flatnonzero(missing.any(axis=1))
    if not len(rows):
        return remarks
    gaps = pl.DataFrame(missing[rows], orient="row")
    names = (pl.when(pl.nth(at)).then(pl.lit(name)) for at, name in enumerate(model.features))
    estimated = "missing, and estimated: " + pl.concat_str(names, separator=", ", ignore_nulls=True)
    joined = pl.concat_str(
        pl.lit(remarks.gather(rows)), estimated, separator="; ", ignore_nulls=True
    )
    return remarks.scatter(rows, gaps.select(joined).to_series())
