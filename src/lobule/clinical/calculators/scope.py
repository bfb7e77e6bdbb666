"""Whom the two prognostic models are not for."""

from lobule.clinical.inputs import M_CATEGORIES, SITES
from lobule.clinical.refusals import Columns, Refusals
from lobule.clinical.tnm import T
from lobule.core.reasons import Reason, because


def not_for(model: str, whom: str) -> Reason:
    return because("out_of_scope", "{model} is not for {whom}", model=model, whom=whom)


def refuse_all_but_early_cancer(given: Columns, refusals: Refusals, model: str) -> None:
    for rows, field, whom in (
        (given["neoadjuvant"] == 1, "neoadjuvant", "a cancer treated before surgery"),
        (given["t"] == T("Tis"), "t", "in-situ disease"),
        (given["t"] == T("T0"), "t", "a cancer with no primary tumour"),
        (given["t"] >= T("T4"), "t", "locally advanced (T4) disease"),
        (given["m"] == M_CATEGORIES.index("M1"), "m", "metastatic disease"),
        (given["recurrent"] == 1, "recurrent", "recurrent or already treated cancer"),
        *((given[site] > 0, site, "a cancer in nodes beyond the axilla") for site in SITES),
    ):
        refusals.add(rows, field, not_for(model, whom))
