"""Anatomic TNM stage, 8th edition. The prognostic stage is left out: its tables need a licence."""

from itertools import product

import numpy as np

from lobule.clinical.calculation import Explanation
from lobule.clinical.engine import Calculator, Values
from lobule.clinical.inputs import (
    M_CATEGORIES,
    MICRO,
    N_CATEGORIES,
    NODE_CODES,
    PREFIXES,
    SITES,
    STAGE,
    T_CATEGORIES,
)
from lobule.clinical.refusals import Columns, Refusals
from lobule.clinical.tnm import group_of, recorded_mm
from lobule.core.reasons import Reason, because

COMPLETE_RESPONSE = "pCR"

_N_GROUPS = ("N0", "N1mi", "N1", "N2", "N3")
_M0_STAGES = {
    "Tis": ("0", "", "", "", "IIIC"),
    "T0": ("", "IB", "IIA", "IIIA", "IIIC"),
    "T1": ("IA", "IB", "IIA", "IIIA", "IIIC"),
    "T2": ("IIA", "IIB", "IIB", "IIIA", "IIIC"),
    "T3": ("IIB", "IIIA", "IIIA", "IIIA", "IIIC"),
    "T4": ("IIIB", "IIIB", "IIIB", "IIIB", "IIIC"),
}


def _stage(t: str, n: str, m: str) -> str:
    if m == "M1":
        return "IV"
    if m != "MX" and group_of(n) == "N3":
        return "IIIC"
    if "X" in t + n + m:
        return ""
    return _M0_STAGES[group_of(t)][_N_GROUPS.index(group_of(n))]


def _why_unstaged(t: str, n: str, m: str) -> tuple[str, Reason]:
    if missing := [category[0] for category in (t, n, m) if "X" in category]:
        names = " and ".join(missing).replace("T and N and", "T, N and")
        known = " ".join(category for category in (t, n, m) if "X" not in category)
        template = "{names} are missing" if len(missing) > 1 else "{names} is missing"
        if known:
            template += " (known: {known})"
        return missing[0].lower(), because("no_stage", template, names=names, known=known)
    template = "{t} {n} {m} has no stage: there is no evidence of a tumour"
    if t.endswith("Tis"):
        template = "{t} {n} has no stage: positive nodes suggest missed invasion, so review it"
    return "t", because("no_stage", template, t=t, n=n, m=m)


_STAGE_NAMES = ("", "0", "IA", "IB", "IIA", "IIB", "IIIA", "IIIB", "IIIC", "IV", COMPLETE_RESPONSE)
_STAGES = np.reshape(
    [_STAGE_NAMES.index(_stage(*tnm)) for tnm in product(T_CATEGORIES, N_CATEGORIES, M_CATEGORIES)],
    (len(T_CATEGORIES), len(N_CATEGORIES), len(M_CATEGORIES)),
)


_WORDS = {
    "t_category": (*T_CATEGORIES, *(f"yp{t}" for t in T_CATEGORIES)),
    "n_category": (*N_CATEGORIES, *(f"yp{n}" for n in N_CATEGORIES)),
    "m_category": M_CATEGORIES,
    "stage": _STAGE_NAMES,
    "prefix": ("", "yp"),
    "t_prefix": PREFIXES,
    "n_prefix": PREFIXES,
}
_NOT_A_COUNT = {
    NODE_CODES.aspirate: "a needle sample of a node is positive (registry code 95)",
    NODE_CODES.uncounted: "the positive nodes were not counted (registry code 97)",
    NODE_CODES.none_examined: "no node was examined (registry code 98)",
    NODE_CODES.unknown: "the number of positive nodes is unknown (registry code 99)",
}


