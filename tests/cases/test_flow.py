"""The flow with the shipped models, on a phantom."""

import json
import subprocess
import sys
from dataclasses import replace

import fastexcel
import pytest
from PIL import Image

import lobule as library
from lobule.cases.analysis import running
from lobule.cases.case import ConflictError
from lobule.cases.store.files import linked_folder
from lobule.core.answers import Answer
from lobule.core.errors import InputError
from lobule.core.spreadsheet import csv_text
from lobule.cytology.columns.wisconsin import WBC
from lobule.slides.fingerprint import fingerprint
from lobule.slides.phantom import write_phantom

BENIGN = dict(zip(WBC.features, (2, 1, 1, 1, 2, 1, 2, 1, 1), strict=True))
MALIGNANT = dict(zip(WBC.features, (8, 10, 10, 8, 7, 10, 9, 7, 1), strict=True))


@pytest.fixture(scope="module")
def phantom(tmp_path_factory):
    return write_phantom(tmp_path_factory.mktemp("slide") / "phantom.svs", 6000, 4500)


@pytest.fixture
def cases():
    with library.open_cases(author="ada") as opened:
        yield opened


def test_a_slide_is_analysed_and_its_regions_reviewed(cases, phantom):
    case = cases.assess(cases.attach(cases.add(name="A", age=50), phantom))
    direct = library.analyse_slide(phantom)
    assert case.attachments[0].finding.tissue.tumour_area_mm2 == direct.tumour_area_mm2
    assert case.attachments[0].synthetic
    assert cases.get(case) == case == cases.assess(case)

    # Low enough for any model to find regions.
    case = cases.review(case, 1, {}, threshold=0.02)
    ids = [region.id for region in cases.slide_result(case, 1).regions]
    assert case.assessment.outcome == Answer.SUSPICIOUS
    rejected = cases.review(case, 1, dict.fromkeys(ids, "reject"))
    assert rejected.attachments[0].finding.tissue.tumour_area_mm2 == 0
    assert rejected.assessment.outcome == Answer.NOT_SUSPICIOUS
    assert len(cases.slide_result(rejected, 1, reviewed=False).regions) == len(ids)
    assert cases.assess(rejected, again=True) == rejected
    with pytest.raises(ConflictError):
        cases.review(case, 1, {ids[0]: "accept"})
    with pytest.raises(InputError, match="no region"):
        cases.review(rejected, 1, {10**6: "accept"})
    assert cases.review(rejected, 1, {ids[0]: "accept"}).assessment.outcome == Answer.SUSPICIOUS


def test_a_picture_without_a_scale_is_asked_for_one(cases, tmp_path):
    Image.new("RGB", (300, 300), "white").save(tmp_path / "glass.png")
    case = cases.assess(cases.attach(cases.add(name="A", age=50), tmp_path / "glass.png"))
    assert case.attachments[0].finding.needs_scale
    case = cases.assess(case, mpp=1)
    assert (case.attachments[0].mpp, case.attachments[0].is_analysed) == (1, True)
    assert (case.assessment.outcome, case.assessment.calculations) == (Answer.CANNOT_ASSESS, {})


def test_only_this_patients_row_is_kept(cases, tmp_path):
    table = tmp_path / "cohort.csv"
    lines = [("id", *BENIGN), ("her", *MALIGNANT.values()), ("another", *BENIGN.values())]
    table.write_text("\n".join(";".join(map(str, line)) for line in lines))
    case = cases.add(name="A")
    with pytest.raises(InputError, match="several patients"):
        cases.attach(case, table)
    case = cases.assess(cases.attach(case, table, row="her"))
    (call,) = case.attachments[0].finding.aspirates
    assert (call.id, call.probability) == ("her", library.classify(MALIGNANT)[0].probability)
    with cases.local_path(case, 1) as stored:
        assert "another" not in stored.read_text()


@pytest.mark.parametrize("heading", ["Patient name", "Nom", "id"])
def test_a_name_that_repeats_still_raises_the_question(cases, tmp_path, heading):
    table = tmp_path / "clinic.csv"
    rows = [("Roe", *MALIGNANT.values()), ("Doe", *BENIGN.values()), ("Roe", *MALIGNANT.values())]
    table.write_text(csv_text([heading, *BENIGN], rows))
    case = cases.add(name="A")
    with pytest.raises(InputError) as refusal:
        cases.attach(case, table)
    assert refusal.value.reason.code == "several_patients"
    case = cases.assess(cases.attach(case, table, row="roe"))
    assert [call.decision for call in case.attachments[0].finding.aspirates] == ["malignant"] * 2
    with cases.local_path(case, 1) as stored:
        assert "Doe" not in stored.read_text()


