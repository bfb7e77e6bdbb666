"""Signing, amending, and what a report then says, in either store."""

import json
import re

import pytest
from fhir.resources.R4B.bundle import Bundle

from lobule.cases.case import ConflictError, now
from lobule.cases.reporting import render_report
from lobule.cases.service import open_cases
from lobule.cases.store.jobs import Job, StoredJobs
from lobule.core.errors import InputError
from tests.cases.kit import html_lines, section

FACTS = {"conclusion": "malignant", "age": 57, "size_mm": 15, "nodes": 0, "m": "M0", "grade": 2}


def fhir(cases, case, **options):
    content = render_report(cases, case, "fhir", **options)
    Bundle.model_validate_json(content)
    return [entry["resource"] for entry in json.loads(content)["entry"]]


def test_a_change_is_never_shown_under_the_signers_name(cases, address):
    case = cases.add(name="A", **FACTS)
    assert fhir(cases, case)[0]["status"] == "partial"
    case = cases.sign(case)
    first = render_report(cases, case, "html")
    report, *others = fhir(cases, case)
    (signer,) = (one for one in others if one["resourceType"] == "Practitioner")
    assert (report["status"], signer["name"]) == ("final", [{"text": "ada"}])
    assert report["performer"] == [{"reference": f"urn:uuid:{signer['id']}"}]

    with open_cases(address, "clerk") as clerk, pytest.warns(match="changes the signed report"):
        changed = clerk.update(case.id, size_mm=60, nodes=5)
    page = render_report(cases, changed, "html").decode()
    assert ("Changed since signing" in page, "IIIA" in page, " ada " in page) == (
        True,
        True,
        False,
    )
    assert {one.get("status") for one in fhir(cases, changed)} == {"partial", "preliminary", None}
    assert cases.list().cases[0].sign_off == "changed"
    assert render_report(cases, changed, "html", signed=1) == first

    with pytest.raises(ConflictError):
        cases.sign(case)
    amended = cases.sign(changed, reason="Further blocks")
    assert [fhir(cases, amended, signed=n)[0]["status"] for n in (1, 2)] == ["final", "amended"]
    again = render_report(cases, amended, "html", signed=1).decode()
    assert ("Stage IA" in again, "later amendment" in again) == (True, True)
    anonymous = render_report(cases, amended, "fhir", anonymous=True).decode()
    assert [word in anonymous for word in ("amended", '"ada"', "blocks")] == [True, False, False]


@pytest.mark.parametrize(
    ("facts", "says"),
    [
        ({"conclusion": ""}, "needs --conclusion"),
        ({"t": "T3"}, "disagrees"),
        ({"conclusion": "benign", "type": "nst", "size_mm": 20, "nodes": "3/10"}, "disagrees"),
        ({"conclusion": "insufficient", "type": "nst", "nodes": "3/10"}, "disagrees"),
        ({"type": "nst", "t": "Tis", "size_mm": ""}, "disagrees"),
        ({"margin": "clear", "margin_mm": 0}, "disagrees"),
    ],
)
def test_what_cannot_be_signed(cases, facts, says):
    case = cases.add(name="A", **FACTS | facts)
    with pytest.raises(InputError, match=says):
        cases.sign(case)
    assert "Stage 0" not in page_of(cases, case)


def page_of(cases, case, **options):
    return " ".join(html_lines(render_report(cases, case, "html", **options)))


@pytest.fixture
def quiet(cases):
    return cases.warning(lambda _: None)


@pytest.fixture
def mapped(cases, dark, tmp_path):
    case = cases.attach(cases.add(name="A", **FACTS), section(tmp_path / "tumour.svs"))
    case = cases.attach(case, section(tmp_path / "b.svs", has_mass=False), role="margin")
    return cases.assess(case, model=dark)


def test_a_clear_margin_under_a_cancer_is_an_ordinary_negative_slide(quiet, mapped):
    page = page_of(quiet, mapped)
    assert "margin Not suspicious, score" in page and "overrules" not in page
    benign = quiet.update(mapped, **dict.fromkeys(FACTS, "") | {"conclusion": "benign"})
    assert "conclusion overrules: suspicious" in page_of(quiet, benign)


@pytest.mark.parametrize(
    ("review", "said"),
    [
        ({"verdicts": {1: "reject"}}, "1 rejected"),
        ({"verdicts": {}, "threshold": 0.99999}, "thresh"),
    ],
)
def test_the_models_answer_comes_before_the_reviewers(cases, mapped, review, said):
    case = cases.review(cases.update(mapped, conclusion=""), 1, **review)
    expected = rf"1, by the model: suspicious, score [\d.]+; on review, not suspicious \({said}"
    assert re.search(expected, page_of(cases, case))


