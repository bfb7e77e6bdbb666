"""Running a predictor over a table. Each row's result depends on that row alone."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from lobule.core.reasons import Reason, plain
from lobule.cytology.prediction.predictor import Predictor, Ruling
from lobule.tables.table import Table

ATTRIBUTIONS = 3
# Small enough for a block's kernel matrix to stay in the processor's cache.
BLOCK_ROWS = 1024


class Assessment(NamedTuple):
    """Arrays with an entry for each row of a table."""

    probability: np.ndarray
    """NaN for a row that was refused."""
    rulings: np.ndarray
    attributed_features: np.ndarray
    """The indices of the features with the largest attributions; -1 where there are no more."""
    attributions: np.ndarray
    refusals: dict[int, Reason]


def assess(table: Table, predictor: Predictor) -> Assessment:
    """Run a predictor over a table that holds its features, in its order."""
    values, count = table.values, len(table)
    probability, outcomes = np.empty(count), np.empty(count, np.int8)
    features = np.empty((count, ATTRIBUTIONS), np.int16)
    effects = np.empty((count, ATTRIBUTIONS))

    def assess_block(start: int) -> dict[int, Reason]:
        rows = slice(start, start + BLOCK_ROWS)
        block = np.ascontiguousarray(values[rows])
        probability[rows], features[rows], effects[rows], objections = _assess_block(
            block, predictor, table.feature_names
        )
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

    return Assessment(probability, outcomes, features, effects, refusals)


def _assess_block(
    block: np.ndarray, predictor: Predictor, names: tuple[str, ...]
) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict[int, Reason]]:
    """Probabilities, the strongest features and their attributions, and objections by row."""
    with np.errstate(over="ignore", invalid="ignore"):  # in rows that get an objection
        standard = predictor.distribution.standardised(block)
        objections = predictor.distribution.out_of_distribution(block, standard, names)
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
    features, strength = (
        np.empty((ATTRIBUTIONS, len(rows)), int),
        np.empty((ATTRIBUTIONS, len(rows))),
    )
    for rank in range(ATTRIBUTIONS):
        features[rank] = best = toward.argmax(axis=1)
        strength[rank] = toward[rows, best]
        toward[rows, best] = 0
    return np.where(strength > 0, features, -1).T, (strength * scale).round(3).T
