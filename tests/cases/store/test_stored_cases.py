"""What each version wrote must open, whole, in every later release. Never remake these files."""

import gzip
import re
import shutil
from pathlib import Path

import pytest

from lobule.cases.reporting import render_report
from lobule.cases.service import open_cases
from lobule.cases.store.jobs import StoredJobs
from tests.cases.kit import html_lines

STORED = Path(__file__).parents[2] / "stored" / "cases-1"


def assert_whole(cases):
    (listed,) = cases.list("zoe").cases
    case = cases.get(listed.id)
    assert (case.name, case.revision, listed.stage) == ("Zoë Example", 9, "IIB")
    assert case.changes[-1].edits["size_mm"] == (None, "23")
    picture, cytology = case.attachments
    assert picture.finding.tissue.verdicts == {1: "accept"}
    assert cytology.finding.aspirates[0].decision == "malignant"
    assert cases.slide_result(case, 1).tumour_area_mm2 == 0.64
    with cases.local_path(case, 1) as path:
        assert path.read_bytes().startswith(b"\xff\xd8")
    assert b"PREDICT Breast 3.1" in render_report(cases, case, "html")
    assert cases.update(case, size_mm=60).assessment.calculations["stage"]["stage"] == "IIIA"


def test_sqlite(tmp_path):
    shutil.unpack_archive(STORED / "sqlite.zip", tmp_path)
    assert_whole(open_cases(tmp_path))


def test_export(tmp_path):
    cases = open_cases(tmp_path)
    cases.import_(STORED / "export.zip")
    assert_whole(cases)


def test_what_version_1_got_wrong_is_put_right_and_stays_in_the_history(tmp_path):
    shutil.unpack_archive(STORED / "faults.zip", tmp_path)
    cases = open_cases(tmp_path)
    found = {one.name: cases.get(one.id) for one in cases.list().cases}
    assert {one.name: one.stage for one in cases.list().cases} == {
        "Mammary": "IIIC",
        "Registry": None,
        "Benign": None,
    }
    assert found["Mammary"].changes[-1].edits == {
        "Anatomic stage": ("Stage IIA (T1c N1a M0)", "Stage IIIC (pT1c N3b M0)")
    }
    assert found["Registry"].details["nodes"] == "not-examined"
    assert found["Benign"].assessment.calculations == {}
    assert [one.name for one in cases.list("łucja").cases] == ["Benign"]
    picture = found["Benign"].attachments[0]
    assert picture.finding.tissue.finds == "carcinoma"
    assert b"invasive carcinoma" not in render_report(cases, found["Benign"], "html")
    assert open_cases(tmp_path).get(found["Mammary"]) == found["Mammary"]


@pytest.mark.parametrize("sample", ["sqlite.zip", "export.zip"])
def test_version_2(tmp_path, sample):
    stored = STORED.with_name("cases-2") / sample
    if sample == "sqlite.zip":
        shutil.unpack_archive(stored, tmp_path)
    cases = open_cases(tmp_path)
    if sample == "export.zip":
        cases.import_(stored)
    (listed,) = cases.list("zoe").cases
    case = cases.get(listed.id)
    assert (listed.stage, case.sign_off, case.details["er"]) == ("ypIIB", "amended", "90%")
    assert [(one.author, one.details["size_mm"]) for one in case.signatures] == [
        ("ada", "18"),
        ("bo", "23"),
    ]
    assert case.attachments[0].finding.tissue.finds == "carcinoma"
    assert b"Stage ypIIA" in render_report(cases, case, "html", signed=1)
    (table,) = cases.tables.list()
    assert len(cases.tables.read(table.id)) == table.rows == 60


def test_version_3_with_cells_a_drawing_microscopes_and_a_queue(tmp_path):
    shutil.unpack_archive(STORED.with_name("cases-3") / "sqlite.zip", tmp_path)
    cases = open_cases(tmp_path)
    case = cases.get("DVWP8-0HR18")
    [drawn] = cases.slide_result(case, 1).drawn
    assert drawn.area_mm2 == case.attachment(1).drawn[0].area_mm2 == 0.005
    assert len(cases.cells(case, 1)) == 80 and b"80 nuclei" in render_report(cases, case, "html")
    bench, phone = cases.microscopes.list()
    assert (bench.name, bench.scale.mpp, phone.scale.objective) == ("Bench 20x", 0.5, 40)
    [order] = StoredJobs(tmp_path / "cases.db-queue").list()
    assert (order.case_id, order.again, order.measures) == (case.id, True, ((1, "cells"),))


@pytest.mark.parametrize("sample", ["cases-2/sqlite.zip", "cases-3/signed.zip"])
def test_signed_versions_print_word_for_word_as_release_2_printed_them(tmp_path, sample):
    shutil.unpack_archive(STORED.parent / sample, tmp_path)
    folder = tmp_path if sample.endswith("signed.zip") else STORED.with_name("cases-2")
    cases = open_cases(tmp_path)
    case = cases.get(cases.list().cases[0].id)
    assert (len(case.specimens), case.sign_off) == (1, "amended")
    for version in (1, 2):
        then = (folder / f"signed-{version}.txt").read_text("utf-8").splitlines()
        now = html_lines(render_report(cases, case, "html", signed=version))
        assert len(then) > 50
        assert [line for line in now if not line.startswith("Written by")] == [
            line for line in then if not line.startswith("Written by")
        ]


def test_a_signature_outlasts_new_rules_and_an_amendment_takes_them_up(tmp_path, lobule):
    """The sample is a core, which release 0.2.0 staged, with a slide whose region was rejected."""
    shutil.unpack_archive(STORED.with_name("cases-3") / "signed.zip", tmp_path)
    cases = open_cases(tmp_path)
    case = cases.get(cases.list().cases[0].id)
    assert (case.sign_off, case.assessment.stage) == ("amended", None)
    assert (
        "Sign an amendment to take that up"
        in lobule("case", "show", case.id, "--store", tmp_path).out
    )
    page = " ".join(html_lines(render_report(cases, cases.sign(case, reason="A core"), "html")))
    assert "Anatomic stage: removed (was Stage IIA" in page
    assert re.search(r"Suspicious, score [\d.]+; on review, not suspicious \(1 rejected\)", page)


def test_version_5_with_two_specimens_and_accepted_values(tmp_path):
    shutil.unpack_archive(STORED.with_name("cases-5") / "sqlite.zip", tmp_path)
    cases = open_cases(tmp_path)
    core, excision = cases.get(cases.list("zoe").cases[0].id).parts
    assert (core.sign_off, core.details["b_category"]) == ("signed", "B5b")
    assert (excision.sign_off, excision.assessment.stage) == ("amended", "IA")
    assert [(one.block, one.stain, one.role) for one in excision.attachments] == [
        ("A1", "he", "tumour"),
        ("C1", "he", "node"),
        ("A1", "ki67", None),
    ]
    assert excision.assessment.origins.keys() == {"ki67", "size_mm", "er", "her2"}
    assert not excision.assessment.outdated and len(cases.detections(excision, 3, "ihc")) == 541
    page = render_report(cases, excision, "html")
    assert b"Positive: 26.2%" in page and b"Histological grade: 3 (was 2)" in page


def test_mongodb(mongo_address):
    import pymongo
    from bson import json_util

    collections = json_util.loads(gzip.decompress((STORED / "mongodb.json.gz").read_bytes()))
    with pymongo.MongoClient(mongo_address) as client:
        for name, documents in collections.items():
            for document in documents:
                client.get_default_database()[name].insert_one(document)
    with open_cases(mongo_address) as cases:
        assert_whole(cases)