def test_a_workbook_gives_up_one_sheet_and_is_not_stored(cases, shared):
    book, case = shared / "faults" / "sheet-per-patient.xlsx", cases.add(name="A")
    with pytest.raises(InputError) as refusal:
        cases.attach(case, book)
    assert refusal.value.reason.code == "several_sheets"
    sheet = fastexcel.read_excel(book).sheet_names[1]
    with cases.local_path(cases.attach(case, book, sheet=sheet), 1) as stored:
        assert stored.read_text().startswith("id,clump_thickness")


def test_a_linked_slide_that_changes_between_its_samples_is_noticed(
    cases, lobule, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    Image.new("RGB", (3500, 3300), "white").save(slide := tmp_path / "large.bmp")
    case = cases.attach(cases.add(name="A"), slide, mpp=1, link=True)
    sampled = fingerprint([slide]).sha256
    assert "moved or changed" not in lobule("case", "show", case.id).out
    # As release 0.1.0 linked it.
    assert linked_folder(case.id, replace(case.attachments[0], sha256=sampled)) == tmp_path
    with slide.open("r+b") as file:
        file.seek(slide.stat().st_size // 2 + 50_000)
        file.write(bytes(100))
    assert fingerprint([slide]).sha256 == sampled
    assert "moved or changed" in lobule("case", "show", case.id).out
    with pytest.raises(InputError, match="moved or changed"), cases.local_path(case, 1):
        pass


def test_cancelling_leaves_the_case_ready_to_run_again(cases):
    def cancel(*_):
        assert running.state(cases.get(case)) == "running"
        with pytest.raises(ConflictError, match="already"):
            cases.assess(case)
        raise KeyboardInterrupt

    case = cases.attach(cases.add(name="A", age=50), BENIGN)
    with pytest.raises(KeyboardInterrupt):
        cases.assess(case, progress=cancel)
    assert running.state(cases.get(case)) == "idle"
    assert cases.assess(case).assessment.outcome == Answer.NOT_SUSPICIOUS


def test_a_crash_leaves_a_case_that_says_so(cases, lobule):
    case = cases.attach(cases.add(name="A"), MALIGNANT)
    crash = f"""
import lobule, os
lobule.open_cases().assess("{case.id}", progress=lambda *_: os._exit(9))
"""
    assert subprocess.run([sys.executable, "-c", crash]).returncode == 9
    assert "was interrupted" in lobule("case", "show", case.id).out
    case = cases.assess(case)
    assert (running.state(case), case.assessment.outcome) == ("idle", Answer.SUSPICIOUS)


def test_the_commands(lobule, tmp_path):
    table = tmp_path / "fna.csv"
    table.write_text(f"{','.join(MALIGNANT)}\n{','.join(map(str, MALIGNANT.values()))}\n")
    case = lobule("case", "add", "--name", "Roe", "--age", 57, "--author", "ada").out.strip()
    assert lobule("case", "attach", case, table, tmp_path / "absent.svs").code == 1
    first = lobule("case", "assess", case).out
    assert "T, N and M are missing" in first
    lobule("case", "update", case, "--size-mm", 23, "--nodes", 2, "--m", "M0")
    assert "(was: 23)" in lobule("case", "update", case, "--size-mm", 18).out
    assert lobule("case", "update", case, "--size-mm", 9, "--revision", 1).code == 2
    shown = json.loads(lobule("case", "show", case, "--json").out)
    assert shown["assessment"]["calculations"]["stage"]["values"]["stage"] == "IIA"
    assert "ada: added" in lobule("case", "show", case, "--history").out
    assert "IIA" in lobule("case", "list", "roe").out
    lobule("case", "export", case, "--out", tmp_path / "out.zip")
    assert lobule("case", "delete", case).code == 2
    assert lobule("case", "delete", case, "--yes").code == 0
    assert lobule("case", "show", case).code == 2
    assert lobule("case", "import", tmp_path / "out.zip").out.startswith("1 added")
    assert json.loads(lobule("case", "show", case, "--json").out) == shown


def test_a_report_says_how_the_file_was_read(lobule, shared):
    case = lobule("case", "add", "--name", "A", "--nodes", "2/14").out.strip()
    lobule("case", "attach", case, shared / "faults" / "two-scenes.ome.tif")
    shown = lobule("case", "assess", case).out
    assert "The file has 2 scenes" in shown and "2 of 14 positive" in shown
