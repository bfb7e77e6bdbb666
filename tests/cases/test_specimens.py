"""A case of several specimens, in either store."""

import json
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lobule import InputError, open_cases
from lobule.cases.attachments.labels import labels_in_name
from lobule.cases.case import ConflictError
from lobule.cases.dates import read_date
from lobule.cases.reporting import render_report
from lobule.cases.reports.synopsis import synopsis
from tests.cases.kit import section

CORE = {"specimen": "core", "side": "left", "conclusion": "malignant", "type": "nst", "grade": 2}
NOT_EXCLUDED = {"prior_cancer": "no", "hereditary": "no", "chest_radiotherapy": "no"}


@pytest.fixture
def core(cases):
    return cases.add(name="A", age=57, **CORE, b_category="B5b", er="90%", her2="2+").specimen(1)


@pytest.fixture
def excision(cases, core):
    return cases.add_specimen(core, specimen="WLE", side="left", date="14 March 2026")


def test_each_specimen_has_its_own_facts_and_signatures(cases, core, excision, tmp_path):
    cases.sign(core.reference)
    signed = render_report(cases, core, "html")
    excision = cases.update(excision, conclusion="malignant", size_mm=23, nodes="2/14", m="M0")
    assert (excision.reference, excision.assessment.stage) == (f"{core.id}-2", "IIB")
    assert (excision.details["age"], excision.details["date"]) == ("57", "2026-03-14")
    whole = cases.get(core.id)
    assert [part.sign_off for part in whole.parts] == ["signed", "unsigned"]
    assert "size_mm" not in whole.specimen(1).details and "er" not in excision.details
    assert render_report(cases, core, "html") == signed
    [listed] = cases.list("stage IIB").cases
    assert (listed.specimens, listed.stage, listed.sign_off) == (2, "IIB", "unsigned")
    cases.export(tmp_path / "all.zip")
    with open_cases(tmp_path / "other.db") as other:
        other.import_(tmp_path / "all.zip")
        assert other.get(core.id) == whole


def test_what_names_no_specimen_asks_which(cases, core, excision, tmp_path):
    slide = section(tmp_path / "a.svs")
    for act in (
        lambda: cases.update(core.id, grade=3),
        lambda: cases.attach(core.id, slide),
        lambda: cases.sign(core.id),
        lambda: render_report(cases, core.id),
        lambda: cases.get(core.id).assessment,
    ):
        with pytest.raises(InputError, match=r"-1 \(left core biopsy\) or .*-2 \(left wide local"):
            act()
    with pytest.raises(InputError, match="whole case"):
        cases.delete(excision)
    assert cases.update(core.id, age=58).specimen(2).details["age"] == "58"


def test_two_writers_clash_only_on_the_same_specimen_or_the_patient(cases, core, excision):
    core = cases.get(core)
    cases.update(excision, grade=3, age=58)
    assert cases.update(core, grade=1).details["grade"] == "1"
    for stale, edit in ((excision, {"grade": 2}), (core, {"age": 59})):
        with pytest.raises(ConflictError):
            cases.update(stale, **edit)


def test_only_an_empty_unsigned_specimen_is_removed(cases, core, excision, tmp_path):
    cases.sign(core.reference)
    cases.attach(excision, section(tmp_path / "a.svs"))
    for part, why in ((core, "was signed"), (excision, "has attachments")):
        with pytest.raises(InputError, match=why):
            cases.remove_specimen(part)
    with pytest.raises(InputError, match="no attachment 1"):
        cases.detach(core, 1)
    cases.detach(excision, 1)
    assert cases.remove_specimen(excision).sign_off == "signed"
    assert cases.add_specimen(core).reference.endswith("-3")


def test_a_core_is_asked_for_no_size_margins_nodes_or_stage(cases, core):
    assert dict(synopsis(core)) == {
        "Specimen": "Left breast, core biopsy",
        "B category": "B5b, malignant, invasive",
        "Type": "Invasive carcinoma of no special type",
        "Provisional grade": "2",
        "ER": "Positive: 90%",
        "PR": "Not recorded",
        "HER2": "Equivocal: 2+, no ISH result",
    }
    assessment = core.assessment
    assert not (assessment.calculations or assessment.withheld or assessment.next_steps)


def test_an_excision_has_each_margin_and_its_residual_burden(cases, excision):
    bed = {"bed_1_mm": 32, "bed_2_mm": 12, "cellularity": 40, "in_situ": 10, "size_mm": 30}
    nodes = {"nodes": "6/14", "largest_metastasis_mm": 8, "extranodal_extension": "present"}
    margins = {"invasive_margin_anterior_mm": 2, "dcis_margin_lateral_mm": "involved"}
    excision = cases.update(excision, conclusion="malignant", m="M0", **bed, **nodes, **margins)
    lines = dict(synopsis(excision))
    assert (lines["Margins"], lines["Margins, DCIS"]) == ("Involved", "Lateral involved")
    assert lines["Margins, invasive"] == "Anterior 2 mm"
    assert "ypT2 ypN2a" in lines["Stage"] and "RCB-III" in lines["Residual cancer burden"]
    assert excision.assessment.calculations["rcb"]["rcb"] == pytest.approx(3.695, abs=1e-3)
    assert "predict" in excision.assessment.withheld


def test_a_complete_response_is_staged_although_it_is_benign(cases, excision):
    bed = {"bed_1_mm": 20, "bed_2_mm": 10, "cellularity": 0}
    excision = cases.update(excision, conclusion="benign", t="ypT0", nodes="0/3", m="M0", **bed)
    assert excision.assessment.calculations["rcb"]["rcb_class"] == "pCR"
    assert cases.sign(excision).assessment.stage == "ypT0 ypN0"


