"""Refusals that several calculators share."""

import numpy as np

from lobule.clinical.engine import Columns, Refusals
from lobule.clinical.inputs import ITC, M_CATEGORIES, MICRO, T_CATEGORIES


def refuse_nodes_at_odds_with_deposit(
    given: Columns, refusals: Refusals, has_no_positive_node: np.ndarray
) -> None:
    refusals.add(
        (given["nodes"] > 0) & (given["deposit"] >= ITC),
        "nodes",
        "nodes with only isolated tumour cells or molecular findings do not count as positive",
    )
    refusals.add(
        has_no_positive_node & (given["deposit"] <= MICRO),
        "deposit",
        "a metastasis is given, but no positive node",
    )


def refuse_all_but_early_cancer(given: Columns, refusals: Refusals, model: str) -> None:
    for rows, field, whom in (
        (given["t"] == T_CATEGORIES.index("Tis"), "t", "in-situ disease"),
        (given["t"] == T_CATEGORIES.index("T0"), "t", "a cancer with no primary tumour"),
        (given["t"] >= T_CATEGORIES.index("T4"), "t", "locally advanced (T4) disease"),
        (given["m"] == M_CATEGORIES.index("M1"), "m", "metastatic disease"),
        (given["neoadjuvant"] == 1, "neoadjuvant", "a cancer treated before surgery"),
        (given["recurrent"] == 1, "recurrent", "recurrent or already treated cancer"),
    ):
        refusals.add(rows, field, f"{model} is not for {whom}")
    refuse_nodes_at_odds_with_deposit(given, refusals, given["nodes"] == 0)
