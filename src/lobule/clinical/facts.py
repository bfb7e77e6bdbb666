"""The one place where facts are held against each other, before any calculator sees them.

Each step refuses the rows whose facts cannot all be true, and fills in what the others imply.
"""

from collections.abc import Callable, Mapping

import numpy as np

from lobule.clinical import margins, markers, nottingham, specimen, tnm
from lobule.clinical.conclusion import first_ruled_out
from lobule.clinical.fields import FieldError, setting
from lobule.clinical.inputs import (
    FIELDS,
    ITC,
    MACRO,
    MICRO,
    NO_BIRTH,
    NODE_CODES,
    PREFIX_STEP,
    PREFIXES,
    SITES,
)
from lobule.clinical.refusals import Columns, Refusals, by_combination
from lobule.core.reasons import because

Facts = dict[str, np.ndarray]

_EVERY_FIELD = FIELDS | {field.name: field for field in specimen.fields_for(None)}


def reconciled(stated: Columns, refusals: Refusals) -> Facts:
    """The facts, with all that follows from them. Rows whose facts disagree are refused.

    `stated` has NaN for what was not given, and all the columns of each step or none.
    """
    facts = dict(stated)
    for name, step in _STEPS.items():
        if name in facts:
            step(facts, refusals)
    return facts


def check_conclusion(details: Mapping[str, str]) -> FieldError | None:
    """The first reason why a specimen's conclusion and facts cannot all be true, or None.

    `details` are stored words by their fields' names, such as `{"conclusion": "benign",
    "specimen": "core", "size_mm": "20"}`. The patient's facts may be among them, other names are
    passed over, and any fact may be absent, the conclusion too.

    It holds the conclusion and the B category against the facts, and the facts against each other
    and the kind of specimen. It never raises, so that a stored contradiction still opens: show the
    error's `reason`, and refuse to sign. Its `field` names the fact to show it at.
    """
    try:
        stated = {name: field.read(details.get(name)) for name, field in _EVERY_FIELD.items()}
    except FieldError as error:
        return error
    words = {name: _EVERY_FIELD[name].word(v) for name, v in stated.items() if not np.isnan(v)}
    words = specimen.as_meant(words)
    return first_ruled_out(words) or _among_measurements(words)


def _among_measurements(facts: Mapping[str, str]) -> FieldError | None:
    if found := margins.at_odds(facts):
        return FieldError(found[0], because("facts_disagree", found[1]))
    refusals = Refusals(np.zeros(1, int))
    reconciled({name: np.array([f.read(facts.get(name))]) for name, f in FIELDS.items()}, refusals)
    return refusals.of(0)


def _refuse(refusals: Refusals, rows: np.ndarray, field: str, template: str) -> None:
    refusals.add(rows, field, because("facts_disagree", template))


def _prefixes(facts: Facts, refusals: Refusals) -> None:
    none, p, yp, c = map(PREFIXES.index, ("", "p", "yp", "c"))
    stated = {name: np.nan_to_num(facts[name]) // PREFIX_STEP for name in ("t", "n")}
    is_yp = (stated["t"] == yp) | (stated["n"] == yp)
    said_no = is_yp & (facts["neoadjuvant"] == 0)
    _refuse(refusals, said_no, "neoadjuvant", "a yp category disagrees with {@neoadjuvant}")
    facts["neoadjuvant"] = np.where(is_yp, 1, facts["neoadjuvant"])
    is_counted = ~np.isnan(facts["nodes"]) & ~np.isin(facts["nodes"], NODE_CODES)
    for name, is_measured in (("t", ~np.isnan(facts["size_mm"])), ("n", is_counted)):
        prefix = np.where((stated[name] == none) & is_measured, p, stated[name])
        facts[f"{name}_prefix"] = np.where((facts["neoadjuvant"] == 1) & (prefix != c), yp, prefix)
        facts[name] = facts[name] % PREFIX_STEP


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


def _metastasis(facts: Facts, refusals: Refusals) -> None:
    name = "largest_metastasis_mm"
    size_mm, deposit, nodes = facts[name], facts["deposit"], facts["nodes"]
    # Up to 0.2 mm, it is the number of cells that tells a micrometastasis from isolated cells.
    is_isolated = (size_mm <= 0.2) & ((nodes == 0) | (deposit == ITC))
    by_size = np.select(
        [size_mm > 2, (size_mm > 0) & is_isolated, size_mm > 0], [MACRO, ITC, MICRO], np.nan
    )
    elsewhere = np.any([facts.get(site, nodes * 0) > 0 for site in SITES], axis=0)
    no_node = ((nodes == 0) | (facts["node_code"] == NODE_CODES.none_examined)) & ~elsewhere
    at_odds = (no_node & (by_size <= MICRO)) | ((size_mm == 0) & (nodes > 0))
    _refuse(refusals, at_odds, name, "{@largest_metastasis_mm} disagrees with {@nodes}")
    at_odds = (abs(by_size - deposit) > 0) | ((size_mm == 0) & (deposit <= ITC))
    _refuse(refusals, at_odds, name, "{@largest_metastasis_mm} disagrees with {@deposit}")
    facts["deposit"] = np.where(np.isnan(deposit), by_size, deposit)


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
    her2, is_discordant = np.full(len(refusals.which), np.nan), np.zeros(len(refusals.which), bool)
    results = (facts["her2"], facts["her2_ish"])
    for rows, (status, differs) in by_combination(markers.her2_status, refusals, *results):
        her2[rows], is_discordant[rows] = status, differs
    facts |= {"her2": her2, "her2_discordant": is_discordant}
    for name in ("pr", "her2", "ki67"):
        equivocal = facts[f"{name}_equivocal"] = facts[name] == markers.EQUIVOCAL
        facts[name] = np.where(equivocal, markers.UNKNOWN_MARKER, facts[name])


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


def _tumour_bed(facts: Facts, refusals: Refusals) -> None:
    no_bed = (facts["bed_1_mm"] == 0) | (facts["bed_2_mm"] == 0)
    template = "{@cellularity} is above 0, which needs {@bed_1_mm} and {@bed_2_mm} above 0"
    _refuse(refusals, no_bed & (facts["cellularity"] > 0), "cellularity", template)


# In order, each under the name of a field that tells whether it applies.
_STEPS: dict[str, Callable[[Facts, Refusals], None]] = {
    "neoadjuvant": _prefixes,
    "t": _tumour,
    "nodes": _node_count,
    "largest_metastasis_mm": _metastasis,
    "n": _nodes,
    "her2": _markers,
    "tubule_score": _scores,
    "age_menarche": _history,
    "cellularity": _tumour_bed,
}
