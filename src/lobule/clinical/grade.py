"""Nottingham histological grade (Elston and Ellis, 1991)."""

import numpy as np

from lobule.clinical.calculation import Explanation
from lobule.clinical.engine import Calculator, Columns, Refusals, Values
from lobule.clinical.inputs import NOTTINGHAM

_SCORES = ("tubule_score", "nuclear_score", "mitotic_score")


def mitotic_limits(field_diameter_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The highest counts that score 1 and 2. This reproduces every row of the published table."""
    tabled_mm = np.floor(field_diameter_mm * 100 + 0.5 + 1e-9) / 100
    area_mm2 = 10 * np.pi * (tabled_mm / 2) ** 2
    return np.floor(3.65 * area_mm2), np.floor(7.3 * area_mm2)


def _compute(given: Columns, refusals: Refusals) -> dict[str, np.ndarray]:
    share, count = given["tubule_pct"], given["mitotic_count"]
    low, high = mitotic_limits(given["field_diameter_mm"])
    refusals.add(
        ~np.isnan(count) & np.isnan(low) & np.isnan(given["mitotic_score"]),
        "field_diameter_mm",
        "a mitotic count cannot be scored without field_diameter_mm",
    )
    measured = {
        "tubule_score": np.select([share > 75, share >= 10, share < 10], [1, 2, 3], np.nan),
        "mitotic_score": np.select([count <= low, count <= high, count > high], [1, 2, 3], np.nan),
    }
    scores = {}
    for name in _SCORES:
        derived = measured.get(name, given[name])
        refusals.add(abs(derived - given[name]) > 0, name, f"{name} disagrees with its measurement")
        scores[name] = np.fmax(derived, given[name])
        refusals.add(np.isnan(scores[name]), name, f"no grade (GX): {name} is missing")
    total = np.sum(list(scores.values()), axis=0)
    return {**scores, "total_score": total, "grade": 1.0 + (total > 5) + (total > 7)}


def _explain(given: Values, result: Values) -> Explanation:
    share, count = given["tubule_pct"], given["mitotic_count"]
    low, high = mitotic_limits(given["field_diameter_mm"])
    tubules, nuclei, mitoses = (result[name] for name in _SCORES)
    steps = {
        f"Tubules in {share:g}% of the tumour score {tubules}.": share >= 0,
        f"{count:g} mitoses score {mitoses}: in this field, up to {low:g} score 1 and up to "
        f"{high:g} score 2.": count + low >= 0,
        f"Tubules {tubules} + nuclei {nuclei} + mitoses {mitoses} = {result['total_score']}.": True,
        "3 to 5 is grade 1, 6 or 7 is grade 2, and 8 or 9 is grade 3.": True,
    }
    notes = {"For invasive carcinoma in tissue sections, not for cytology or DCIS.": True}
    return Explanation.of(f"Grade {result['grade']} ({result['total_score']} of 9)", steps, notes)


CALCULATORS = {
    "": Calculator(NOTTINGHAM, _compute, _explain, whole=(*_SCORES, "total_score", "grade"))
}
