"""What a receiver that knows mCODE finds in a bundle."""

import json

import pytest
from fhir.resources.R4B.bundle import Bundle

from lobule import open_cases
from lobule.cases.reporting import render_report
from lobule.cases.reports.fhir import codes
from lobule.clinical import calculate

EXCISION = {
    **{"specimen": "WLE", "side": "left", "date": "2026-03-14", "conclusion": "malignant"},
    **{"size_mm": 23, "nodes": "1/2 (sn)", "m": "M0", "grade": 2},
    **{"er": "91-100%", "pr": "≥5%", "her2": "0+", "dcis_margin_medial_mm": "<1"},
}
STAGE, T, N, M = "399588009", "384625004", "371494008", "399387003"


@pytest.fixture
def cases():
    with open_cases(author="Dr Ada") as opened:
        yield opened


class Received:
    def __init__(self, cases, case, **options):
        content = render_report(cases, case, "fhir", **options)
        Bundle.model_validate_json(content)
        self.by_url = {one["fullUrl"]: one["resource"] for one in json.loads(content)["entry"]}
        self.report = next(iter(self.by_url.values()))
        self.results = {}
        for one in map(self.follow, self.report["result"]):
            for key in (one["code"]["text"], *codes_of(one["code"])):
                self.results[key] = one

    def follow(self, reference):
        return self.by_url[reference["reference"]]

    def answer(self, key):
        return self.results[key]["valueCodeableConcept"]["text"]


def codes_of(concept):
    return [coding["code"] for coding in concept.get("coding", ())]


def test_the_stage_and_the_markers_have_codes_a_category_a_time_and_a_specimen(cases):
    got = Received(cases, cases.sign(cases.add(name="A", **EXCISION)))
    assert [got.answer(code) for code in (STAGE, T, N, M)] == ["IIB", "pT2", "pN1a(sn)", "M0"]
    for code in (STAGE, T, N, M, "85337-4", "85339-0", "48676-1", "85319-2", "85329-1"):
        one = got.results[code]
        assert (one["status"], one["effectiveDateTime"]) == ("final", "2026-03-14")
        assert codes_of(one["category"][0]) == ["laboratory"]
        assert [one["specimen"]] == got.report["specimen"]
    stage = got.results[STAGE]
    assert [got.follow(one) for one in stage["hasMember"]] == [got.results[c] for c in (T, N, M)]
    assert codes_of(stage["method"]) == ["897275008"]
    assert codes_of(got.follow(stage["focus"][0])["verificationStatus"]) == ["confirmed"]
    collection = got.follow(stage["specimen"])["collection"]
    side = collection["bodySite"]["extension"][0]["valueCodeableConcept"]
    assert (collection["collectedDateTime"], codes_of(side)) == ("2026-03-14", ["7771000"])
    assert (got.answer("48676-1"), got.answer("85319-2")) == ("negative", "0+")
    assert got.results["85329-1"]["valueString"] == "91-100%"
    assert got.results["85325-9"]["valueQuantity"]["comparator"] == ">="
    assert got.results["Medial margin, DCIS"]["valueQuantity"]["comparator"] == "<"


@pytest.mark.parametrize(
    ("facts", "code", "categories"),
    [
        ({"t": "cT2", "n": "cN0"}, "399537006", ["cT2", "cN0"]),
        ({"t": "T2", "n": "N0"}, "399390009", ["T2", "N0"]),
        ({"t": "pT2", "n": "cN0"}, "399390009", ["pT2", "cN0"]),
        ({"t": "T2", "n": "N0", "specimen": "mastectomy"}, STAGE, ["pT2", "pN0"]),
        ({"t": "ypT2", "n": "N0"}, STAGE, ["ypT2", "ypN0"]),
    ],
)
def test_a_stage_is_coded_as_pathological_only_if_it_is_known_to_be(cases, facts, code, categories):
    got = Received(cases, cases.add(name="A", conclusion="malignant", m="M0", **facts))
    assert got.report["status"] == "partial"
    assert got.results[code]["status"] == "preliminary"
    assert [got.answer(f"{name} category") for name in "TN"] == categories


def test_an_excision_after_treatment_with_the_receptors_of_its_core(cases):
    core = cases.add(
        name="A", specimen="core", conclusion="malignant", b_category="B5b", grade=3, er="90%"
    )
    bed = {"bed_1_mm": 32, "bed_2_mm": 12, "cellularity": 40, "in_situ": 10, "nodes": 6}
    bed["largest_metastasis_mm"] = 8
    excision = cases.add_specimen(core, specimen="mastectomy", conclusion="malignant", **bed)
    second = Received(cases, cases.accept(excision, "er"))
    first = Received(cases, cases.get(core.id).specimen(1))
    assert first.answer("B category").startswith("B5b")
    assert first.answer("Provisional grade") == "Grade 3"
    assert first.report["identifier"] != second.report["identifier"]
    assert second.results["85337-4"]["specimen"] == {"display": "Specimen 1"}
    index, named = second.results["Residual cancer burden"]["component"]
    assert index["valueQuantity"]["value"] == pytest.approx(calculate("rcb", **bed)["rcb"])
    assert named["valueString"] == "RCB-III"


def test_an_anonymous_bundle_has_no_time(cases):
    case = cases.sign(cases.add(name="A", **EXCISION))
    content = render_report(cases, case, "fhir", anonymous=True).decode()
    assert [word for word in ("2026-03", "DateTime", "issued", case.id) if word in content] == []


def test_no_snomed_code_is_mistyped():
    """Each ends in Verhoeff's check digit, which works in the symmetries of a pentagon."""

    def is_valid(code):
        total = 0
        for place, digit in enumerate(map(int, reversed(code))):
            for _ in range(place % 8):
                digit = (1, 5, 7, 6, 2, 8, 3, 0, 9, 4)[digit]
            turn = (total + digit if total < 5 else total - digit) % 5
            total = turn + 5 * ((total < 5) != (digit < 5))
        return total == 0

    used = [codes.BREAST, codes.BREAST_CANCER, codes.AJCC_8, *codes.SIDES.values()]
    used += [snomed for snomed, *_ in codes.STAGING.values()]
    assert all(is_valid(one.code) for one in used)
    assert not is_valid("399588090")
