"""PREDICT Breast: survival after surgery for early cancer, and what each treatment adds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from lobule.clinical.calculation import Chart, Explanation
from lobule.clinical.calculators.predict_hazards import Hazards, version_2, version_3
from lobule.clinical.calculators.scope import not_for, refuse_all_but_early_cancer
from lobule.clinical.engine import Calculator, Values, running_total
from lobule.clinical.inputs import PREDICT
from lobule.clinical.markers import UNKNOWN_MARKER
from lobule.clinical.refusals import Columns, Refusals
from lobule.core.reasons import because

HORIZONS = (5, 10, 15)
_AT_HORIZONS = slice(4, None, 5)
_EVERY_YEAR = slice(None)
_TREATMENTS = {
    "radiotherapy": "Radiotherapy",
    "hormone": "Hormone therapy",
    "chemo": "Chemotherapy",
    "trastuzumab": "Trastuzumab",
    "bisphosphonate": "Bisphosphonate",
}

Step = tuple[str, np.ndarray, np.ndarray]
"""A treatment, and the cumulative hazards of breast and other death once it has been added."""


def _breast_deaths_pct(breast: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Each year's deaths, shared between the two causes, and summed."""
    spared = np.exp(-np.pad([breast, other], ((0, 0), (1, 0), (0, 0))))
    of_breast, of_other = spared[:, :-1] - spared[:, 1:]
    alive = spared[0] * spared[1]
    return 100 * running_total(of_breast / (of_breast + of_other) * (alive[:-1] - alive[1:]))


def _scope(given: Columns, refusals: Refusals) -> None:
    refusals.add(given["sex"] == 1, "sex", not_for("PREDICT", "men"))
    refuse_all_but_early_cancer(given, refusals, "PREDICT")


