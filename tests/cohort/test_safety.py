"""No slide gets another's result, and no file of the user's is lost."""

import json
import os
import shutil
import stat
import sys

import numpy as np
import pytest
import tifffile

from lobule import InputError
from lobule.core import outputs
from lobule.slides import fingerprint
from tests.cohort.kit import contents, decision, pictures, summary
from tests.slide_kit import mass, save, stroma


@pytest.fixture
def twins(tmp_path, monkeypatch):
    """Two large slides of one name and date, whose tumour lies between the samples."""
    monkeypatch.setattr(fingerprint, "WHOLE_FILE_BYTES", 1000)
    monkeypatch.setattr(fingerprint, "_END_BYTES", 100)
    monkeypatch.setattr(fingerprint, "_SAMPLES", 1)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    rgb, paths = stroma(200, 200), [tmp_path / name / "a.tif" for name in "xy"]
    for path in paths:
        path.parent.mkdir()
        tifffile.imwrite(path, rgb)
        os.utime(path, (0, 0))
        rgb[50:150, 50:150] = mass(100, 100)
    assert fingerprint.fingerprint(paths[:1]) == fingerprint.fingerprint(paths[1:])
    return paths


def test_equal_samples_give_no_slide_anothers_result(twins, mapped, out):
    clean, tumour = twins
    assert [mapped(clean).outcomes[0].skipped for _ in range(2)] == [False, True]
    [second] = mapped(tumour).outcomes
    assert (decision(out / "a"), decision(second.folder)) == ("not_suspicious", "suspicious")
    shutil.copy2(tumour, clean)
    assert mapped(clean).outcomes[0].record["decision"] == "suspicious"


def test_a_large_slide_is_still_known_when_its_folder_has_moved(twins, mapped, tmp_path):
    mapped(twins[0])
    assert mapped(twins[0].parent.rename(tmp_path / "z")).outcomes[0].skipped


def test_a_linked_slide_that_was_replaced_is_noticed(twins, tmp_path):
    from lobule.cases.service import open_cases

    clean, tumour = twins
    assert fingerprint.has_checksum([clean], fingerprint.fingerprint([clean]).sha256)
    with open_cases(str(tmp_path / "store")) as cases:
        case = cases.attach(cases.add(patient_id="1"), clean, mpp=8, link=True)
        clean.touch()
        with cases.local_path(case, 1) as path:
            assert path == clean
        shutil.copy2(tumour, clean)
        with pytest.raises(InputError, match="changed"), cases.local_path(case, 1):
            pass


@pytest.mark.skipif(sys.platform != "linux", reason="other systems take only Unicode names")
def test_names_that_are_not_utf8_stay_apart(run_map, tmp_path, out):
    names = [os.fsdecode(name.encode("cp1251")) for name in ("Иванова", "Петрова")]
    for path in pictures(tmp_path / names[0], *names):
        assert run_map(path).code == 0
    folders = sorted(path for path in out.iterdir() if path.is_dir())
    assert [decision(folder) for folder in folders] == ["suspicious", "not_suspicious"]
    assert summary(out)[0]["file"] == "%CF%E5%F2%F0%EE%E2%E0.png"


def test_results_among_the_slides_replace_and_hide_nothing(mapped, tmp_path):
    scans = tmp_path / "scans"
    pictures(scans, "ann/ann", "ann/other")
    (scans / "ann" / "regions.geojson").write_text("hers")
    before = contents(scans)
    mapped(scans, out=scans, workers=1)
    pictures(scans, "other/late")
    again = mapped(scans, out=scans, workers=1).outcomes
    assert [(o.path.stem, o.skipped) for o in again] == [
        ("ann", True), ("other", True), ("late", False),
    ]  # fmt: skip
    assert before.items() <= contents(scans).items() and not (scans / "ann/result.json").exists()


def test_an_edited_mask_outlives_every_rerun(mapped, tmp_path, out):
    [slide], mask = pictures(tmp_path, "a"), out / "a" / "mask.png"
    mapped(slide)
    save(mask, np.full((100, 100, 3), 254, np.uint8))
    before = contents(out / "a")
    assert mapped(slide).outcomes[0].skipped
    first, second = (mapped(slide, mask=mask).outcomes[0] for _ in range(2))
    assert first.folder == second.folder != out / "a" and second.skipped
    assert "folder a was changed" in first.notes[0] and contents(out / "a") == before


def test_a_summary_is_replaced_only_if_it_is_unchanged(mapped, tmp_path, out, monkeypatch):
    pictures(tmp_path, "a", "b")
    (manifest := tmp_path / "m.csv").write_text("path,site\na.png,=x\nb.png,\ngone.png,y\n")
    mapped(manifest, workers=1)
    monkeypatch.setattr(outputs, "_is_remembered", lambda *_: False)  # as on another machine
    assert mapped(manifest, workers=1).summary
    edited = (out / "summary.csv").read_bytes().replace(b"not_suspicious", b"seen by me")
    (out / "summary.csv").write_bytes(edited)
    with pytest.raises(InputError, match="not an unchanged summary"):
        mapped(manifest, again=True)
    assert (out / "summary.csv").read_bytes() == edited


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such modes")
def test_a_private_slide_gives_private_results(mapped, tmp_path, out):
    slides = pictures(tmp_path, "a", "b")
    slides[0].chmod(0o600)
    mapped(slides, workers=1)
    for path in (out, out / "summary.csv", out / "cohort.html", out / "a" / "overlay.png"):
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077


def test_a_scale_for_the_run_spares_a_stated_one_unless_it_can_only_be_a_correction(
    run_map, tmp_path, out
):
    save(tmp_path / "in" / "a.png", mass(200, 200), dpi=(6350, 6350))
    [alone] = json.loads(run_map(tmp_path / "in", "--json").out)
    assert alone["provenance"]["slide"]["mpp_x"] == 8 and "states 4 µm" in alone["notes"][0]
    save(tmp_path / "in" / "b.png", mass(100, 100))
    ran = run_map(tmp_path / "in", "--workers", 1)
    assert [row["tissue_area_mm2"] for row in summary(out)] == ["0.64", "0.64"]
    assert "Read at its own 4 µm" in ran.out and "own 4 µm" in summary(out)[0]["notes"]


def test_one_scale_corrects_no_files_that_state_different_ones(run_map, tmp_path, out):
    for name, dpi in (("a.png", 6350), ("b.png", 12700)):
        save(tmp_path / "in" / name, mass(200, 200), dpi=(dpi, dpi))
    ran = run_map(tmp_path / "in", "--workers", 1)
    assert (ran.code, out.exists()) == (2, False) and "from 2 to 4 µm" in ran.err
