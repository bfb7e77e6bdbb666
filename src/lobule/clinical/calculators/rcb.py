"""Residual cancer burden after chemotherapy (Symmans, 2007)."""

import numpy as np

from lobule.clinical.calculation import Explanation
from lobule.clinical.engine import Calculator, Values
from lobule.clinical.inputs import ITC, RCB
from lobule.clinical.refusals import Columns, Refusals
from lobule.core.reasons import because

_EXTENTS = {"RCB-I": "minimal", "RCB-II": "moderate", "RCB-III": "extensive"}
_CLASSES = ("pCR", *_EXTENTS)
_UPPER_LIMITS = (0, 1.36, 3.28)
_EXPONENT = 0.17


def _terms(given: Values) -> tuple[np.ndarray, np.ndarray]:
    """What the breast and the nodes each add to the index."""
    diameter_mm = np.sqrt(given["bed_1_mm"] * given["bed_2_mm"])
    invasive = (1 - np.nan_to_num(given["in_situ"]) / 100) * given["cellularity"] / 100
    nodal = 4 * (1 - 0.75 ** np.ceil(given["nodes"]))
    metastasis_mm = np.nan_to_num(given["largest_metastasis_mm"])
    return 1.4 * (invasive * diameter_mm) ** _EXPONENT, (nodal * metastasis_mm) ** _EXPONENT


def _compute(given: Columns, refusals: Refusals) -> dict[str, np.ndarray]:
    for name, is_needed, template in (
        ("in_situ", given["cellularity"] > 0, "cancer in the bed needs {@in_situ}"),
        (
            "largest_metastasis_mm",
            given["nodes"] > 0,
            "a positive node needs {@largest_metastasis_mm}",
        ),
    ):
        refusals.add(is_needed & np.isnan(given[name]), name, because("missing", template))
    template = "{@nodes} is 0, and isolated tumour cells are left: the index needs their nodes"
    refusals.add(given["deposit"] == ITC, "nodes", because("out_of_scope", template))
    index = np.add(*_terms(given))
    return {"rcb": index, "rcb_class": np.searchsorted(_UPPER_LIMITS, np.nan_to_num(index))}


def _explain(given: Values, result: Values) -> Explanation:
    index, name = result["rcb"], result["rcb_class"]
    breast, nodes = _terms(given)
    steps = {
        f"The invasive cancer in a bed of {given['bed_1_mm']:g} × {given['bed_2_mm']:g} mm adds "
        f"{breast:.3f}, and the nodes add {nodes:.3f}.": True,
        "0 is a complete response. RCB-I ends at 1.36, and RCB-II at 3.28.": True,
    }
    notes = {
        "The index lies at the limit of two classes. Sources differ on where the limit itself "
        "falls.": round(index, 2) in _UPPER_LIMITS[1:],
        f"The cellularity is read as {given['cellularity']:g}%, and not as a fraction.": (
            0 < given["cellularity"] < 1
        ),
        "In situ disease alone does not count as residual cancer.": given["in_situ"] == 100,
        "For a resection after chemotherapy, and not for a cancer treated first by surgery.": True,
    }
    headline = "Complete pathological response (pCR, index 0)"
    if index:
        headline = f"{name}: {_EXTENTS[name]} residual disease (index {index:.3f})"
    return Explanation.of(headline, steps, notes)


CALCULATORS = {"": Calculator(RCB, _compute, _explain, words={"rcb_class": _CLASSES})}
