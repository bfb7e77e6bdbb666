"""What a specimen's facts say of carcinoma, and which of them rule each other out."""

from collections.abc import Iterator, Mapping

from lobule.clinical import margins
from lobule.clinical.fields import FieldError, setting, settings
from lobule.clinical.inputs import SITES, TUMOUR_BED
from lobule.clinical.specimen import NEEDLE_SAMPLES, is_excision
from lobule.core.reasons import because

Words = Mapping[str, str]
"""Facts by their names, in their stored spellings."""

_NOT_CARCINOMA = ("benign", "insufficient", "atypical", "suspicious")
_CONCLUSIONS_OF_CATEGORY = {
    "B1": ("benign", "insufficient"),
    "B2": ("benign",),
    "B3": ("atypical",),
    "B4": ("suspicious",),
    "B5a": ("in-situ", "malignant"),
    "B5b": ("malignant",),
    "B5c": ("malignant",),
}
_OF_AN_EXCISION_ALONE = (
    *(field.name for field in (*margins.MARGIN_FIELDS, *TUMOUR_BED)),
    *("whole_size_mm", "extranodal_extension"),
)


def _category(facts: Words, name: str) -> str:
    """T or N without its prefix."""
    return facts.get(name, f"{name.upper()}X").lstrip("cpy")


def _number(facts: Words, name: str) -> float:
    """NaN if it was not recorded, so that no comparison with it holds."""
    return float(facts.get(name, "nan"))


def _given(facts: Words, *names: str) -> list[str]:
    return [name for name in names if name in facts]


def _true(**claims: bool) -> list[str]:
    return [name for name, holds in claims.items() if holds]


def _of_invasion(facts: Words) -> list[str]:
    """The facts that describe an invasive carcinoma in the breast."""
    return [
        *_given(facts, "histological_type", "size_mm"),
        *_given(facts, "tubule_score", "mitotic_score", "tubule_pct", "mitotic_count"),
        *margins.recorded(facts, "invasive"),
        *_true(
            t=_category(facts, "t") not in ("TX", "T0", "Tis"),
            b_category=facts.get("b_category") == "B5b",
            cellularity=_number(facts, "cellularity") > 0 and facts.get("in_situ") != "100",
        ),
    ]


def _of_dcis(facts: Words) -> list[str]:
    return [
        *_true(dcis=facts.get("dcis") == "present"),
        *_given(facts, "dcis_size_mm", "dcis_grade"),
        *margins.recorded(facts, "DCIS"),
    ]


def _of_in_situ_disease(facts: Words) -> list[str]:
    """LCIS is not among them: the TNM system counts it as benign."""
    in_the_bed = _number(facts, "cellularity") > 0 and _number(facts, "in_situ") > 0
    return [
        *_of_dcis(facts),
        *_given(facts, "other_in_situ"),
        *_true(t=_category(facts, "t") == "Tis", in_situ=in_the_bed),
    ]


def _of_positive_nodes(facts: Words) -> list[str]:
    return _true(
        nodes=facts.get("nodes", "0") not in ("0", "unknown", "not-examined"),
        n=_category(facts, "n")[:2] not in ("NX", "N0"),
        deposit=facts.get("deposit") in ("macro", "micro"),
        **{site: facts.get(site, "no") != "no" for site in SITES},
    )


def evidence_of_carcinoma(facts: Words) -> list[str]:
    """The names of the facts that are true only of a carcinoma, invasive or in situ."""
    names = [
        *_of_invasion(facts),
        *_of_in_situ_disease(facts),
        *_of_positive_nodes(facts),
        *_given(facts, "focality", "whole_size_mm", "nuclear_score", "deposit"),
        *_true(
            grade=facts.get("grade", "unknown") != "unknown",
            b_category=facts.get("b_category", "").startswith("B5"),
            n=_category(facts, "n") in ("N0(i+)", "N0(mol+)"),
            m=facts.get("m") in ("M1", "M0(i+)"),
            lvi=facts.get("lvi") == "present",
            extranodal_extension=facts.get("extranodal_extension") == "present",
            largest_metastasis_mm=_number(facts, "largest_metastasis_mm") > 0,
            margin=margins.is_involved(facts),
        ),
    ]
    return list(dict.fromkeys(names))


