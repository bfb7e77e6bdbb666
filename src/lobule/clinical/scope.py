"""Who the prognostic models are not for."""

from lobule.clinical.engine import Columns, Refusals
from lobule.clinical.inputs import M_CATEGORIES, T_CATEGORIES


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
