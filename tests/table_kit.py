"""Tables for tests: WDBC as scikit-learn packages it, and made-up ones."""

from functools import cache

import numpy as np
import polars as pl
from sklearn.datasets import load_breast_cancer

from lobule.cytology.columns.wisconsin import WDBC


@cache
def wdbc():
    values, is_benign = load_breast_cancer(return_X_y=True)
    return pl.DataFrame(values, schema=WDBC.features).select(
        pl.format("00{}", pl.int_range(pl.len())).alias("id"),
        pl.Series("diagnosis", np.where(is_benign, "B", "M")),
        pl.all(),
    )


def two_clouds(rows=80, seed=0, gap=2.5):
    """Only `signal` tells the classes apart."""
    random = np.random.default_rng(seed)
    is_malignant = np.arange(rows) % 2 == 1
    return pl.DataFrame(
        {
            "id": [f"case {row}" for row in range(rows)],
            "noise": random.normal(size=rows).round(4),
            "signal": (random.normal(size=rows) + gap * is_malignant).round(4),
            "size": random.uniform(5, 9, rows).round(4),
            "diagnosis": np.where(is_malignant, "malignant", "benign"),
        }
    )