def _ruled_out(facts: Words) -> Iterator[tuple[str, list[str]]]:
    """Each fact that rules others out, with the names of those that are there all the same."""
    conclusion, category = facts.get("conclusion"), facts.get("b_category")
    kind, t = facts.get("specimen"), _category(facts, "t")
    invasion, carcinoma = _of_invasion(facts), evidence_of_carcinoma(facts)
    is_treated = facts.get("neoadjuvant") == "yes" or "yp" in facts.get("t", "") + facts.get(
        "n", ""
    )
    # Treatment can clear the breast, and leave tumour in its vessels.
    vessels = _true(lvi=facts.get("lvi") == "present" and not is_treated)
    lacks_dcis = facts.get("dcis") == "absent" and "other_in_situ" not in facts
    lcis = _true(lcis=facts.get("lcis") == "present")

    for name, says_none, says_in_situ in (
        ("conclusion", conclusion in _NOT_CARCINOMA, conclusion == "in-situ"),
        ("b_category", category in ("B1", "B2", "B3", "B4"), category == "B5a"),
    ):
        if says_none:
            yield name, carcinoma
        if says_in_situ:
            yield name, invasion + vessels + _true(t=t == "T0", dcis=lacks_dcis and not lcis)
    if conclusion and category:
        yield "conclusion", _true(b_category=conclusion not in _CONCLUSIONS_OF_CATEGORY[category])
    if conclusion == "insufficient":
        yield "conclusion", lcis
    if category in ("B1", "B2"):
        yield "b_category", lcis
    if category == "B5c":
        yield "b_category", invasion
    if t == "Tis":
        yield "t", invasion + vessels + _true(dcis=lacks_dcis)
    if t == "T0":
        # A cancer of the nodes alone, or one that treatment has cleared, still has its type.
        measured = [name for name in invasion if name in ("size_mm", "cellularity")]
        extent = margins.recorded(facts, "invasive") + _given(facts, "whole_size_mm")
        yield "t", measured + extent + _of_in_situ_disease(facts)
    if facts.get("histological_type") == "microinvasive":
        is_larger = t not in ("TX", "T0", "T1", "T1mi")
        yield "histological_type", _true(size_mm=_number(facts, "size_mm") > 1, t=is_larger)
    if facts.get("dcis") == "absent":
        yield "dcis", _of_dcis(facts)
    if facts.get("cellularity") == "0" or facts.get("in_situ") == "100":
        yield (
            "cellularity" if facts.get("cellularity") == "0" else "in_situ",
            [name for name in invasion if name in ("size_mm", "t")],
        )
    if facts.get("neoadjuvant") == "no":
        yield "neoadjuvant", _given(facts, *(field.name for field in TUMOUR_BED))
    if kind in NEEDLE_SAMPLES:
        yield "specimen", _given(facts, *_OF_AN_EXCISION_ALONE)
    if kind == "aspirate" or is_excision(kind):
        yield "specimen", _given(facts, "b_category")
    whole_mm = _number(facts, "whole_size_mm")
    yield "whole_size_mm", [n for n in ("size_mm", "dcis_size_mm") if _number(facts, n) > whole_mm]
    if facts.get("extranodal_extension") == "present" and not _of_positive_nodes(facts):
        is_clear = _category(facts, "n").startswith("N0")
        no_node = facts.get("nodes") in ("0", "not-examined")
        yield "extranodal_extension", _true(nodes=no_node, n=is_clear)


def first_ruled_out(facts: Words) -> FieldError | None:
    for name, others in _ruled_out(facts):
        if others:
            template = "{field} is {value}, which disagrees with {others}"
            value = facts[name].replace("in-situ", "in situ")
            names = settings(dict.fromkeys(others))
            reason = because(
                "facts_disagree", template, field=setting(name), value=value, others=names
            )
            return FieldError(name, reason)
    return None
