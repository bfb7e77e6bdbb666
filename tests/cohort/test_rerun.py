import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from unicodedata import normalize

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lobule import analyse_slide
from lobule.cohort import running
from lobule.cohort.folders import assign_folders
from lobule.tumour.analysis import TumourMap
from lobule.tumour.result import SlideResult
from tests.cohort.kit import contents, decision, pictures
from tests.slide_kit import darkness_model, mass, save, stroma


@pytest.fixture
def slide(tmp_path, mapped):
    [path] = pictures(tmp_path / "in", "a")
    assert not mapped(path).outcomes[0].skipped
    return path


def test_the_same_content_model_and_settings_are_skipped(slide, mapped, model, out, tmp_path):
    before, written = contents(out / "a"), (out / "a" / "result.json").stat().st_mtime_ns
    slide.touch()
    moved = shutil.move(slide, tmp_path)
    assert mapped(moved, model=shutil.copytree(model, tmp_path / "copy")).outcomes[0].skipped
    assert contents(out / "a") == before
    assert (out / "a" / "result.json").stat().st_mtime_ns == written


@pytest.mark.parametrize(
    "option",
    [
        *({"mpp": 7}, {"threshold": 0.6}, {"overlap": 0}, {"views": 2}),
        *({"precision": "full"}, {"again": True}),
    ],
)
def test_another_setting_is_not_skipped(slide, mapped, option):
    assert not mapped(slide, **option).outcomes[0].skipped


def test_another_network_card_mask_or_version_is_not_skipped(
    slide, mapped, model, tmp_path, monkeypatch
):
    other = darkness_model(tmp_path / "other", lopsided=True)
    shutil.copy(other / "model.onnx", model)
    assert not mapped(slide).outcomes[0].skipped
    card = json.loads((model / "card.json").read_text())
    (model / "card.json").write_text(json.dumps(card | {"views": 2}))
    assert not mapped(slide).outcomes[0].skipped
    for white in (255, 254):
        mask = save(tmp_path / "m.png", mass(100, 100) * 0 + white)
        assert not mapped(slide, mask=mask).outcomes[0].skipped
    assert mapped(slide, mask=mask).outcomes[0].skipped
    monkeypatch.setattr("lobule.results.analysis.__version__", "99")
    monkeypatch.setattr(running, "__version__", "99")
    assert mapped(slide, mask=mask).outcomes[0].skipped
    monkeypatch.setattr(TumourMap, "version", 99)
    assert not mapped(slide, mask=mask).outcomes[0].skipped


def test_other_content_under_the_same_name_and_date_is_not_skipped(slide, mapped, out):
    stat = slide.stat()
    save(slide, stroma(100, 100))
    os.utime(slide, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert not mapped(slide).outcomes[0].skipped
    assert decision(out / "a") == "not_suspicious"


@pytest.mark.parametrize("name", ["overlay.png", "tiles.csv", "result.json"])
def test_a_result_that_lacks_a_file_is_made_again(slide, mapped, out, name):
    whole = contents(out)
    (out / "a" / name).unlink()
    assert not mapped(slide).outcomes[0].skipped and contents(out) == whole


def test_a_result_that_was_cut_short_is_made_again(slide, mapped, out):
    whole = contents(out)
    for name in ("tiles.csv", "result.json"):
        os.truncate(out / "a" / name, 40)
        assert not mapped(slide).outcomes[0].skipped and contents(out) == whole


def test_a_result_that_was_edited_does_not_stand_for_the_models(slide, mapped, model, out):
    analyse_slide(slide, mpp=8, model=model).keeping([]).save(out / "a")
    assert not mapped(slide).outcomes[0].skipped and decision(out / "a") == "suspicious"


def test_namesakes_keep_their_folders_when_moved_and_reordered(mapped, tmp_path):
    first, second = pictures(tmp_path / "old", "x/a", "y/a")
    copy = save(tmp_path / "old" / "z" / "a.png", mass(100, 100))
    assert copy.read_bytes() == first.read_bytes()
    before = mapped([first, second, copy], workers=1).outcomes
    assert len({each.folder for each in before}) == 3 and not any(o.skipped for o in before)
    new = (tmp_path / "old").rename(tmp_path / "new")
    after = mapped([new / "y", new / "x", new / "z"], workers=1).outcomes
    assert all(each.skipped for each in after)
    assert [each.folder for each in after] == [before[n].folder for n in (1, 0, 2)]


def test_a_run_beside_this_one_does_not_lose_its_result(mapped, tmp_path, out):
    ours, theirs = pictures(tmp_path, "x/a", "y/a")
    [outcome] = mapped(ours, progress=lambda *_: mapped(theirs)).outcomes
    assert (decision(outcome.folder), decision(out / "a")) == ("suspicious", "not_suspicious")


def test_two_runs_that_save_at_the_same_moment_give_two_results(mapped, tmp_path, monkeypatch):
    slides, save_result = pictures(tmp_path, "x/a", "y/a"), SlideResult.written_to
    both_saving = threading.Barrier(2)

    def save_together(result, folder, progress):
        with suppress(threading.BrokenBarrierError):  # the lock keeps the other from coming
            both_saving.wait(timeout=2)
        return save_result(result, folder, progress)

    monkeypatch.setattr(SlideResult, "written_to", save_together)
    with ThreadPoolExecutor(2) as pool:
        folders = [cohort.outcomes[0].folder for cohort in pool.map(mapped, slides)]
    assert [decision(folder) for folder in folders] == ["suspicious", "not_suspicious"]


def test_only_old_scratch_folders_are_cleared(slide, mapped, out):
    old, fresh = out / f".partial-{'a' * 12}", out / f".partial-{'b' * 12}"
    old.mkdir(), fresh.mkdir()
    os.utime(old, (0, 0))
    mapped(slide)
    assert fresh.exists() and not old.exists()


STEMS = ["a", "A", "a.", "..", " ", "summary.csv", "Cohort.html", "é" * 120, "\u00e9", "e\u0301"]


@given(st.lists(st.sampled_from(STEMS), max_size=12))
def test_no_two_slides_share_a_folder_on_any_file_system(tmp_path_factory, stems):
    out = tmp_path_factory.mktemp("out")
    slides = [out / str(n) / f"{stem}.svs" for n, stem in enumerate(stems)]
    folders = assign_folders(TumourMap, slides, out, lambda places: [None] * len(places))
    names = {normalize("NFC", folder.name).casefold() for folder in folders}
    assert len(names - {"summary.csv", "cohort.html", "", ".", ".."}) == len(slides)
    assert all(folder.parent == out and len(folder.name.encode()) < 255 for folder in folders)
