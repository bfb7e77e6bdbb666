"""Classifying tables, against pandas and scikit-learn with the same models and equal results.

The tables are WDBC cases drawn with replacement, each value moved by about 1%. Both commands start
a new interpreter, load a saved model, read a CSV file and write one (see classify_peer.py).
The forest has 100 trees and is already loaded. `lobule.classify` gets one case as a mapping, finds
its columns, checks it and gives a decision with its drivers; `predict_proba` gets an array.
"""

import sys
from pathlib import Path

import joblib
import numpy as np
import polars as pl
from msgspec.structs import astuple
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import StandardScaler

import lobule
from benchmarks.timing import LOBULE, WORK, command, faster, setting, side_by_side
from lobule.cytology.columns.wisconsin import LENGTH_POWERS, WDBC, proportions
from lobule.cytology.fitting.methods import METHODS
from lobule.cytology.model import load_model

FOLDER = WORK / "classify"
PEER = Path(__file__).with_name("classify_peer.py")


def rows():
    FOLDER.mkdir(parents=True, exist_ok=True)
    values, is_benign = load_breast_cancer(return_X_y=True)
    yield _forest_row(values, is_benign == 0)
    _save_peer_model(values, is_benign == 0)
    start_up = _command_seconds(values, 10, repeats=5)
    count = int(setting("ROWS", 1_000_000))
    ours, theirs = _command_seconds(values, count, repeats=2)
    work, peer = f"`lobule classify`, {count:,} rows", "pandas and scikit-learn"
    yield faster("`lobule classify`, 10 rows (start-up)", start_up[0], peer, start_up[1])
    yield faster(f"{work}, whole command", ours, peer, theirs)
    yield faster(f"{work}, net of start-up", ours - start_up[0], peer, theirs - start_up[1])


def _as_trained(*arrays):
    """In the order in which Lobule shows rows to a learner, so that both grow the same model."""
    order = np.random.default_rng(0).permutation(len(arrays[0]))
    return [array[order] for array in arrays]


def _forest_row(values, truth):
    table = pl.DataFrame(values, schema=WDBC.features).with_columns(malignant=truth)
    lobule.fit(table, "forest", folds=2).save(FOLDER / "forest.json")
    ours = load_model(FOLDER / "forest.json")
    theirs = METHODS["forest"].learners[0].build(0, 30).fit(*_as_trained(values, truth))
    unseen = values * np.random.default_rng(1).normal(1, 0.05, values.shape)
    assert np.allclose(
        ours.predictor.members[0].scorer.votes(unseen), theirs.predict_proba(unseen)[:, 1]
    )
    case = dict(zip(WDBC.features, values[0].tolist(), strict=True))
    assert lobule.classify(case, ours)[0].decision == "malignant"
    mine, peer = side_by_side(
        lambda: lobule.classify(case, ours)[0],
        lambda: theirs.predict_proba(values[:1]),
        repeats=200,
    )
    return faster("`lobule.classify`, one case, a forest", mine, "scikit-learn", peer)


def _peer_ensemble(predictor, values, truth):
    scaler = StandardScaler().fit(np.sqrt(values))
    training = _as_trained(scaler.transform(np.sqrt(values)), truth)
    members = [
        (learner.build(0, values.shape[1]).fit(*training), member.slope, member.intercept)
        for learner, member in zip(METHODS["default"].learners, predictor.members, strict=True)
    ]
    return {
        "scaler": scaler,
        "members": members,
        "calibration": astuple(predictor.calibration),
        "below": predictor.negative_below,
    }


def _save_peer_model(values, truth):
    shipped = load_model("wdbc").predictor
    model = _peer_ensemble(shipped, values, truth) | {
        "features": list(WDBC.features),
        "low": shipped.distribution.low,
        "high": shipped.distribution.high,
        "above": shipped.positive_above,
        "length_powers": LENGTH_POWERS,
        "scale_free": _peer_ensemble(shipped.scale_free, proportions(values), truth),
    }
    joblib.dump(model, FOLDER / "peer.joblib")


def _command_seconds(values, count, repeats):
    table, ours, theirs = (FOLDER / f"{name}-{count}.csv" for name in ("cases", "ours", "theirs"))
    if not table.exists():
        random = np.random.default_rng(count)
        drawn = values[random.integers(len(values), size=count)]
        cases = pl.DataFrame(drawn * random.normal(1, 0.01, drawn.shape), schema=WDBC.features)
        cases.select(pl.all().round_sig_figs(4)).with_row_index("id", 1).write_csv(table)
    ours.unlink(missing_ok=True)
    seconds = side_by_side(
        command(LOBULE, "classify", table, "--out", ours),
        command(sys.executable, PEER, FOLDER / "peer.joblib", table, theirs),
        repeats=repeats,
        warm=count < 1000,
    )
    mine, peer = pl.read_csv(ours), pl.read_csv(theirs)
    assert np.allclose(mine["probability"], peer["probability"], atol=2e-5, equal_nan=True)
    for column in ("decision", "driver_1"):  # but for a case that lies on a threshold
        assert (mine[column] == peer[column]).mean() > 0.9999
    return seconds