@dataclass(frozen=True)
class _Version:
    name: str
    hazards: Callable[[Columns], Hazards]
    extension: float  # the log hazard ratio of ten years' hormone therapy, in years 11 to 15
    has_harms: bool

    def steps(self, given: Columns, hazards: Hazards, years: slice) -> Iterator[Step]:
        """Surgery, then each treatment on top of those before it."""
        chemo, irradiated = given["chemo_generation"], given["radiotherapy"] == 1
        hormone = (given["hormone_years"] > 0) & (given["er"] == 1)
        effects = {
            "radiotherapy": (
                np.log(0.82) * irradiated,
                np.log(1.02) * np.nan_to_num(given["heart_dose_gy"]) * irradiated,
            ),
            "hormone": (-0.3857 * hormone, 0),
            "chemo": (-0.248 * (chemo == 2) - 0.446 * (chemo == 3), np.log(1.2) * (chemo > 0)),
            "trastuzumab": (-0.3567 * given["trastuzumab"] * (given["her2"] == 1), 0),
            "bisphosphonate": (
                -0.198 * given["bisphosphonate"] * (given["postmenopausal"] != 0),
                0,
            ),
        }
        if not self.has_harms:
            del effects["radiotherapy"]
        cumulative = running_total(hazards.breast)
        breast, other = cumulative[years], hazards.other[years]
        after_ten_years = np.maximum(1 - cumulative[9] / breast, 0)
        yield "surgery", breast, other
        for treatment, (benefit, harm) in effects.items():
            breast = breast * np.exp(benefit)
            if treatment == "hormone":
                extended = hormone & (given["hormone_years"] == 10)
                breast = breast * (1 + after_ten_years * np.expm1(self.extension * extended))
            if self.has_harms:
                other = other * np.exp(harm)
            yield treatment, breast, other

    def compute(self, given: Columns, refusals: Refusals) -> dict[str, np.ndarray]:
        refusals.add(
            (given["grade"] == UNKNOWN_MARKER) & (given["er"] == 0) & (not self.has_harms),
            "grade",
            because(
                "missing",
                "PREDICT 2.2 needs the grade of an ER-negative cancer: "
                "unknown would count as grade 1",
            ),
        )
        refusals.add(
            (given["radiotherapy"] == 1) & np.isnan(given["heart_dose_gy"]) & self.has_harms,
            "heart_dose_gy",
            because("missing", "radiotherapy needs {@heart_dose_gy}, which decides its harm"),
        )
        hazards = self.hazards(given)
        steps = list(self.steps(given, hazards, _EVERY_YEAR))
        survival = [100 * np.exp(-b[_AT_HORIZONS] - o[_AT_HORIZONS]) for _, b, o in steps]
        curves = {"os_surgery": survival[0]}
        for (treatment, _, _), gain in zip(steps[1:], np.diff(survival, axis=0), strict=True):
            curves[f"gain_{treatment}"] = gain
        curves["os_treated"] = survival[-1]
        results = {"pi_year1" if self.has_harms else "pi": hazards.breast_index}
        results["mi"] = hazards.other_index
        if self.has_harms:
            curves["breast_death_treated"] = _breast_deaths_pct(*steps[-1][1:])[_AT_HORIZONS]
        else:
            curves["os_no_cancer"] = 100 * np.exp(-hazards.other[_AT_HORIZONS])
            curves["breast_death_surgery"] = _breast_deaths_pct(*steps[0][1:])[_AT_HORIZONS]
        for index, year in enumerate(HORIZONS):
            results |= {f"{name}_{year}": curve[index] for name, curve in curves.items()}
        if not self.has_harms:
            results["extended_gain_after_5y"] = self._extended_gain(given, hazards)
        return results

    def _extended_gain(self, given: Columns, hazards: Hazards) -> np.ndarray:
        """For a woman alive after five years of hormone therapy: what five more add at year 15."""
        spared = []
        for years in (5, 10):
            plan = {**given, "hormone_years": np.full_like(given["age"], years)}
            *_, (_, breast, other) = self.steps(plan, hazards, _AT_HORIZONS)
            spared.append(np.exp(breast[0] - breast[2]))
        not_dying_otherwise = 1 - np.exp(-other[0]) + np.exp(-other[2])
        gain = 100 * not_dying_otherwise * (spared[1] - spared[0])
        return np.where((given["er"] == 1) & (given["hormone_years"] > 0), gain, np.nan)

    def _chart(self, given: Values, treatments: dict[str, str]) -> Chart:
        columns = {name: np.array([value]) for name, value in given.items()}
        names = {"surgery": "Surgery alone"} | {t: f"+ {label}" for t, label in treatments.items()}
        curves = {
            names[step]: (100.0, *(100 * np.exp(-breast - other))[:, 0].round(3).tolist())
            for step, breast, other in self.steps(columns, self.hazards(columns), _EVERY_YEAR)
            if step in names
        }
        title = f"Overall survival (PREDICT {self.name})"
        return Chart(title, "Years after surgery", "Alive, %", tuple(map(float, range(16))), curves)

    def explain(self, given: Values, result: Values) -> Explanation:
        def row(label: str, name: str, style: str) -> tuple[str, ...]:
            return label, *(style.format(result[f"{name}_{year}"]) for year in HORIZONS)

        treatments = {t: label for t, label in _TREATMENTS.items() if result.get(f"gain_{t}_15")}
        is_conditional = "bisphosphonate" in treatments and given["postmenopausal"] != 1
        if is_conditional:
            treatments["bisphosphonate"] += ", if past the menopause"
        table = [("", *(f"{year} years" for year in HORIZONS))]
        table.append(row("Surgery alone", "os_surgery", "{:.1f}%"))
        table += [row(label, f"gain_{name}", "{:+.1f}") for name, label in treatments.items()]
        if treatments:
            table.append(row("With these treatments", "os_treated", "{:.1f}%"))
        headline = f"Ten-year survival {result['os_surgery_10']:.0f}% with surgery alone"
        treated_pct = result["os_treated_10"]
        if is_conditional:
            treated_pct -= result["gain_bisphosphonate_10"]
        if treatments.keys() - ({"bisphosphonate"} if is_conditional else set()):
            headline += f", {treated_pct:.0f}% with treatment"
        if is_conditional:
            headline += "; the bisphosphonate is left out, as the menopause is not recorded"
        steps = {
            f"The prognostic index is {result.get('pi', result.get('pi_year1')):.3f} for breast "
            f"cancer death, and {result['mi']:.3f} for other causes.": True,
            "Each scales a baseline hazard. Survival is the chance of escaping both.": True,
            "Gains are percentage points, each on top of those above it.": treatments,
        }
        return Explanation.of(
            f"{headline} (PREDICT {self.name})",
            steps,
            self._notes(given, result),
            table=tuple(table),
            chart=self._chart(given, treatments),
        )

    def _notes(self, given: Values, result: Values) -> dict[str, object]:
        gains = [value for name, value in result.items() if name.startswith("gain_")]
        trastuzumab = given["trastuzumab"] == 1
        return {
            "A negative gain means that the treatment's harm outweighs its benefit.": min(gains)
            < 0,
            "The grade is unknown, so an average grade of 2.13 was used.": (
                given["grade"] == UNKNOWN_MARKER
            ),
            "HER2 is equivocal, and counts as unknown until there is an ISH result.": given[
                "her2_equivocal"
            ],
            "An equivocal progesterone receptor or Ki-67 counts as unknown.": given["pr_equivocal"]
            or given["ki67_equivocal"],
            "Ki-67 plays no part in ER-negative disease.": given["ki67"] != UNKNOWN_MARKER
            and not given["er"],
            "Version 2.2 does not use how an ER-negative cancer was found.": not (
                self.has_harms or given["er"]
            )
            and given["detection"] != 2,
            "HER2's two tests are discordant. Either makes it positive: review both.": given[
                "her2_discordant"
            ],
            "A heart dose counts only with radiotherapy, and only in version 3.1.": (
                given["heart_dose_gy"] > 0 and not (self.has_harms and given["radiotherapy"])
            ),
            "Hormone therapy adds nothing in ER-negative disease.": (
                given["hormone_years"] and not given["er"]
            ),
            "Trastuzumab adds nothing unless HER2 is positive.": trastuzumab and given["her2"] != 1,
            "PREDICT's own form offers trastuzumab only with chemotherapy.": (
                trastuzumab and not given["chemo_generation"]
            ),
            "PREDICT offers a bisphosphonate only after the menopause, so it adds nothing here.": (
                given["bisphosphonate"] and given["postmenopausal"] == 0
            ),
            "The menopause plays no part without a bisphosphonate.": (
                given["postmenopausal"] in (0, 1) and not given["bisphosphonate"]
            ),
            "With a heart dose of 0 Gy, no harm from radiotherapy is counted.": (
                self.has_harms and given["radiotherapy"] and not given["heart_dose_gy"]
            ),
            "Version 2.2 does not use radiotherapy, smoking or the progesterone receptor.": (
                not self.has_harms
                and (given["radiotherapy"] or given["smoker"] or given["pr"] != UNKNOWN_MARKER)
            ),
            "These are averages for similar women in England, not a forecast for one person.": True,
        }


CALCULATORS = {
    version.name: Calculator(PREDICT, version.compute, version.explain, version.name, scope=_scope)
    for version in (
        _Version("2.2", version_2, extension=-0.26, has_harms=False),
        _Version("3.1", version_3, extension=-0.301, has_harms=True),
    )
}
