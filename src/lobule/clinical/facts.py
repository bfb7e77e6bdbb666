"""The one place where facts are held against each other, before any calculator sees them.

Each step refuses the rows whose facts cannot all be true, and fills in what the others imply.
"""

from collections.abc import Callable, Mapping

import numpy as np

from lobule.clinical import markers, nottingham, tnm
from lobule.clinical.fields import FieldError, setting
from lobule.clinical.inputs import (
    AFTER_TREATMENT,
    FIELDS,
    MICRO,
    NO_BIRTH,
    NODE_CODES,
    SITES,
)
from lobule.clinical.refusals import Columns, Refusals, by_combination
from lobule.clinical.specimen import DCIS, MARGIN
from lobule.core.reasons import because

Facts = dict[str, np.ndarray]


def reconciled(stated: Columns, refusals: Refusals) -> Facts:
    """The facts, with all that follows from them. Rows whose facts disagree are refused.

    `stated` has NaN for what was not given, and all the columns of each step or none.
    """
    facts = dict(stated)
    for name, step in _STEPS.items():
        if name in facts:
            step(facts, refusals)
    return facts


def contradiction(facts: Mapping[str, str]) -> FieldError | None:
    """The first contradiction among one patient's facts, whichever calculators they are for."""
    refusals = Refusals(np.zeros(1, int))
    reconciled({name: np.array([f.read(facts.get(name))]) for name, f in FIELDS.items()}, refusals)
    return refusals.of(0)


def _refuse(refusals: Refusals, rows: np.ndarray, field: str, template: str) -> None:
    refusals.add(rows, field, because("facts_disagree", template))


def _treatment(facts: Facts, refusals: Refusals) -> None:
    is_yp = (facts["t"] >= AFTER_TREATMENT) | (facts["n"] >= AFTER_TREATMENT)
    said_no = is_yp & (facts["neoadjuvant"] == 0)
    _refuse(refusals, said_no, "neoadjuvant", "a yp category disagrees with {@neoadjuvant}")
    facts["neoadjuvant"] = np.where(is_yp, 1, facts["neoadjuvant"])
    for name in ("t", "n"):
        facts[name] = facts[name] % AFTER_TREATMENT


def _tumour(facts: Facts, refusals: Refusals) -> None:
    by_size, t = tnm.t_from_size(facts["size_mm"]), np.zeros(len(refusals.which))
    for rows, settled in by_combination(tnm.settle_t, refusals, facts["t"], by_size):
        t[rows] = settled
    facts["t"] = t


def _node_count(facts: Facts, refusals: Refusals) -> None:
    nodes, deposit = facts["nodes"], facts["deposit"]
    examined = np.where(
        facts["nodes_examined"] == NODE_CODES.unknown, np.nan, facts["nodes_examined"]
    )
    uncounted = (nodes == NODE_CODES.aspirate) | (nodes == NODE_CODES.uncounted)
    none_examined = (nodes == NODE_CODES.none_examined) | (examined == 0)
    count = np.where(np.isin(nodes, NODE_CODES), np.nan, nodes)
    too_many = (np.ceil(count) > examined) | (none_examined & ((examined > 0) | uncounted))
    _refuse(refusals, too_many, "nodes", "{@nodes} disagrees with {@nodes_examined}")
    unseen = none_examined & ~np.isnan(deposit)
    _refuse(refusals, unseen, "deposit", "{@deposit} is given, but no node was examined")
    is_micro = count == 0.5
    larger = is_micro & (deposit < MICRO)
    _refuse(refusals, larger, "deposit", "{@deposit} disagrees with {@nodes}, a micrometastasis")
    facts["deposit"] = np.where(is_micro & np.isnan(deposit), MICRO, deposit)
    facts["nodes"] = np.where(none_examined, np.nan, count)
    facts["node_code"] = np.where(np.isin(nodes, NODE_CODES), nodes, np.nan)
    facts["node_code"][none_examined] = NODE_CODES.none_examined
    classes = np.array(tnm.COUNT_CLASSES)
    least = classes[np.searchsorted(classes, np.ceil(facts["nodes"]), "right") - 1]
    unknown = np.where(uncounted, tnm.SOME, np.nan)
    facts["count_class"] = np.where(np.isnan(facts["nodes"]), unknown, least)