def test_a_slide_that_waits_in_the_queue_stops_the_signature(cases, dark, tmp_path):
    case = cases.attach(cases.add(name="A", **FACTS), section(tmp_path / "a.svs"))
    other = cases.add_specimen(case, conclusion="benign")
    StoredJobs.beside(cases.store).keep(Job(case.id, now()))
    with pytest.raises(ConflictError, match="slide 1 waits"):
        cases.sign(f"{case.id}-1")
    assert cases.sign(other).sign_off == "signed"
    assert cases.sign(cases.assess(f"{case.id}-1", model=dark)).sign_off == "signed"


def test_an_amendment_needs_a_reason_and_says_what_changed(quiet, lobule, address):
    case = quiet.sign(quiet.add(name="Roe", age=95, conclusion="malignant"))
    case = quiet.update(case, conclusion="benign", name="Doe", age=96)
    with pytest.raises(InputError, match="amendment needs --reason"):
        quiet.sign(case, reason=" ")
    case = quiet.sign(case, reason="Sclerosing adenosis on review")
    page = page_of(quiet, case)
    history = lobule("case", "show", case.id, "--history", "--store", address).out
    amendment = history.partition("signed as an amendment")[2]
    assert "Sclerosing adenosis on review" in page and "Reason: Sclerosing" in amendment
    assert "conclusion: Benign (was Malignant)" in page and "Roe" not in page
    assert "conclusion: Benign (was: Malignant)" in amendment
    anonymous = page_of(quiet, case, anonymous=True)
    assert "What changed" in anonymous and not re.search("Sclerosing|9[56]", anonymous)


def test_every_change_is_warned_of_first_and_can_be_put_back(cases, quiet, mapped, tmp_path):
    def refuse(reason):
        raise ConflictError(reason)

    signed = cases.sign(mapped)
    report, slide = render_report(cases, signed, "html"), section(tmp_path / "c.svs")
    for do, undo in (
        (lambda c: c.update(signed.id, grade=3), lambda c: c.update(signed.id, grade=2)),
        (lambda c: c.update(signed.id, age=""), lambda c: c.update(signed.id, age=57)),
        (lambda c: c.label(signed.id, 1, block="A"), lambda c: c.label(signed.id, 1, block="")),
        (lambda c: c.attach(signed.id, slide), lambda c: c.detach(signed.id, 3)),
        (
            lambda c: c.review(signed.id, 1, {1: "reject"}),
            lambda c: c.review(signed.id, 1, {1: None}),
        ),
    ):
        before = cases.get(signed)
        with pytest.raises(ConflictError, match="changes the signed report"):
            do(cases.warning(refuse))
        assert cases.get(signed) == before
        assert do(quiet).sign_off == "changed"
        assert undo(cases.warning(refuse)).sign_off == "signed"
        assert render_report(cases, signed.id, "html") == report


def test_fhir_has_quantities_and_codes(cases):
    case = cases.add(name="A", **FACTS, er="90%", ki67="<5%", nodes_examined=3, her2="2+")
    coded = {
        one["code"]["coding"][0]["code"]: one
        for one in fhir(cases, case)
        if "coding" in one.get("code", {})
    }
    size = coded["21889-1"]["valueQuantity"]
    assert (size["value"], size["code"], coded["21894-1"]["valueQuantity"]["value"]) == (
        15,
        "mm",
        3,
    )
    assert coded["44648-4"]["valueCodeableConcept"]["coding"][0]["code"] == "LA27824-4"
    assert coded["85329-1"]["valueQuantity"]["value"] == 90
    assert coded["85330-9"]["valueQuantity"]["comparator"] == "<"
    assert coded["48676-1"]["valueCodeableConcept"] == {"text": "equivocal"}


def test_the_commands(lobule, tmp_path):
    case = lobule(
        "case", "add", "--name", "A", "--conclusion", "in-situ", "--size-mm", 18
    ).out.strip()
    assert "Signed by Dr Bo" in lobule("case", "sign", case, "--author", "Dr Bo").out
    assert lobule("case", "sign", case).code == 2
    assert "Invasive" not in lobule("case", "show", case).out
    changed = lobule("case", "update", case, "--side", "L")
    assert "Changed since signing" in changed.out and "changes the signed report" in changed.err
    assert "changed since signing" in lobule("case", "list").out
    assert lobule("report", case, "--signed", 1, "--out", tmp_path).out.endswith("-signed-1.pdf\n")
    assert lobule("report", case, "--signed", 2, "--out", tmp_path).code == 2
