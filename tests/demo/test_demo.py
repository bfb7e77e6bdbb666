import json
import os
from pathlib import Path


def test_the_demo_maps_classifies_and_reports_and_says_what_is_synthetic(lobule, tmp_path):
    done = lobule("demo", "--out", tmp_path)
    assert done.code == 0
    assert "(synthetic)" in done.out
    assert done.out.count("WDBC ") == 8
    result = json.loads((tmp_path / "synthetic-phantom/result.json").read_text())
    assert (result["synthetic"], result["decision"]) == (True, "suspicious")
    assert (tmp_path / "report.pdf").read_bytes().startswith(b"%PDF")
    assert "IIB" in (tmp_path / "report.html").read_text()
    scored = json.loads((tmp_path / "synthetic-ki67/ihc.json").read_text())
    assert scored["synthetic"] and abs(scored["percent_positive"] - 25) < 6
    assert "Ki-67" in (tmp_path / "report.html").read_text()
    assert not Path(os.environ["LOBULE_STORE"]).exists()


def test_a_real_slide_is_never_given_the_made_up_stage(lobule, shared, tmp_path):
    done = lobule("demo", shared / "images/formats/cmu-1-small-region.svs", "--out", tmp_path)
    assert done.code == 0
    assert "synthetic" not in done.out
    assert "IIB" not in (tmp_path / "report.html").read_text().split("base64")[0]


def test_a_slide_without_a_scale_is_asked_for_one(lobule, shared, tmp_path):
    done = lobule("demo", shared / "images/formats/boxes.tiff", "--out", tmp_path / "out")
    assert (done.code, "--mpp" in done.err) == (2, True)
    assert not (tmp_path / "out").exists()
