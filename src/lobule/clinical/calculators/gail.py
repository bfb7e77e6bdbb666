"""The Gail model (NCI's Breast Cancer Risk Assessment Tool), as in the R package BCRA 2.1.2."""

from itertools import product

import numpy as np
from numpy.typing import ArrayLike

import lobule.clinical.calculators.gail_rates as rates
from lobule.clinical.calculation import Chart, Explanation
from lobule.clinical.calculators.scope import not_for
from lobule.clinical.engine import Calculator, Values, running_total
from lobule.clinical.inputs import GAIL, NO_BIRTH, RISK_FACTORS, UNKNOWN
from lobule.clinical.refusals import Columns, Refusals
from lobule.core.reasons import because

LIFETIME_AGE = 90
ELEVATED_5Y_PCT = 1.67

_WHITE, _BLACK, _HISPANIC_US, _HISPANIC_FOREIGN, _ASIAN = range(5)
# For races 1 to 11: the set of coefficients, and the rates.
_RACES = (
    (_WHITE, rates.WHITE_1983_87),
    (_BLACK, rates.BLACK),
    (_HISPANIC_US, rates.HISPANIC_US_BORN),
    (_WHITE, rates.WHITE_1983_87),
    (_HISPANIC_FOREIGN, rates.HISPANIC_FOREIGN_BORN),
    (_ASIAN, rates.CHINESE),
    (_ASIAN, rates.JAPANESE),
    (_ASIAN, rates.FILIPINO),
    (_ASIAN, rates.HAWAIIAN),
    (_ASIAN, rates.OTHER_PACIFIC_ISLANDER),
    (_ASIAN, rates.OTHER_ASIAN),
)
_SET = np.array([group for group, _ in _RACES])
# Both are indexed by incidence or mortality, age band, race.
_RATES = np.array([pair for _, pair in _RACES]).transpose(1, 2, 0) / 1e5
_AVERAGE_RATES = np.where(_SET == _WHITE, np.array(rates.WHITE_1992_96)[..., None] / 1e5, _RATES)
_BAND_STARTS = np.arange(20.0, LIFETIME_AGE, 5)[:, None]
_BANDS_UNDER_50 = 6

# Biopsies, menarche, first birth, relatives, biopsies from age 50, first birth × relatives.
_COEFFICIENTS = np.array(
    [
        (0.5292641686, 0.0940103059, 0.2186262218, 0.9583027845, -0.2880424830, -0.1908113865),
        (0.1822121131, 0.2672530336, 0, 0.4757242578, -0.1119411682, 0),
        (0.0970783641, 0, 0.2318368334, 0.166685441, 0, 0),
        (0.4798624017, 0.2593922322, 0.4669246218, 0.9076679727, 0, 0),
        (0.55263612260619, 0.07499257592975, 0.27638268294593, 0.79185633720481, 0, 0),
    ]
)
# One minus the attributable risk, under 50 and from 50.
_BASELINE_SHARE = np.array(
    [
        (0.5788413, 0.5788413),
        (0.72949880, 0.74397137),
        (0.749294788397, 0.778215491668),
        (0.428864989813, 0.450352338746),
        (0.47519806426735, 0.50316401683903),
    ]
)
# The highest score that each set tells apart, for biopsies, menarche and relatives.
_TOP_SCORES = np.array([(2, 2, 2), (2, 1, 2), (1, 0, 1), (1, 2, 1), (2, 2, 1)])
# First birth under 20 or unknown, under 25, under 30, from 30, and none.
_BIRTH_SCORES = np.array(
    [(0, 1, 2, 3, 2), (0, 0, 0, 0, 0), (0, 1, 1, 2, 2), (0, 1, 1, 2, 2), (0, 1, 2, 3, 2)]
)
_SPANS = ("absolute", "five_year", "lifetime")
_SCORES = ("cat_biopsies", "cat_menarche", "cat_first_birth", "cat_relatives")


def _known(column: np.ndarray) -> np.ndarray:
    return np.where(column >= NO_BIRTH, np.nan, column)


def _scope(given: Columns, refusals: Refusals) -> None:
    age = given["age"]
    for field, whom in (
        ("sex", "men"),
        ("prior_cancer", "a woman with past or present breast cancer, DCIS or LCIS"),
        ("hereditary", "a woman with a BRCA variant or another hereditary syndrome"),
        ("chest_radiotherapy", "a woman who had chest radiotherapy for Hodgkin lymphoma"),
    ):
        refusals.add(given[field] == 1, field, not_for("the Gail model", whom))
    unoffered = ((age < 35) | (age >= 86)) & (given["any_age"] == 0)
    ages = because("out_of_scope", "the Gail model is for women aged 35 to 85")
    refusals.add(unoffered | (age < 20) | (age >= 90), "age", ages)
    refusals.add(
        ~(_known(given["n_biopsies"]) > 0) & (given["atypical_hyperplasia"] != UNKNOWN),
        "atypical_hyperplasia",
        because(
            "missing",
            "{@atypical_hyperplasia} needs a biopsy: give {@n_biopsies}, or leave it unknown",
        ),
    )