def _nodes(facts: Facts, refusals: Refusals) -> None:
    facts["stated_n"] = facts["n"]
    given = [facts[name] for name in ("n", "count_class", "deposit", *SITES)]
    settled = {name: np.array(facts[name]) for name in ("n", "nodes", "deposit", *SITES)}
    for rows, (category, fitting) in by_combination(tnm.settle_n, refusals, *given):
        settled["n"][rows] = category
        counts, deposits, *sites = zip(*fitting, strict=True)
        if not any(counts):
            settled["nodes"][rows & np.isnan(facts["node_code"])] = 0
        if set(deposits) == {MICRO}:
            settled["deposit"][rows] = MICRO
        for name, involved in zip(SITES, sites, strict=True):
            if all(involved):
                settled[name][rows] = min(involved)
    facts |= settled


def _markers(facts: Facts, refusals: Refusals) -> None:
    for marker in (markers.ER, markers.PR, markers.KI67):
        known = ~np.isnan(facts[marker.name])
        distinct, indices = np.unique(facts[marker.name][known], return_inverse=True)
        facts[marker.name] = np.full(len(known), np.nan)
        facts[marker.name][known] = np.array([*map(marker.status, distinct)], float)[indices]
    her2, results = np.full(len(refusals.which), np.nan), (facts["her2"], facts["her2_ish"])
    for rows, status in by_combination(markers.her2_status, refusals, *results):
        her2[rows] = status
    facts["her2"] = her2
    for name in ("pr", "her2", "ki67"):
        equivocal = facts[f"{name}_equivocal"] = facts[name] == markers.EQUIVOCAL
        facts[name][equivocal] = markers.UNKNOWN_MARKER


def _scores(facts: Facts, refusals: Refusals) -> None:
    measured = {
        "tubule_score": nottingham.tubule_score(facts["tubule_pct"]),
        "mitotic_score": nottingham.mitotic_score(
            facts["mitotic_count"], facts["field_diameter_mm"]
        ),
    }
    for name, derived in measured.items():
        reason = because(
            "facts_disagree", "{score} disagrees with its measurement", score=setting(name)
        )
        refusals.add(abs(derived - facts[name]) > 0, name, reason)
        facts[name] = np.fmax(derived, facts[name])
    if "grade" in facts:
        scored = nottingham.grade_of(np.sum([facts[name] for name in nottingham.SCORES], axis=0))
        differs = (abs(scored - facts["grade"]) > 0) & (facts["grade"] != markers.UNKNOWN_MARKER)
        _refuse(refusals, differs, "grade", "{@grade} disagrees with its three scores")


def _history(facts: Facts, refusals: Refusals) -> None:
    menarche, birth = (
        np.where(facts[name] >= NO_BIRTH, np.nan, facts[name])
        for name in ("age_menarche", "age_first_birth")
    )
    for rows, field, template in (
        (facts["age_end"] <= facts["age"], "age_end", "{@age_end} must be above {@age}"),
        (menarche > facts["age"], "age_menarche", "{@age_menarche} is above {@age}"),
        (birth > facts["age"], "age_first_birth", "{@age_first_birth} is above {@age}"),
        (birth < menarche, "age_first_birth", "{@age_first_birth} is below {@age_menarche}"),
    ):
        _refuse(refusals, rows, field, template)


def _specimen(facts: Facts, refusals: Refusals) -> None:
    described = ~np.isnan(facts["dcis_size_mm"]) | ~np.isnan(facts["dcis_grade"])
    absent = facts["dcis"] == DCIS.read("absent")
    _refuse(refusals, absent & described, "dcis", "{@dcis} is not seen, but has a size or a grade")
    clear, involved = (facts["margin"] == MARGIN.read(word) for word in ("clear", "involved"))
    at_odds = (clear & (facts["margin_mm"] == 0)) | (involved & (facts["margin_mm"] > 0))
    template = "{@margin} disagrees with {@margin_mm}: involved means tumour on the ink, at 0 mm"
    _refuse(refusals, at_odds, "margin", template)


# In order, each under the name of a field that tells whether it applies.
_STEPS: dict[str, Callable[[Facts, Refusals], None]] = {
    "neoadjuvant": _treatment,
    "t": _tumour,
    "nodes": _node_count,
    "n": _nodes,
    "her2": _markers,
    "tubule_score": _scores,
    "age_menarche": _history,
    "margin": _specimen,
}