def _compute(given: Columns, refusals: Refusals) -> dict[str, np.ndarray]:
    t, n, m = (np.nan_to_num(given[name]).astype(int) for name in "tnm")
    prefixes = {name: given[name].astype(int) for name in ("t_prefix", "n_prefix")}
    yp, yp_n = ((prefix == PREFIXES.index("yp")).astype(int) for prefix in prefixes.values())
    template = "a clinical {@t} is from before treatment, and N is from after it: give both as one"
    refusals.add(yp < yp_n, "t", because("facts_disagree", template))
    stage = _STAGES[t, n, m]
    nothing_left = (t == T_CATEGORIES.index("T0")) & (n == N_CATEGORIES.index("N0")) & (m == 1)
    stage[nothing_left & (yp_n == 1)] = _STAGE_NAMES.index(COMPLETE_RESPONSE)
    for code, meaning in _NOT_A_COUNT.items():
        reason = because("no_stage", "N is missing, as {why}: give {@n}", why=meaning)
        refusals.add((stage == 0) & (n == 0) & (given["node_code"] == code), "n", reason)
    t, n = t + yp * len(T_CATEGORIES), n + yp_n * len(N_CATEGORIES)
    results = {"t_category": t, "n_category": n, "m_category": m}
    shape = [len(_WORDS[name]) for name in results]
    combination = np.ravel_multi_index((t, n, m), shape)
    for unstaged in np.unique(combination[stage == 0]):
        indices = np.unravel_index(unstaged, shape)
        categories = (_WORDS[name][index] for name, index in zip(results, indices, strict=True))
        refusals.add(combination == unstaged, *_why_unstaged(*categories))
    return {**results, "stage": stage, "prefix": yp, **prefixes}


def _explain(given: Values, result: Values) -> Explanation:
    t, n, m = (result[f"{name}_category"].removeprefix("yp") for name in "tnm")
    sentinel = "(sn)" if given["sentinel_only"] == 1 else ""
    tnm = f"{result['t_prefix'] or ''}{t} {result['n_prefix'] or ''}{n}{sentinel} {m}"
    size, nodes, stage = given["size_mm"], given["nodes"], result["stage"]
    stated_n = N_CATEGORIES[int(np.nan_to_num(given["stated_n"]))]
    rounded = f", recorded as {recorded_mm(size):g} mm," if recorded_mm(size) != size else ""
    uncounted = _NOT_A_COUNT.get(given["node_code"], "")
    steps = {
        f"{t} overrides the size of {size:g} mm.": size > 0 and group_of(t) == "T4",
        f"{size:g} mm{rounded} is {t}.": (size > 0 and group_of(t) != "T4"),
        f"Positive axillary nodes: {np.ceil(nodes):g}. The N category is {n}.": (nodes >= 0),
        f"N does not rest on a count, as {uncounted}.": uncounted,
        f"{group_of(t)}, {group_of(n)} and {group_of(m)} make stage {stage}.": (
            stage != COMPLETE_RESPONSE
        ),
        "With no tumour left in the breast or the nodes, there is no stage group.": (
            stage == COMPLETE_RESPONSE
        ),
    }
    mammary = given["internal_mammary"] > 0
    notes = {
        f"{stated_n} was given, which fits the axilla alone. The nodes beyond it make that {n}.": (
            stated_n not in ("NX", n, group_of(n)) and any(given[site] for site in SITES)
        ),
        "Positive nodes were taken to hold a macrometastasis (over 2 mm).": (
            nodes >= 1 and np.isnan(given["deposit"])
        ),
        "In-situ disease with spread suggests missed invasion: review it.": (
            t == "Tis" and stage != "0"
        ),
        "The N subcategories do not spell out this mix of nodal findings: review it.": mammary
        and (given["deposit"] == MICRO or given["infraclavicular"] == 1),
        "T and N are taken as found at surgery after treatment (yp). This is not the stage before "
        "treatment.": result["prefix"],
        "The p means that the size was measured in the specimen, and not by imaging.": (
            result["t_prefix"] == "p" and size > 0
        ),
        "This is the anatomic stage, not the prognostic stage.": True,
    }
    named = f"Stage {result['prefix'] or ''}{stage}"
    if stage == COMPLETE_RESPONSE:
        named = "Complete pathological response"
    return Explanation.of(f"{named} ({tnm})", steps, notes)


CALCULATORS = {"": Calculator(STAGE, _compute, _explain, words=_WORDS)}
