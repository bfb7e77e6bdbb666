"""Anatomic TNM stage, 8th edition. The prognostic stage is left out: its tables need a licence."""

from functools import cache
from itertools import product

import numpy as np

from lobule.clinical.calculation import Explanation
from lobule.clinical.engine import Calculator, Columns, Refusals, Values
from lobule.clinical.inputs import (
    ITC,
    M_CATEGORIES,
    MICRO,
    MOLECULAR,
    N_CATEGORIES,
    STAGE,
    T_CATEGORIES,
)
from lobule.clinical.scope import refuse_nodes_at_odds_with_deposit

T, N = T_CATEGORIES.index, N_CATEGORIES.index
SENTINEL, CLINICAL = 1, 2

_N_GROUPS = ("N0", "N1mi", "N1", "N2", "N3")
_M0_STAGES = {
    "Tis": ("0", "", "", "", "IIIC"),
    "T0": ("", "IB", "IIA", "IIIA", "IIIC"),
    "T1": ("IA", "IB", "IIA", "IIIA", "IIIC"),
    "T2": ("IIA", "IIB", "IIB", "IIIA", "IIIC"),
    "T3": ("IIB", "IIIA", "IIIA", "IIIA", "IIIC"),
    "T4": ("IIIB", "IIIB", "IIIB", "IIIB", "IIIC"),
}


def _group(category: str) -> str:
    return category if category in ("Tis", "N1mi") else category[:2]


def _stage(t: str, n: str, m: str) -> str:
    if m == "M1":
        return "IV"
    if m != "MX" and _group(n) == "N3":
        return "IIIC"
    if "X" in t + n + m:
        return ""
    return _M0_STAGES[_group(t)][_N_GROUPS.index(_group(n))]


def _why_unstaged(t: str, n: str, m: str) -> tuple[str, str]:
    if missing := [category[0] for category in (t, n, m) if "X" in category]:
        names = " and ".join(missing).replace("T and N and", "T, N and")
        known = " ".join(category for category in (t, n, m) if "X" not in category)
        return missing[0].lower(), (
            f"no stage: {names} {'are' if missing[1:] else 'is'} missing"
            + (f" (known: {known})" if known else "")
        )
    if t == "Tis":
        return "t", f"Tis {n} has no stage: positive nodes suggest missed invasion, so review it"
    return "t", f"{t} {n} {m} has no stage: there is no evidence of a tumour"


_STAGE_NAMES = ("", "0", "IA", "IB", "IIA", "IIB", "IIIA", "IIIB", "IIIC", "IV")
_STAGES = np.reshape(
    [_STAGE_NAMES.index(_stage(*tnm)) for tnm in product(T_CATEGORIES, N_CATEGORIES, M_CATEGORIES)],
    (len(T_CATEGORIES), len(N_CATEGORIES), len(M_CATEGORIES)),
)


def recorded_mm(size_mm: np.ndarray) -> np.ndarray:
    """Whole millimetres, halves upward. Nothing over 1 mm is rounded down to microinvasion."""
    return np.where(size_mm <= 1, 1, np.maximum(2, np.floor(size_mm + 0.5)))


def _t_from_size(size_mm: np.ndarray) -> np.ndarray:
    classes = np.array([T(t) for t in ("T1mi", "T1a", "T1b", "T1c", "T2", "T3")])
    measured = classes[np.searchsorted([1, 5, 10, 20, 50], recorded_mm(size_mm))]
    return np.where(np.isnan(size_mm), T("TX"), measured)


def _n_from_nodes(given: Columns) -> np.ndarray:
    count, deposit, mammary = np.ceil(given["nodes"]), given["deposit"], given["internal_mammary"]
    macro = (given["nodes"] >= 1) & (deposit != MICRO)
    first_that_fits = (
        (given["supraclavicular"] == 1, "N3c"),
        ((mammary == CLINICAL) & (count >= 1), "N3b"),
        ((mammary == SENTINEL) & macro & (count >= 4), "N3b"),
        (given["infraclavicular"] == 1, "N3a"),
        (macro & (count >= 10), "N3a"),
        (np.isnan(count), "NX"),
        (mammary == CLINICAL, "N2b"),
        (macro & (count >= 4), "N2a"),
        ((mammary == SENTINEL) & macro, "N1c"),
        (mammary == SENTINEL, "N1b"),
        (macro, "N1a"),
        (count >= 1, "N1mi"),
        (deposit == ITC, "N0(i+)"),
        (deposit == MOLECULAR, "N0(mol+)"),
    )
    fits, categories = zip(*first_that_fits, strict=True)
    return np.select(fits, [N(category) for category in categories], N("N0"))


