"""What was measured is offered, and never entered unasked. In either store."""

import pytest

from lobule import InputError
from lobule.cases.case import ConflictError
from lobule.cases.reporting import render_report
from tests.cases.kit import html_lines, immunostain, section

EXCISION = {"specimen": "WLE", "side": "left", "conclusion": "malignant", "nodes": 0, "m": "M0"}
STRIP = [(100, 150), (440, 150), (440, 200), (100, 200)]  # it runs on from the mass


def offered(case):
    return {one.name: one.value for one in case.assessment.offers}


def page_of(cases, case, **options):
    return " ".join(html_lines(render_report(cases, case, "html", **options)))


@pytest.fixture
def mapped(cases, dark, tmp_path):
    case = cases.add(name="A", age=57, grade=2, er="90%", **EXCISION)
    return cases.assess(cases.attach(case, section(tmp_path / "a.svs")), model=dark)


def test_an_extent_is_offered_once_reviewed_and_the_stage_follows_it(cases, mapped):
    assert offered(mapped) == {}
    case = cases.review(mapped, 1, {1: "accept"})
    assert float(offered(case)["size_mm"]) == pytest.approx(2, abs=0.3)  # 1.6 by 1.2 mm
    assert "size_mm" not in case.details and not case.assessment.calculations
    case = cases.accept(case, "size_mm")
    assert (offered(case), case.assessment.stage) == ({}, "IA")
    assert "predict" in case.assessment.calculations
    assert "Invasive tumour size: the largest reviewed extent, on slide 1." in page_of(cases, case)
    assert "reviewed extent" not in page_of(cases, cases.update(case, size_mm=9))


def test_another_review_outdates_the_value_until_it_is_accepted_or_typed_again(cases, mapped):
    [first] = cases.review(mapped, 1, {1: "accept"}).assessment.offers
    cases.accept(mapped.id, first)
    case = cases.review(mapped.id, 1, {}, draw=STRIP)
    assert (case.details["size_mm"], case.assessment.outdated) == (first.value, ("size_mm",))
    assert float(offered(case)["size_mm"]) > 2.7
    assert f"({first.value} mm) is out of date" in page_of(cases, case)
    with pytest.raises(InputError, match="out of date"):
        cases.sign(case)
    with pytest.raises(ConflictError, match="no longer offered"):
        cases.accept(case, first)
    assert cases.accept(case, "size_mm").assessment.outdated == ()
    case = cases.detach(case.id, 1)
    assert (case.assessment.outdated, offered(case)) == (("size_mm",), {})
    case = cases.update(case, size_mm=case.details["size_mm"])
    assert (cases.sign(case).sign_off, case.assessment.origins) == ("signed", {})


def test_an_immunostain_gets_no_map_and_its_score_is_offered(cases, tmp_path):
    case = cases.add(name="A", age=57, grade=2, er="90%", size_mm=20, **EXCISION)
    case = cases.assess(cases.attach(case, immunostain(tmp_path / "A1 Ki-67.svs", 0.4)))
    slide, before = case.attachment(1), case.assessment.calculations["predict"]
    assert slide.finding is None and "ki67" not in case.details
    assert float(offered(case)["ki67"].rstrip("%")) == pytest.approx(40, abs=8)
    counts = slide.measures["ihc"].figures
    assert len(cases.detections(case, 1, "ihc")) >= counts["positive"] + counts["negative"] > 100
    with pytest.raises(InputError, match="no map of tumour"):
        cases.review(case, 1, {}, threshold=0.3)

    case = cases.accept(case, "Ki-67")
    assert not case.assessment.calculations["predict"].gives_the_same(before)
    assert "Ki-67: counted by the model on synthetic slide 1, in " in page_of(cases, case)
    assert cases.assess(case, again=True).assessment.outdated == ()
    stricter = cases.measure(case, 1, "ihc", positive_from=1.4)
    assert stricter.assessment.outdated == ("ki67",)
    assert stricter.details["ki67"] == case.details["ki67"] != offered(stricter)["ki67"]
    assert cases.label(case, 1, stain="ER").attachment(1).is_waiting


def test_a_core_is_offered_no_size_and_in_situ_disease_its_own(cases, mapped):
    cases.review(mapped, 1, {1: "accept"})
    assert offered(cases.update(mapped.id, conclusion="in-situ")).keys() == {"dcis_size_mm"}
    assert offered(cases.update(mapped.id, specimen="core")) == {}


def test_an_excision_takes_its_receptors_from_the_core_of_its_side(cases):
    receptors = {"er": "90%", "her2": "2+", "her2_ish": "amplified"}
    core = cases.add(name="A", specimen="core", side="left", pr="not done", **receptors).specimen(1)
    assert offered(cases.add_specimen(core, side="right")) == {}
    excision = cases.add_specimen(core, **EXCISION)
    assert offered(excision) == {name: core.details[name] for name in receptors}
    excision = cases.sign(cases.accept(excision, *excision.assessment.offers))
    signed = page_of(cases, excision)
    assert "from specimen 1, the left core biopsy." in signed and "Positive: 2+, ISH" in signed
    cases.update(core, er="0%")
    excision = cases.get(excision)
    assert (excision.assessment.outdated, offered(excision)) == (("er",), {"er": "0%"})
    assert page_of(cases, excision) == signed
