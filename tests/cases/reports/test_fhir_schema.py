"""The FHIR bundle against HL7's own JSON schema of R4."""

import json
import os
from dataclasses import replace
from pathlib import Path

import pytest
from jsonschema import Draft6Validator

from lobule import open_cases
from lobule.cases.attachment import Measures
from lobule.cases.changes import Edit, Editor, with_attachment
from lobule.cases.reporting import render_report
from lobule.cytology.columns.wisconsin import WBC
from tests import slide_kit

SCHEMA = Path(__file__).parents[3] / ".tools" / "fhir-r4" / "fhir.schema.json"
CANCER = {
    "name": "山田\u3000花子",
    "patient_id": "H26\u00a00412",
    "notes": "A *lump*\u2028of 2\u202fcm",
    "conclusion": "malignant",
    **{"age": 57, "sex": "female", "size_mm": 23, "nodes": "2/14", "m": "M0", "grade": 2},
    **{"er": "90%", "pr": "<1%", "her2": "2+", "ki67": "20%", "margin_mm": "<1"},
}
AT_RISK = {"name": "A", "age": 50, "conclusion": "benign"} | dict.fromkeys(
    ("prior_cancer", "hereditary", "chest_radiotherapy"), "no"
)
CELLS = Measures(
    within="tumour",
    model="nuclei",
    model_sha256="0" * 64,
    lobule_version="0.2.0",
    why=None,
    figures={"cells": 90, "lymphocyte_count": 0, "lymphocyte_per_mm2": 0, "mean_area_um2": 41.5},
    regions=(),
    notes=(),
)


@pytest.fixture(scope="module")
def faults():
    if not SCHEMA.exists():
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("there is no schema of FHIR R4 (scripts/install_fhir_schema.sh)")
    definitions = json.loads(SCHEMA.read_bytes())["definitions"]
    # Each resource is checked as the type that it states, and not tried as each of the 146.
    definitions["ResourceList"] = {}

    def of(bundle):
        found = []
        for one in (bundle, *(entry["resource"] for entry in bundle["entry"])):
            schema = {"definitions": definitions, "$ref": f"#/definitions/{one['resourceType']}"}
            found += [
                f"{e.json_path}: {e.message}" for e in Draft6Validator(schema).iter_errors(one)
            ]
        return found

    return of


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    with open_cases(tmp_path_factory.mktemp("fhir"), author="Dr\u00a0Ada") as opened:
        yield opened


@pytest.fixture(scope="module")
def case(cases, tmp_path_factory):
    """With a reviewed picture and its cells, one with no scale, and aspirates; signed twice."""

    def with_cells(latest):
        one = latest.attachment(1)
        counted = replace(one, measures={"cells": CELLS})
        return Edit(with_attachment(latest, counted), "cells measured")

    folder = tmp_path_factory.mktemp("files")
    picture = slide_kit.save(folder / "field.png", slide_kit.scene())
    case = cases.add_with(picture, CANCER, mpp=8)
    cases.attach(case, slide_kit.save(folder / "no scale.png", slide_kit.stroma(90, 90)))
    cases.attach(case, dict.fromkeys(WBC.features, 9))
    cases.attach(case, dict.fromkeys(WBC.features, 11))
    cases.assess(case, model=slide_kit.darkness_model(folder / "model"))
    cases.review(case.id, 1, {1: "accept"})
    cases.sign(Editor(cases.store, "ada", print).change(case.id, with_cells))
    return cases.sign(cases.update(case.id, size_mm=24), reason="Further blocks")


@pytest.mark.parametrize("options", [{}, {"anonymous": True}, {"signed": 1}])
def test_a_full_case(faults, cases, case, options):
    content = render_report(cases, case, "fhir", **options)
    parts = ["Tissue examined", "Probability of malignancy", "Lymphocytes, density", "PREDICT"]
    assert [part for part in parts if part.encode() not in content] == []
    assert faults(json.loads(content)) == []


@pytest.mark.parametrize(
    "details", [{"patient_id": "1"}, AT_RISK, {"name": "A", "conclusion": "in-situ", "size_mm": 9}]
)
def test_a_case_with_no_attachment(faults, cases, details):
    assert faults(json.loads(render_report(cases, cases.add(**details), "fhir"))) == []


def test_the_schema_finds_a_fault(faults, cases, case):
    bundle = json.loads(render_report(cases, case, "fhir"))
    bundle["entry"][0]["resource"] |= {"status": "done", "note": [{"text": "only R5 has it"}]}
    assert len(faults(bundle)) == 2