@cache
def _agreement(categories: tuple[str, ...]) -> np.ndarray:
    """By stated category and derived one."""
    agree = [
        stated in (derived, _group(derived))
        or "X" in stated + derived
        or derived == "N0" == _group(stated)
        for stated, derived in product(categories, repeat=2)
    ]
    return np.reshape(agree, (len(categories), -1))


def _reconciled(
    stated: np.ndarray, derived: np.ndarray, categories: tuple[str, ...], refusals: Refusals
) -> np.ndarray:
    """The category that was derived or, failing that, stated. The two must agree."""
    stated = np.nan_to_num(stated).astype(int)
    agree = _agreement(categories)
    name = categories[0][0]
    basis = {"T": "the size", "N": "the nodes"}[name]
    refusals.add(~agree[stated, derived], name.lower(), f"{name} disagrees with {basis}: give one")
    return np.where(derived > 0, derived, stated)


def _compute(given: Columns, refusals: Refusals) -> dict[str, np.ndarray]:
    nodes = given["nodes"]
    says_micro = np.isnan(given["deposit"]) & (given["n"] == N("N1mi")) & (nodes > 0)
    given = {**given, "deposit": np.where(says_micro, MICRO, given["deposit"])}
    by_nodes = _n_from_nodes(given)
    says_none = (by_nodes == N("NX")) & (given["n"] >= N("N0")) & (given["n"] < N("N1mi"))
    refuse_nodes_at_odds_with_deposit(given, refusals, says_none | (by_nodes == N("N0")))
    refusals.add(
        np.isnan(nodes)
        & (given["internal_mammary"] > 0)
        & (given["n"] < N("N1"))
        & (given["n"] > 0),
        "n",
        "N disagrees with the internal mammary nodes: give the number of positive nodes",
    )
    by_size = np.where(given["t"] >= T("T4"), T("TX"), _t_from_size(given["size_mm"]))
    t = _reconciled(given["t"], by_size, T_CATEGORIES, refusals)
    n = _reconciled(given["n"], by_nodes, N_CATEGORIES, refusals)
    m = np.nan_to_num(given["m"]).astype(int)
    combination = np.ravel_multi_index((t, n, m), _STAGES.shape)
    for unstaged in np.unique(combination[(_STAGES == 0).ravel()[combination]]):
        i, j, k = np.unravel_index(unstaged, _STAGES.shape)
        why = _why_unstaged(T_CATEGORIES[i], N_CATEGORIES[j], M_CATEGORIES[k])
        refusals.add(combination == unstaged, *why)
    return {"t_category": t, "n_category": n, "m_category": m, "stage": _STAGES[t, n, m]}


def _explain(given: Values, result: Values) -> Explanation:
    t, n, m = result["t_category"], result["n_category"], result["m_category"]
    size, nodes = given["size_mm"], given["nodes"]
    rounded = f", recorded as {recorded_mm(size):g} mm," if recorded_mm(size) != size else ""
    steps = {
        f"{t} overrides the size of {size:g} mm.": size > 0 and _group(t) == "T4",
        f"{size:g} mm{rounded} is {t}.": (size > 0 and _group(t) != "T4"),
        f"Positive axillary nodes: {np.ceil(nodes):g}. With any other nodes, that is {n}.": (
            nodes >= 0
        ),
        f"{_group(t)}, {_group(n)} and {_group(m)} make stage {result['stage']}.": True,
    }
    mammary = given["internal_mammary"] > 0
    notes = {
        "Positive nodes were taken to hold a macrometastasis (over 2 mm).": (
            nodes >= 1 and np.isnan(given["deposit"]) and n != "N1mi"
        ),
        "In-situ disease with spread suggests missed invasion: review it.": (
            t == "Tis" and result["stage"] != "0"
        ),
        "The N subcategories do not spell out this mix of nodal findings: review it.": mammary
        and (given["deposit"] == MICRO or nodes == 0.5 or given["infraclavicular"] == 1),
        "This is the anatomic stage, not the prognostic stage.": True,
    }
    return Explanation.of(f"Stage {result['stage']} ({t} {n} {m})", steps, notes)


_WORDS = {
    "t_category": T_CATEGORIES,
    "n_category": N_CATEGORIES,
    "m_category": M_CATEGORIES,
    "stage": _STAGE_NAMES,
}
CALCULATORS = {"": Calculator(STAGE, _compute, _explain, words=_WORDS)}
