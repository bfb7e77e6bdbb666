"""Signing, amending, and what a report then says."""

import json

import pytest
from fhir.resources.R4B.bundle import Bundle

from lobule.cases.case import ConflictError
from lobule.cases.reporting import render_report
from lobule.cases.service import open_cases
from lobule.core.errors import InputError

FACTS = {"conclusion": "malignant", "age": 57, "size_mm": 15, "nodes": 0, "m": "M0", "grade": 2}


@pytest.fixture
def cases():
    with open_cases(author="Dr Ada") as opened:
        yield opened


def fhir(cases, case, **options):
    content = render_report(cases, case, "fhir", **options)
    Bundle.model_validate_json(content)
    return [entry["resource"] for entry in json.loads(content)["entry"]]


def test_a_change_is_never_shown_under_the_signers_name(cases):
    case = cases.add(name="A", **FACTS)
    assert fhir(cases, case)[0]["status"] == "partial"
    case = cases.sign(case)
    first = render_report(cases, case, "html")
    report, *others = fhir(cases, case)
    (signer,) = (one for one in others if one["resourceType"] == "Practitioner")
    assert (report["status"], signer["name"]) == ("final", [{"text": "Dr Ada"}])
    assert report["performer"] == [{"reference": f"urn:uuid:{signer['id']}"}]

    changed = open_cases(author="clerk").update(case.id, size_mm=60, nodes=5)
    page = render_report(cases, changed, "html").decode()
    assert ("Changed since signing" in page, "IIIA" in page, "Dr Ada" in page) == (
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
    assert [word in anonymous for word in ("amended", "Ada", "blocks")] == [True, False, False]


@pytest.mark.parametrize(
    ("facts", "says"),
    [
        ({"conclusion": ""}, "needs --conclusion"),
        ({"t": "T3"}, "disagrees"),
        ({"margin": "clear", "margin_mm": 0}, "disagrees"),
    ],
)
def test_what_cannot_be_signed(cases, facts, says):
    with pytest.raises(InputError, match=says):
        cases.sign(cases.add(name="A", **FACTS | facts))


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
    assert "Changed since signing" in lobule("case", "update", case, "--side", "L").out
    assert "changed since signing" in lobule("case", "list").out
    assert lobule("report", case, "--signed", 1, "--out", tmp_path).out.endswith("-signed-1.pdf\n")
    assert lobule("report", case, "--signed", 2, "--out", tmp_path).code == 2
