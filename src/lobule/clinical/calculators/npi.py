"""Nottingham Prognostic Index (Haybittle 1982, Galea 1992, Blamey 2007)."""

from functools import partial

import numpy as np

from lobule.clinical.calculation import Explanation
from lobule.clinical.calculators.scope import refuse_all_but_early_cancer
from lobule.clinical.engine import Calculator, Values
from lobule.clinical.inputs import NPI
from lobule.clinical.markers import UNKNOWN_MARKER
from lobule.clinical.refusals import Columns, Refusals
from lobule.core.reasons import because

_GROUPS = {
    "npi_group": ("excellent", "good", "moderate I", "moderate II", "poor", "very poor"),
    "npi_group_of_three": ("good", "moderate", "poor"),
}
_EDGES = (240, 340, 440, 540, 640)  # in hundredths, so that a 20 mm tumour lands exactly on one


def _compute(given: Columns, refusals: Refusals) -> dict[str, np.ndarray]:
    refusals.add(
        given["grade"] == UNKNOWN_MARKER, "grade", because("missing", "the NPI needs the grade")
    )
    node_stage = 1.0 + (given["nodes"] > 0) + (given["nodes"] > 3)
    hundredths = 2 * given["size_mm"] + 100 * (node_stage + given["grade"])
    group = np.searchsorted(_EDGES, hundredths)
    return {
        "node_stage": node_stage,
        "npi": hundredths / 100,
        "npi_group": group,
        "npi_group_of_three": group // 2,
    }


def _explain(given: Values, result: Values) -> Explanation:
    steps = {
        f"Node stage is {result['node_stage']} (1 for no positive node, 2 for one to three, "
        "3 for more).": True,
        f"0.2 × {given['size_mm'] / 10:g} cm + node stage {result['node_stage']} + grade "
        f"{given['grade']:g} = {result['npi']:g}.": True,
        "The groups end at 2.4, 3.4, 4.4, 5.4 and 6.4.": True,
    }
    notes = {
        "The index lies on an edge, and is put in the better group. Some sources use the worse.": (
            round(result["npi"] * 100, 6) in _EDGES
        ),
        "For operable cancer treated first by surgery. Only axillary nodes are counted.": True,
    }
    return Explanation.of(f"NPI {result['npi']:g}: {result['npi_group']} group", steps, notes)


CALCULATORS = {
    "": Calculator(
        NPI,
        _compute,
        _explain,
        whole=("node_stage",),
        words=_GROUPS,
        scope=partial(refuse_all_but_early_cancer, model="the NPI"),
    )
}
