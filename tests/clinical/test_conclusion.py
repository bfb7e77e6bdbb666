"""A specimen's facts, and its conclusion held against them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lobule.clinical.facts import check_conclusion
from lobule.clinical.margins import EACH_MARGIN, is_involved
from lobule.clinical.specimen import SPECIMEN, fields_for

SITES = list(EACH_MARGIN["invasive"])


def facts_of(text):
    return dict(pair.split("=") for pair in text.split())


def test_each_kind_of_specimen_is_asked_for_its_own_facts():
    core, excision = (
        {field.name: field for field in fields_for(kind)} for kind in ("core", "mastectomy")
    )
    assert core.keys() - excision.keys() == {"b_category"}
    assert core["grade"].label == "Provisional grade" != excision["grade"].label
    assert not [name for name in core if "size" in name or "margin" in name or "node" in name]
    assert {"t", "n", "m", "cellularity", "neoadjuvant"} <= excision.keys() - core.keys()
    assert {field.name for field in fields_for(None)} == core.keys() | excision.keys()
    for kind in SPECIMEN.choices:
        assert not any(field.required or field.default for field in fields_for(kind.word))


def test_every_spelling_reads_back_as_its_choice():
    for field in fields_for(None):
        for choice in field.choices:
            for spelling in filter(None, (choice.word, choice.label, *choice.also)):
                assert field.read(spelling.upper()) == choice.code, (field.name, spelling)


@pytest.mark.parametrize(
    ("facts", "field"),
    [
        ("conclusion=benign histological_type=nst size_mm=20 nodes=3", "conclusion"),
        ("conclusion=insufficient nodes=3 nodes_examined=10", "conclusion"),
        ("conclusion=atypical dcis=present", "conclusion"),
        ("conclusion=benign margin=involved", "conclusion"),
        ("conclusion=benign b_category=B3", "conclusion"),
        ("conclusion=in-situ b_category=B5b", "conclusion"),
        ("conclusion=in-situ size_mm=5 dcis_size_mm=20", "conclusion"),
        ("conclusion=in-situ dcis=absent", "conclusion"),
        ("conclusion=malignant histological_type=lobular t=Tis", "t"),
        ("conclusion=malignant histological_type=nst b_category=B5a", "b_category"),
        ("t=Tis dcis=absent lcis=present", "t"),
        ("t=ypT0 dcis=present", "t"),
        ("dcis=absent dcis_margin_medial_mm=2", "dcis"),
        ("specimen=core margin=clear", "specimen"),
        ("specimen=mastectomy b_category=B5b", "specimen"),
        ("size_mm=20 whole_size_mm=15", "whole_size_mm"),
        ("histological_type=microinvasive size_mm=4", "histological_type"),
        ("nodes=0 extranodal_extension=present", "extranodal_extension"),
        ("nodes=0 largest_metastasis_mm=3", "largest_metastasis_mm"),
        ("nodes=1 deposit=micro largest_metastasis_mm=3", "largest_metastasis_mm"),
        ("neoadjuvant=no cellularity=10", "neoadjuvant"),
        ("cellularity=0 size_mm=8", "cellularity"),
        ("margin=clear invasive_margin_medial_mm=0", "margin"),
        ("margin=close margin_mm=0", "margin"),
        ("margin_mm=3 dcis_margin_medial_mm=<1", "margin_mm"),
        ("margin_site=medial dcis_margin_medial_mm=4 dcis_margin_lateral_mm=1", "margin_site"),
        ("t=T1 size_mm=30", "t"),
        ("size_mm=large", "size_mm"),
    ],
)
def test_a_contradiction_names_its_fact(facts, field):
    assert check_conclusion(facts_of(facts)).field == field


@pytest.mark.parametrize(
    "facts",
    [
        "conclusion=benign specimen=re-excision margin=clear nodes=0 t=ypT0 n=ypN0 cellularity=0",
        "conclusion=atypical specimen=core b_category=B3 lcis=present",
        "conclusion=in-situ size_mm=20 grade=2",  # the one size is that of the in situ disease
        "conclusion=in-situ dcis=absent other_in_situ=paget t=Tis",
        "conclusion=in-situ dcis=present nodes=1",  # the invasion can have been missed
        "conclusion=malignant histological_type=nst t=T0 nodes=2",
        "conclusion=malignant specimen=core b_category=B5b histological_type=papillary name=A",
    ],
)
def test_unusual_but_true_facts_pass(facts):
    assert check_conclusion(facts_of(facts)) is None


@st.composite
def excisions(draw):
    """All the facts of a specimen that could exist, worked out from what is in it."""
    invasive, dcis = draw(st.sampled_from([0, 8, 30])), draw(st.sampled_from([0, 12]))
    nodes = draw(st.sampled_from([0, 2])) if invasive else 0
    facts = {
        "specimen": "wide-local-excision",
        "conclusion": "malignant" if invasive else "in-situ" if dcis else "benign",
        "t": {8: "T1b", 30: "T2", 0: "Tis" if dcis else "T0"}[invasive],
        "dcis": "present" if dcis else "absent",
        "nodes": nodes,
        "n": "N1a" if nodes else "N0",
        "largest_metastasis_mm": 5 if nodes else 0,
        "extranodal_extension": "present" if nodes else "absent",
    }
    if invasive:
        facts |= {"size_mm": invasive, "histological_type": "nst", "grade": 2, "lvi": "present"}
    if dcis:
        facts |= {"dcis_size_mm": dcis, "dcis_grade": "high", "whole_size_mm": invasive + dcis}
    distances = {
        (disease, site): draw(st.sampled_from([0, 0.5, 3, 3, 12, 12]))
        for disease, size in (("invasive", invasive), ("dcis", dcis))
        for site in SITES
        if size
    }
    for (disease, site), mm in distances.items():
        spellings = {0: [0, "involved"], 0.5: [0.5, "<1"], 3: [3, "clear"], 12: [12, ">10"]}
        facts[f"{disease}_margin_{site}_mm"] = draw(st.sampled_from(spellings[mm]))
    if distances:
        (_, site), mm = min(distances.items(), key=lambda item: item[1])
        facts |= {"margin": "clear" if mm else "involved", "margin_mm": mm, "margin_site": site}
    return {name: str(value) for name, value in facts.items()}


@settings(max_examples=150)
@given(excisions(), st.data())
def test_the_true_facts_of_a_specimen_pass_whichever_are_left_out(facts, data):
    assert check_conclusion(facts) is None
    left_out = data.draw(st.sets(st.sampled_from(sorted(facts))))
    left_out = {name for name in left_out if "_margin_" not in name}
    assert check_conclusion({k: v for k, v in facts.items() if k not in left_out}) is None


@settings(max_examples=150)
@given(excisions(), st.data())
def test_a_lesser_conclusion_or_the_other_state_of_the_margins_never_passes(facts, data):
    if facts["conclusion"] == "benign":
        return
    lesser = ["benign", "insufficient", "atypical", "suspicious"]
    conclusion = data.draw(st.sampled_from(lesser + ["in-situ"] * ("size_mm" in facts)))
    assert check_conclusion(facts | {"conclusion": conclusion})
    telling = {"size_mm", "histological_type", "grade", "lvi", "t", "dcis_size_mm"} & facts.keys()
    name = data.draw(st.sampled_from(sorted(telling)))
    assert check_conclusion({"conclusion": data.draw(st.sampled_from(lesser)), name: facts[name]})
    each = {name: value for name, value in facts.items() if "_margin_" in name}
    assert is_involved(each) == (facts["margin"] == "involved")
    assert check_conclusion(each | {"margin": "clear" if is_involved(each) else "involved"})
