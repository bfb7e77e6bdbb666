"""Real cases for a first look."""

import numpy as np
import polars as pl
from msgspec.structs import replace
from sklearn.datasets import load_breast_cancer

from lobule.cytology.calls import Call
from lobule.cytology.classify import classify
from lobule.cytology.fitting.examples import examples_of
from lobule.cytology.fitting.methods import METHODS
from lobule.cytology.fitting.training import train
from lobule.cytology.model import load_model
from lobule.cytology.reading import read_table


def classify_held_out(count: int = 8, seed: int = 0) -> list[tuple[Call, str]]:
    """WDBC cases drawn at random, each with its true diagnosis.

    The shipped model has seen them all, so its recipe is trained again on the other cases.
    """
    data = load_breast_cancer()
    cases = pl.DataFrame(data.data, schema=data.feature_names.tolist()).with_columns(
        id=pl.format("WDBC {}", pl.int_range(1, pl.len() + 1)),
        diagnosis=pl.Series(data.target_names[data.target]),
    )
    order = np.random.default_rng(seed).permutation(cases.height)
    shown, others = cases[np.sort(order[:count])], cases[order[count:]]
    predictor = train(METHODS["default"], examples_of(read_table(others)), seed)
    calls = classify(shown, replace(load_model("wdbc"), predictor=predictor))
    return list(zip(calls, shown["diagnosis"], strict=True))
