"""Tumour is the suspicious, accepted and drawn regions, in every analysis and in a case."""

import json
import re
import shutil
from pathlib import Path

import pytest
import shapely

import lobule
from lobule.cases.reporting import render_report
from lobule.cells.summary import LAYOUT as CELLS
from lobule.tumour.result import SlideResult
from tests.results.kit import install_toy
from tests.slide_kit import darkness_model, mass, save, stroma

STORED = Path(__file__).parents[1] / "stored"
MM2 = 0.002**2


@pytest.fixture
def dark(tmp_path):
    return darkness_model(tmp_path / "model", mpp=2)


@pytest.fixture
def picture(tmp_path):
    """A mass of 0.64 mm², and a streak that is longer, but too small to be suspicious."""
    rgb = stroma(1400, 600)
    rgb[:400, :400], rgb[500:550, 1100:1350] = mass(400, 400), mass(250, 50)
    return save(tmp_path / "a.png", rgb)


def test_every_analysis_means_the_same_tissue(picture, dark, tmp_path, monkeypatch):
    mapped = lobule.analyse_slide(picture, mpp=2, model=dark)
    strong, weak = mapped.regions
    assert (mapped.tumour_area_mm2, mapped.weak_area_mm2) == (strong.area_mm2, weak.area_mm2)
    assert mapped.tumour_area_mm2 == pytest.approx(0.64, rel=0.15) and not weak.is_suspicious
    [area] = mapped.dissection(0.05)
    assert area.tumour_mm2 == pytest.approx(strong.area_mm2, rel=0.03)  # less its corners

    within = {"mpp": 2, "within": "tumour", "tumour_model": dark}
    tiles = lobule.cut_tiles(picture, tile_px=25, tile_mpp=2, **within)
    boxes = shapely.box(*tiles.coords.T, *(tiles.coords + 25).T)
    inside = shapely.area(shapely.intersection(boxes, strong.outline))
    assert inside.min() > 0 and inside.sum() * MM2 == pytest.approx(strong.area_mm2, rel=0.01)
    for path in install_toy(tmp_path / "site"):
        monkeypatch.syspath_prepend(path)
    [counted] = lobule.run_analysis("spots", picture, tmp_path / "out", **within).outcomes
    assert counted.record["examined_mm2"] == strong.area_mm2


def test_a_weak_region_counts_once_it_is_accepted(picture, dark):
    with lobule.open_cases() as cases:
        case = cases.assess(cases.add_with(picture, {"name": "A"}, mpp=2), model=dark)
        strong, weak = cases.slide_result(case, 1).regions
        assert b"Weaker regions, not counted as tumour" in render_report(cases, case, "html")
        assert cases.review(case.id, 1, {1: "reject"}).assessment.offered_extent_mm is None
        tissue = cases.review(case.id, 1, {1: None, 2: "accept"}).attachment(1).finding.tissue
        assert tissue.tumour_area_mm2 == pytest.approx(strong.area_mm2 + weak.area_mm2)
        assert tissue.weak_area_mm2 == 0
        tumour = cases.slide_result(case.id, 1).region_of_interest().tumour
        assert tumour.equals(shapely.union(strong.outline, weak.outline))


def test_what_release_2_saved_keeps_its_figures(tmp_path):
    """The samples are of a picture with one suspicious region and two weak ones."""
    shutil.unpack_archive(STORED / "weak-regions-0.2.0.zip", tmp_path)
    saved = json.loads((tmp_path / "map" / "result.json").read_bytes())
    result = SlideResult.load(SlideResult.load(tmp_path / "map").save(tmp_path / "again"))
    assert [region.is_suspicious for region in result.regions] == [True, False, False]
    for name in ("decision", "score", "tumour_area_mm2", "largest_extent_mm", "tumour_share"):
        assert result.record()[name] == saved[name]
    assert result.weak_area_mm2 is None and result.provenance.analysis_version == 1

    saved, counted = (
        json.loads((tmp_path / "cells/cells.json").read_bytes()),
        CELLS.read(tmp_path / "cells"),
    )
    assert counted.figures() == {name: saved[name] for name in counted.figures()}
    assert [region.classification for region in counted.regions] == ["Suspicious", "Weak", "Weak"]

    with lobule.open_cases(tmp_path / "store") as cases:
        [listed] = cases.list().cases
        case = cases.get(listed.id)
        assert case.sign_off == "signed"
        assert cases.slide_result(case, 1).tumour_area_mm2 == result.tumour_area_mm2
        assert [one.id for one in case.signatures[0].attachments[0].measures["cells"].regions] == [
            1,
            2,
            3,
        ]
        then, now = (
            (tmp_path / "report.html").read_text("utf-8"),
            render_report(cases, case, "html").decode(),
        )
        pairs = re.findall("<dt>.*?</dd>", then)
        assert len(pairs) > 12 and re.findall("<dt>.*?</dd>", now) == pairs


def test_embeddings_of_release_2_are_not_made_again(tmp_path):
    shutil.unpack_archive(STORED / "weak-regions-0.2.0.zip", tmp_path)
    options = {"mpp": 1, "tile_px": 100, "tile_mpp": 2, "normalise": "none"}
    rerun = lobule.tile_slides(
        tmp_path / "a.jpg", tmp_path / "tiles", model=tmp_path / "colour.onnx", **options
    )
    assert rerun.outcomes[0].skipped and (tmp_path / "tiles/features_colour/a.h5").is_file()
