"""A case's core items in a few lines, in the order in which a surgeon reads them."""

from collections.abc import Mapping

from lobule.cases.case import Case
from lobule.cases.details import FACTS, as_label, as_meant, shown
from lobule.clinical.markers import in_words
from lobule.core.answers import Answer

NOT_RECORDED = "Not recorded"
_MARKERS = {"er": "ER", "pr": "PR", "her2": "HER2", "ki67": "Ki-67"}
_INVASIVE_CORE = ("Type", "Grade", "Invasive size", "Nodes", "Margins", "ER", "PR", "HER2")
COVERED = frozenset({
    *("side", "specimen", "histological_type", "grade", "size_mm", "focality", "lvi"),
    *("dcis", "dcis_size_mm", "dcis_grade", "nodes", "nodes_examined", "deposit"),
    *("margin", "margin_mm", "margin_site", "her2_ish", *_MARKERS),
})  # fmt: skip


def synopsis(case: Case) -> tuple[tuple[str, str], ...]:
    """A case's core items, each with its label. A cancer's missing items are shown as missing."""
    facts = as_meant(case.details)
    words = {name: shown(name, value) for name, value in facts.items() if name in FACTS}
    is_in_situ = facts.get("conclusion") == "in-situ"
    markers = in_words(facts)
    lines = {
        "Specimen": _joined("side" in facts and f"{words['side']} breast", words.get("specimen")),
        "Type": words.get("histological_type"),
        "Grade": _grade(case, facts),
        "Invasive size": words.get("size_mm"),
        "Focality": words.get("focality"),
        "In situ disease" if is_in_situ else "DCIS": _joined(
            words.get("dcis"),
            words.get("dcis_size_mm"),
            "dcis_grade" in facts and f"{words['dcis_grade']} nuclear grade",
        ),
        "Nodes": _nodes(facts, words),
        "Lymphovascular invasion": words.get("lvi"),
        "Stage": _stage(case),
        "Margins": _margins(facts, words),
        **{
            label: name in markers and _joined(*markers[name], between=": ")
            for name, label in _MARKERS.items()
        },
    }
    core = ("In situ disease", "Margins", "ER") if is_in_situ else _INVASIVE_CORE
    is_cancer = case.assessment.outcome is Answer.MALIGNANT
    return tuple(
        (label, sentence(text) if text else NOT_RECORDED)
        for label, text in lines.items()
        if text or (is_cancer and label in core)
    )


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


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
    return _joined(count, words.get("deposit"), between="; ")


def _stage(case: Case) -> str:
    if stage := case.assessment.calculations.get("stage"):
        return stage.headline
    why = case.assessment.withheld.get("stage")
    return f"No stage: {why.words(as_label)}" if why else ""


def _margins(facts: Mapping[str, str], words: Mapping[str, str]) -> str:
    state = words.get("margin") or ("involved" if facts.get("margin_mm") == "0" else "")
    distance = facts.get("margin_mm", "0") != "0" and f"nearest {words['margin_mm']}"
    site = "margin_site" in facts and f"({words['margin_site']})"
    return _joined(_joined(state, distance), site, between=" ")