def test_a_cancer_in_one_specimen_withholds_the_future_risk_of_another(cases):
    benign = cases.add(name="A", age=50, conclusion="benign", **NOT_EXCLUDED).specimen(1)
    assert "gail" in benign.assessment.calculations
    cases.add_specimen(benign, conclusion="malignant")
    assert cases.get(benign).assessment.withheld["gail"].code == "out_of_scope"


def test_a_folder_is_attached_and_each_slide_gets_what_fits_it(cases, excision, dark, tmp_path):
    names = ["A10 margin.svs", "A2 H&E.svs", "A2 HER2.svs", "nodes/B1 SLN.svs"]
    for name in names:
        section(tmp_path / "slides" / name, has_mass="margin" not in name)
    excision = cases.assess(cases.attach(excision, tmp_path / "slides"), model=dark)
    assert [(one.block, one.stain, one.role, one.is_mapped) for one in excision.attachments] == [
        ("A2", "he", None, True),
        ("A2", "her2", None, False),
        ("A10", "he", "margin", True),
        ("B1", "he", "node", False),
    ]
    assert cases.attach(excision, tmp_path / "slides") == excision == cases.assess(excision)
    for act in (cases.slide_result, cases.measure_cells):
        with pytest.raises(InputError, match=r"node|role"):
            act(excision, 4)
    as_node = cases.label(excision, 1, role="node")
    assert as_node.attachment(1).finding is None
    assert as_node.assessment.outcome == "cannot_assess"
    assert cases.label(excision, 3, role="tumour", block="").attachment(3).is_mapped
    assert cases.label(excision.id, 3, specimen=1).specimen(1).attachment(3).is_mapped


def test_a_block_that_is_set_during_the_analysis_costs_no_result(cases, excision, dark, tmp_path):
    def label(*_):
        cases.label(excision, 1, block="A1")

    cases.attach(excision, section(tmp_path / "a.svs"))
    slide = cases.assess(excision, model=dark, progress=label).attachment(1)
    assert (slide.block, slide.is_mapped) == ("A1", True)


def test_assessing_a_case_leaves_a_signed_specimen_alone(cases, core, excision, dark, tmp_path):
    cases.sign(cases.attach(core, section(tmp_path / "a.svs")))
    cases.attach(excision, section(tmp_path / "b.svs"))
    whole = cases.assess(core.id, model=dark)
    assert [one.is_mapped for one in whole.attachments] == [False, True]
    assert whole.specimen(1).sign_off == "signed"


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("H26-0412 A3 Ki-67.svs", {"block": "A3", "stain": "ki67"}),
        ("h26_0412_B12_PgR.ndpi", {"block": "B12", "stain": "pr"}),
        ("C1 sentinel node H&E.svs", {"block": "C1", "stain": "he", "role": "node"}),
        ("A1 P63.svs", {"block": "A1", "stain": "other"}),
        ("Peter Prince lnk.svs", {}),
        ("A1 A2 ER PR.svs", {}),
    ],
)
def test_labels_in_a_name(name, labels):
    assert labels_in_name(name) == labels


@given(st.dates(min_value=date(1900, 1, 1)))
def test_a_date_is_read_rightly_or_called_ambiguous(day):
    for style in ("%Y-%m-%d", "%Y/%m/%d", "%d %B %Y", "%b %d, %Y", "%d-%b-%Y"):
        assert read_date(day.strftime(style)) == day.isoformat()
    for written in (day.strftime("%d.%m.%Y"), day.strftime("%m/%d/%Y")):
        if day.day <= 12 and day.day != day.month:
            with pytest.raises(InputError, match=day.isoformat()):
                read_date(written)
        else:
            assert read_date(written) == day.isoformat()


def test_the_commands(lobule, dark, tmp_path):
    case = lobule("case", "add", "--name", "A", "--specimen", "core", "--er", "90%").out.strip()
    second = lobule("case", "add-specimen", case, "--specimen", "mastectomy").out.strip()
    asked = lobule("case", "update", case, "--grade", 2)
    assert (second, asked.code, second in asked.err) == (f"{case}-2", 2, True)
    section(tmp_path / "slides" / "A1.svs")
    (tmp_path / "slides" / "A2.svs").write_bytes(b"no slide")
    attached = lobule("case", "attach", second, tmp_path / "slides", "--role", "tumor")
    assert (attached.code, "Slide 1 block: A1" in attached.out) == (1, True)
    assert lobule("case", "label", second, 1, "--stain", "PAS").code == 2
    assert "Slide 1 block: A5 (was: A1)" in lobule("case", "label", case, 1, "--block", "A5").out
    assert f"{second}: mastectomy" in lobule("case", "assess", case, "--model", dark).out
    lobule("case", "review", case, 1, "--accept", 1)
    assert "largest reviewed extent" in lobule("case", "accept", second).out
    assert lobule("case", "accept", second, "--from-specimen", 1).code == 0
    assert lobule("case", "accept", second, "size-mm").code == 0
    assert lobule("case", "accept", second, "ki67").code == 2
    shown = json.loads(lobule("case", "show", second, "--json").out)
    assert shown["assessment"]["origins"].keys() == {"er", "size_mm"}
    assert len(json.loads(lobule("case", "show", case, "--json").out)["specimens"]) == 2
    assert lobule("report", second, "--out", tmp_path).out.endswith(f"report-{second}.pdf\n")
    third = lobule("case", "add-specimen", case).out.strip()
    assert lobule("case", "remove-specimen", third).code == 0
