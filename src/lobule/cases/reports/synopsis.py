"""A specimen's core items in a few lines, in the order in which a surgeon reads them."""

from collections.abc import Mapping

from lobule.cases.case import Case
from lobule.cases.details import FACTS, as_label, shown
from lobule.cases.wording import sentence
from lobule.clinical import margins
from lobule.clinical.markers import HER2, in_words
from lobule.clinical.specimen import CORES, as_meant
from lobule.core.answers import Answer

NOT_RECORDED = "Not recorded"
_MARKERS = {"er": "ER", "pr": "PR", "her2": "HER2", "ki67": "Ki-67"}
COVERED = frozenset({
    *("side", "specimen", "b_category", "histological_type", "grade", "size_mm", "whole_size_mm"),
    *("focality", "lvi", "dcis", "dcis_size_mm", "dcis_grade", "lcis", "other_in_situ"),
    *("nodes", "nodes_examined", "deposit", "largest_metastasis_mm", "extranodal_extension"),
    *(field.name for field in margins.MARGIN_FIELDS), "her2_ish", *_MARKERS,
})  # fmt: skip


def short_label(name: str) -> str:
    return _MARKERS.get(name) or as_label(name)


def synopsis(case: Case) -> tuple[tuple[str, str], ...]:
    """A specimen's core items, each with its label. A cancer's missing ones say so."""
    facts, assessment = as_meant(case.details), case.assessment
    words = {name: shown(name, value) for name, value in facts.items() if name in FACTS}
    is_in_situ = facts.get("conclusion") == "in-situ"
    # Release 0.2.0 asked the same of every kind of specimen.
    kind = None if assessment.is_of_release_2 else facts.get("specimen")
    grade_label = "Provisional grade" if kind in CORES else "Grade"
    markers, burden = in_words(facts), assessment.calculations.get("rcb")
    if assessment.is_of_release_2 and "her2" in markers and markers["her2"][0] == "equivocal":
        markers["her2"] = HER2.describe(HER2.read(facts["her2"]))  # it said nothing of ISH
    lines = {
        "Specimen": _joined("side" in facts and f"{words['side']} breast", words.get("specimen")),
        "B category": words.get("b_category"),
        "Type": words.get("histological_type"),
        grade_label: _grade(case, facts),
        "Invasive size": words.get("size_mm"),
        "Whole size": words.get("whole_size_mm"),
        "Focality": words.get("focality"),
        "In situ disease" if is_in_situ else "DCIS": _joined(
            words.get("dcis"),
            words.get("dcis_size_mm"),
            "dcis_grade" in facts and f"{words['dcis_grade']} nuclear grade",
        ),
        "LCIS": words.get("lcis"),
        "Other in situ disease": words.get("other_in_situ"),
        "Nodes": _nodes(facts, words),
        "Extranodal extension": words.get("extranodal_extension"),
        "Lymphovascular invasion": words.get("lvi"),
        "Stage": _stage(case),
        "Residual cancer burden": burden.headline if burden else None,
        "Margins": _margins(facts, words),
        **{
            f"Margins, {disease}": "; ".join(
                f"{site} {words[field.name]}"
                for site, field in fields.items()
                if field.name in facts
            )
            for disease, fields in margins.EACH_MARGIN.items()
        },
        **{
            label: name in markers and _joined(*markers[name], between=": ")
            for name, label in _MARKERS.items()
        },
    }
    expected = {"B category"} if kind in CORES and assessment.by_pathologist else set()
    if assessment.outcome is Answer.MALIGNANT and kind != "aspirate":
        invasive = {"Type", grade_label, "ER", "PR", "HER2"}
        expected |= {"In situ disease", "ER"} if is_in_situ else invasive
        if kind not in CORES:
            expected |= {"Margins"} if is_in_situ else {"Invasive size", "Nodes", "Margins"}
    if any(lines[f"Margins, {disease}"] for disease in margins.EACH_MARGIN):
        expected.discard("Margins")
    if lines["Other in situ disease"]:
        expected.discard("In situ disease")
    return tuple(
        (label, sentence(text) if text else NOT_RECORDED)
        for label, text in lines.items()
        if text or label in expected
    )


def _joined(*parts: str | bool | None, between: str = ", ") -> str:
    return between.join(part for part in parts if part and isinstance(part, str))


def _grade(case: Case, facts: Mapping[str, str]) -> str:
    stated, scored = facts.get("grade", ""), case.assessment.calculations.get("grade")
    if not scored:
        return stated
    if stated not in ("", "unknown", str(scored["grade"])):
        return f"{stated} as recorded, but {scored['grade']} by its scores"
    parts = "tubules {tubule_score}, nuclei {nuclear_score}, mitoses {mitotic_score}"
    return f"{scored['grade']} ({parts.format(**scored.values)})"


def _nodes(facts: Mapping[str, str], words: Mapping[str, str]) -> str:
    positive, examined = words.get("nodes", ""), facts.get("nodes_examined", "")
    if examined == "0" and positive in ("", "0"):
        count = "none examined"
    elif positive.isdecimal():
        count = (
            f"{positive} of {examined} positive" if examined.isdecimal() else f"{positive} positive"
        )
    else:
        count = _joined(positive, examined.isdecimal() and f"{examined} examined", between="; ")
    largest = "largest_metastasis_mm" in facts and f"largest {words['largest_metastasis_mm']}"
    return _joined(count, words.get("deposit"), largest, between="; ")


def _stage(case: Case) -> str:
    if stage := case.assessment.calculations.get("stage"):
        return stage.headline
    why = case.assessment.withheld.get("stage")
    return f"No stage: {why.words(as_label)}" if why else ""


def _margins(facts: Mapping[str, str], words: Mapping[str, str]) -> str:
    state = words.get("margin") or ("involved" if margins.is_involved(facts) else "")
    distance = facts.get("margin_mm", "0") != "0" and f"nearest {words['margin_mm']}"
    site = "margin_site" in facts and f"({words['margin_site']})"
    return _joined(_joined(state, distance), site, between=" ")
