"""Nottingham histological grade (Elston and Ellis, 1991)."""

import numpy as np

from lobule.clinical.calculation import Explanation
from lobule.clinical.engine import Calculator, Values
from lobule.clinical.fields import setting
from lobule.clinical.inputs import NOTTINGHAM
from lobule.clinical.nottingham import SCORES, grade_of, mitotic_limits
from lobule.clinical.refusals import Columns, Refusals
from lobule.core.reasons import because


def _compute(given: Columns, refusals: Refusals) -> dict[str, np.ndarray]:
    refusals.add(
        ~np.isnan(given["mitotic_count"]) & np.isnan(given["mitotic_score"]),
        "field_diameter_mm",
        because("missing", "a mitotic count cannot be scored without {@field_diameter_mm}"),
    )
    for name in SCORES:
        missing = because("missing", "no grade (GX): {field} is missing", field=setting(name))
        refusals.add(np.isnan(given[name]), name, missing)
    scores = {name: given[name] for name in SCORES}
    total = np.sum(list(scores.values()), axis=0)
    return {**scores, "total_score": total, "grade": grade_of(total)}


def _explain(given: Values, result: Values) -> Explanation:
    share, count = given["tubule_pct"], given["mitotic_count"]
    low, high = mitotic_limits(given["field_diameter_mm"])
    tubules, nuclei, mitoses = (result[name] for name in SCORES)
    steps = {
        f"Tubules in {share:g}% of the tumour score {tubules}.": share >= 0,
        f"{count:g} mitoses score {mitoses}: in this field, up to {low:g} score 1 and up to "
        f"{high:g} score 2.": count + low >= 0,
        f"Tubules {tubules} + nuclei {nuclei} + mitoses {mitoses} = {result['total_score']}.": True,
        "3 to 5 is grade 1, 6 or 7 is grade 2, and 8 or 9 is grade 3.": True,
    }
    notes = {
        "The mitotic score stands as given: it takes a count and a field diameter to check it.": (
            count >= 0
        )
        != (low >= 0),
        "For invasive carcinoma in tissue sections, not for cytology or DCIS.": True,
    }
    return Explanation.of(f"Grade {result['grade']} ({result['total_score']} of 9)", steps, notes)


CALCULATORS = {
    "": Calculator(NOTTINGHAM, _compute, _explain, whole=(*SCORES, "total_score", "grade"))
}