def _risk_pct(
    incidence: np.ndarray, mortality: np.ndarray, age: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """Each woman's risk from `age` to each row of `ends`, given hazards by band and woman."""
    hazard = incidence + mortality
    starts = np.clip(age, _BAND_STARTS, _BAND_STARTS + 5)
    passed = hazard * (_BAND_STARTS + 5 - starts)
    free = np.exp(-running_total(passed))
    free_before = np.vstack([np.ones_like(age), free[:-1]])
    share = incidence / hazard
    in_band = share * (free_before - free)
    before_band = running_total(in_band) - in_band
    last = np.searchsorted(_BAND_STARTS[1:, 0], ends), np.arange(len(age))
    leaving = -np.expm1(-hazard[last] * (ends - starts[last]))
    return 100 * (before_band[last] + share[last] * free_before[last] * leaving)


def _risks(
    given: Columns, under_50: np.ndarray, from_50: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Her risks and the average woman's, from her relative risks."""
    race = _race(given)
    incidence, mortality = _RATES.take(race, axis=2)
    incidence[:_BANDS_UNDER_50] *= under_50 * _BASELINE_SHARE[_SET[race], 0]
    incidence[_BANDS_UNDER_50:] *= from_50 * _BASELINE_SHARE[_SET[race], 1]
    average = _AVERAGE_RATES.take(race, axis=2)
    age = given["age"]
    return _risk_pct(incidence, mortality, age, ends), _risk_pct(average[0], average[1], age, ends)


def _race(given: Columns) -> np.ndarray:
    return np.nan_to_num(given["race"], nan=1).astype(int) - 1


def _relative_risks(given: Columns) -> dict[str, np.ndarray]:
    """The four scores and the two relative risks. Unknowns count as the model's own rules say."""
    group = _SET[_race(given)]
    top = _TOP_SCORES[group].T
    first_birth, first_period = given["age_first_birth"], given["age_menarche"]
    biopsies = np.minimum(np.nan_to_num(_known(given["n_biopsies"])), top[0])
    menarche = np.minimum(1.0 * (first_period < 14) + (first_period < 12), top[1])
    birth = _BIRTH_SCORES[group, np.digitize(first_birth, (20, 25, 30, NO_BIRTH, UNKNOWN)) % 5]
    relatives = np.minimum(np.nan_to_num(_known(given["n_relatives"])), top[2])
    atypia = given["atypical_hyperplasia"]
    b = _COEFFICIENTS[group].T
    under_50 = np.select([atypia == 0, atypia == 1], [0.93, 1.82], 1) * np.exp(
        b[0] * biopsies + b[1] * menarche + b[2] * birth + (b[3] + b[5] * birth) * relatives
    )
    return {
        **dict(zip(_SCORES, (biopsies, menarche, birth.astype(float), relatives), strict=True)),
        "rr_under_50": under_50,
        "rr_50_plus": under_50 * np.exp(b[4] * biopsies),
    }


def _extremes(given: Columns) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Her lowest and highest relative risks, whatever the answers that are missing.

    Each answer's ends are tried in every mix, as a late first birth lowers the risk of a woman
    with two affected relatives, and raises that of others.
    """
    latest_birth = np.where(given["age"] >= 30, 30, NO_BIRTH)
    mixes = product(((0, UNKNOWN), (1, 0), (2, 1)), (14, 11), (False, True), (0, 2))
    tried = []
    for (biopsies, atypia), menarche, is_late, relatives in mixes:
        ends: dict[str, ArrayLike] = {
            "n_biopsies": biopsies,
            "age_menarche": menarche,
            "age_first_birth": latest_birth if is_late else 19,
            "n_relatives": relatives,
        }
        answers = {n: np.where(given[n] == UNKNOWN, end, given[n]) for n, end in ends.items()}
        answers["atypical_hyperplasia"] = np.where(
            given["n_biopsies"] == UNKNOWN, atypia, given["atypical_hyperplasia"]
        )
        risks = _relative_risks({**given, **answers})
        tried.append((risks["rr_under_50"], risks["rr_50_plus"]))
    under_50, from_50 = (np.array(risks) for risks in zip(*tried, strict=True))
    now = np.where(given["age"] < 50, under_50, from_50)
    women = np.arange(len(latest_birth))
    return {
        end: (under_50[mix, women], from_50[mix, women])
        for end, mix in (("low", now.argmin(axis=0)), ("high", now.argmax(axis=0)))
    }


def _compute(given: Columns, refusals: Refusals) -> dict[str, np.ndarray]:
    results = _relative_risks(given)
    soon = np.minimum(given["age"] + 5, LIFETIME_AGE)
    asked = np.where(np.isnan(given["age_end"]), soon, given["age_end"])
    ends = np.array([asked, soon, np.full_like(soon, LIFETIME_AGE)])
    hers, average = _risks(given, results["rr_under_50"], results["rr_50_plus"], ends)
    ranges = {"low": hers.copy(), "high": hers.copy()}
    unsure = np.any([given[name] == UNKNOWN for name in RISK_FACTORS], axis=0)
    if unsure.any():
        some = {name: column[unsure] for name, column in given.items()}
        for end, risks in _extremes(some).items():
            ranges[end][:, unsure] = _risks(some, *risks, ends[:, unsure])[0]
    for row, span in enumerate(_SPANS):
        results[f"{span}_risk_pct"] = hers[row]
        results[_average_of(span)] = average[row]
    for row, span in enumerate(_SPANS):
        results |= {f"{span}_{end}_pct": risks[row] for end, risks in ranges.items()}
    return results


def _average_of(span: str) -> str:
    return "average_risk_pct" if span == "absolute" else f"{span}_average_pct"


def _chart(given: Values, is_a_range: bool) -> Chart:
    ages = np.append(np.arange(given["age"], LIFETIME_AGE), LIFETIME_AGE)
    columns = {name: np.array([value]) for name, value in given.items()}
    (low, average), (high, _) = (
        _risks(columns, *risks, ages[:, None]) for risks in _extremes(columns).values()
    )
    curves = {"Her lowest": low, "Her highest": high} if is_a_range else {"This woman": low}
    curves["Average woman"] = average
    return Chart(
        "Risk of invasive breast cancer (Gail)",
        "Age, years",
        "Cumulative risk, %",
        tuple(ages.tolist()),
        {name: tuple(curve[:, 0].round(3).tolist()) for name, curve in curves.items()},
    )


def _her_risk(result: Values, span: str) -> str:
    ends = dict.fromkeys(f"{result[f'{span}_{end}_pct']:.1f}%" for end in ("low", "high"))
    return " to ".join(ends)


def _explain(given: Values, result: Values) -> Explanation:
    age, race = given["age"], given["race"]
    spans = {
        f"Next {min(5, LIFETIME_AGE - age):g} years": "five_year",
        f"Lifetime, to age {LIFETIME_AGE}": "lifetime",
    }
    if given["age_end"] > 0:
        spans[f"To age {given['age_end']:g}"] = "absolute"
    rows = [
        (label, _her_risk(result, span), f"{result[_average_of(span)]:.1f}%")
        for label, span in spans.items()
    ]
    steps = {
        "Scores: biopsies {}, menarche {}, first birth {}, relatives {}.".format(
            *(result[name] for name in _SCORES)
        ): True,
        f"Relative to a woman who scores 0 on each, her risk is {result['rr_under_50']:.2f} times "
        f"as high under 50, and {result['rr_50_plus']:.2f} times from 50.": True,
        "That multiplies the incidence at each age, allowing for death from other causes.": True,
    }
    is_a_range = not np.isclose(result["lifetime_low_pct"], result["lifetime_high_pct"])
    steps["Those scores count an unknown answer as 0. Her range covers every answer."] = is_a_range
    headline = "Five-year risk {1} (average woman {2}); lifetime risk {4} (average {5})"
    if is_a_range:
        unknown = [words for name, words in RISK_FACTORS.items() if given[name] == UNKNOWN]
        headline += f". Not recorded: {'; '.join(unknown)}"
    mark = f"{ELEVATED_5Y_PCT}%, the customary mark of elevated risk"
    notes = {
        "This is a future risk for a woman without cancer. It does not rule out cancer now.": True,
        f"The five-year risk reaches {mark}.": result["five_year_low_pct"] >= ELEVATED_5Y_PCT,
        f"The missing answers decide whether the five-year risk reaches {mark}.": (
            result["five_year_low_pct"] < ELEVATED_5Y_PCT <= result["five_year_high_pct"]
        ),
        "Whether a biopsy showed atypical hyperplasia is not recorded. If one did, her relative "
        "risk is 1.82 times as high.": 0 < given["n_biopsies"] < UNKNOWN
        and given["atypical_hyperplasia"] == UNKNOWN,
        "For Black women, the model does not use the age at first birth.": race == 2,
        "For Hispanic women born in the US, it does not use the age at first period.": race == 3,
        "Her age is outside 35 to 85: this is an extrapolation.": not 35 <= age < 86,
        "The rates are those of White women.": race == 4,
        "The model may underestimate her risk, as for others of her background and history.": (
            race == 5 or (race == 2 and result["cat_biopsies"] > 0)
        ),
        "Rates are those of the United States. The model does not see the father's family, "
        "ovarian cancer, breast density, weight or hormone use.": True,
    }
    return Explanation.of(
        headline.format(*rows[0], *rows[1]),
        steps,
        notes,
        table=(("", "This woman", "Average woman"), *rows),
        chart=_chart(given, is_a_range),
    )


CALCULATORS = {"": Calculator(GAIL, _compute, _explain, whole=_SCORES, scope=_scope)}
