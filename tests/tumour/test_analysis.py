import json
import os
from pathlib import Path

import numpy as np
import pytest
import shapely

from lobule import InputError, analyse_slide
from lobule.inference.model import augmented_view, load_model
from lobule.slides.phantom import write_phantom
from lobule.tumour import windowed
from lobule.tumour.result import SlideResult
from tests.slide_kit import (
    darkness_model,
    enlarged,
    mass,
    save,
    scene,
    spoil_tile,
    stroma,
    write_scn,
    write_svs,
)

STORED = Path(__file__).parents[1] / "stored" / "slide-result-1"


@pytest.fixture
def model(tmp_path):
    return darkness_model(tmp_path / "model")


@pytest.fixture
def result(tmp_path, model):
    """Two masses, of 1.6 x 1.2 mm and 0.4 x 0.4 mm."""
    rgb = scene()
    rgb[250:300, 350:400] = mass(50, 50)
    return analyse_slide(save(tmp_path / "a.png", rgb), mpp=8, model=model, overlap=0)


def test_a_known_mass_is_measured(result):
    assert result.decision == "suspicious"
    assert result.tissue_area_mm2 == pytest.approx(3.2 * 2.4, rel=0.01)
    assert result.tumour_area_mm2 == pytest.approx(1.6 * 1.2 + 0.16)
    assert result.largest_extent_mm == pytest.approx(2)
    assert result.regions[0].outline.equals(shapely.box(100, 100, 300, 250))
    assert sum(result.left_out_mm2.values()) + result.tissue_area_mm2 == pytest.approx(4 * 3.2)


def test_stroma_alone_is_not_suspicious(tmp_path, model):
    result = analyse_slide(save(tmp_path / "a.png", stroma(200, 200)), mpp=8, model=model)
    assert (result.decision, result.tumour_area_mm2, result.regions) == ("not_suspicious", 0, ())


def test_a_lone_patch_gets_the_models_own_answer(tmp_path):
    model = load_model(darkness_model(tmp_path / "model", views=8, lopsided=True))
    tile = scene()[80:130, 85:135]
    result = analyse_slide(save(tmp_path / "a.png", tile), mpp=8, model=model)
    assert result.mean_probability == pytest.approx(model.predict(tile[None], 8)[0, 1], abs=1e-6)
    assert (result.provenance.sampling.windows, result.provenance.sampling.views) == (1, 8)


def test_a_patch_from_a_slides_edge_is_padded(tmp_path, model):
    result = analyse_slide(save(tmp_path / "a.png", mass(50, 41)), mpp=8, model=model)
    assert result.decision == "suspicious"
    assert result.tumour_area_mm2 == pytest.approx(50 * 41 * 64e-6)


def test_on_a_large_slide_overlapping_windows_get_different_views(tmp_path, monkeypatch):
    monkeypatch.setattr(windowed, "ALL_VIEWS_UP_TO_RUNS", 10)
    model = load_model(darkness_model(tmp_path / "model", views=8, lopsided=True))
    rgb = scene()[75:150, 75:150]
    result = analyse_slide(save(tmp_path / "a.png", rgb), mpp=8, model=model)
    corners = [(0, 0), (0, 25), (25, 0), (25, 25)]
    tiles = [
        augmented_view(rgb[None, y : y + 50, x : x + 50], v) for v, (y, x) in enumerate(corners)
    ]
    expected = model.predict(np.concatenate(tiles))[:, 1].mean()
    assert result.map.values[1, 1] == pytest.approx(expected, abs=1e-6)
    assert result.provenance.sampling.staggered_views


def test_clear_tissue_of_a_large_slide_is_scored_once_and_the_regions_stay(tmp_path):
    model = load_model(darkness_model(tmp_path / "model", views=8))
    rgb = stroma(613, 640)
    rgb[225:275, 325:375] = mass(50, 50)  # on the corner of four tiles
    rgb[400:500, 100:250] = mass(150, 100)
    path = save(tmp_path / "a.png", rgb)
    sparing, dense = (analyse_slide(path, mpp=8, model=model, overlap=o) for o in (None, 0.5))
    assert sparing.provenance.sampling.windows < dense.provenance.sampling.windows / 2
    assert np.array_equal(np.isnan(sparing.map.values), np.isnan(dense.map.values))
    assert sparing.regions[0].outline.equals(dense.regions[0].outline)
    assert sparing.tumour_area_mm2 == dense.tumour_area_mm2


def test_streaming_on_threads_gives_the_same_map(tmp_path, model):
    path = save(tmp_path / "a.bmp", np.tile(scene(), (2, 3, 1))[:, :1333])
    kept = analyse_slide(path, mpp=8, model=model, threads=1)
    streamed = analyse_slide(path, mpp=8, model=model, threads=3)
    np.testing.assert_array_equal(streamed.map.values, kept.map.values)
    assert len(kept.regions) == 6


def test_a_high_power_model_reads_its_own_level_and_survives_a_bad_tile(tmp_path):
    model = darkness_model(tmp_path / "model", mpp=1.6, tile_px=125)
    rgb = scene()[50:200, 50:200]
    path = write_svs(tmp_path / "a.svs", [enlarged(rgb, 5), rgb], 1.6)
    result = analyse_slide(path, model=model)
    assert (result.provenance.sampling.level, result.provenance.sampling.overlap) == (0, 0)
    red = rgb[..., 0].reshape(6, 25, 6, 25).mean(axis=(1, 3)) / 255
    np.testing.assert_allclose(result.map.values, 1 / (1 + np.exp(60 * (red - 0.75))), atol=1e-3)
    spoil_tile(path, 0)
    damaged = analyse_slide(path, model=model)
    assert np.isnan(damaged.map.values[0, 0]) and 0 < damaged.left_out_mm2["unread"] < 0.4
    np.testing.assert_array_equal(damaged.map.values[3:], result.map.values[3:])


def test_tiles_keep_level_0_and_qupath_gets_the_bounds_origin(tmp_path, model):
    path = write_scn(tmp_path / "a.scn", enlarged(scene(), 2), 4, (3000, 1000))
    folder = analyse_slide(path, model=model, overlap=0).save(tmp_path / "out")
    tiles = np.loadtxt(folder / "tiles.csv", delimiter=",", skiprows=1)
    boxes = shapely.box(*tiles[:, :2].T, *(tiles[:, :2] + tiles[:, 2:4]).T)
    assert shapely.union_all(boxes).equals(shapely.box(3100, 1100, 3900, 1700))
    assert shapely.area(boxes).sum() == 800 * 600
    (feature,) = json.loads((folder / "regions.geojson").read_text())["features"]
    assert shapely.geometry.shape(feature["geometry"]).equals(shapely.box(200, 200, 600, 500))
    assert feature["properties"]["objectType"] == "annotation"


def test_a_wrong_scale_that_makes_a_huge_slide_is_refused(tmp_path, model):
    path = save(tmp_path / "a.jpg", np.zeros((5000, 5000), np.uint8))
    with pytest.raises(InputError, match="100 x 100 mm"):
        analyse_slide(path, mpp=20, model=model)


def test_masks(tmp_path, model, result):
    path, folder = tmp_path / "a.png", result.save(tmp_path / "out")

    def masked(mask):
        return analyse_slide(path, mpp=8, model=model, overlap=0, mask=mask)

    np.testing.assert_array_equal(masked(folder / "mask.png").map.values, result.map.values)
    only_regions = masked(folder / "regions.geojson")
    assert only_regions.tissue_area_mm2 == pytest.approx(result.tumour_area_mm2)
    assert only_regions.left_out_mm2["outside_mask"] == pytest.approx(7.68 - 2.08, rel=0.02)
    ones = np.zeros((40, 50), np.uint8)
    ones[30:35, 5:45] = 1
    assert masked(save(tmp_path / "m.png", ones)).decision == "not_suspicious"
    with pytest.raises(InputError, match="not the shape"):
        masked(save(tmp_path / "m.png", ones[:20]))


def test_a_geojson_mask_leaves_out_what_is_to_be_ignored(tmp_path, model):
    ignored = {
        "geometry": shapely.box(50, 50, 350, 350).__geo_interface__,
        "properties": {"classification": {"name": "Ignore*"}, "measurements": {"a": np.nan}},
    }
    mask = tmp_path / "mask.geojson"
    mask.write_text(json.dumps([shapely.box(50, 50, 450, 350).__geo_interface__, ignored]))
    result = analyse_slide(save(tmp_path / "a.png", scene()), mpp=8, model=model, mask=mask)
    assert result.tissue_area_mm2 == pytest.approx(0.8 * 2.4, rel=0.01)


def test_review_recomputes_everything_and_is_saved(tmp_path, result):
    small = SlideResult.load(result.keeping([2]).save(tmp_path / "out"))
    assert [region.id for region in small.regions] == [2]
    assert small.tumour_area_mm2 == pytest.approx(0.16)
    assert small.keeping([1, 2]).record() == result.record()
    assert result.keeping([]).decision == "not_suspicious"
    highest = np.nanmax(result.map.values[result.map.values < 0.5])
    assert result.at_threshold(highest).tumour_area_mm2 > result.tumour_area_mm2
    with pytest.raises(InputError, match="no region 3"):
        result.keeping([3])


def test_a_notebook_shows_the_decision_the_measurements_and_the_overlay(result):
    html = result._repr_html_()
    assert ": suspicious</b>" in html
    assert f">{result.tumour_area_mm2:.6g}</td>" in html
    assert 'src="data:image/png;base64,iVBOR' in html


def test_a_failed_save_leaves_the_earlier_result(tmp_path, result, monkeypatch):
    folder = result.save(tmp_path / "out")
    (folder / "notes.txt").write_text("mine")
    before = {file.name: file.read_bytes() for file in folder.iterdir()}

    def full(descriptor):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        for target in (folder, tmp_path / "new"):
            with pytest.raises(OSError):
                result.keeping([]).save(target)
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == before
    assert not (tmp_path / "new").exists()
    assert (result.keeping([]).save(folder) / "notes.txt").read_text() == "mine"


def test_the_first_format_opens():
    loaded = SlideResult.load(STORED)
    stored = json.loads((STORED / "result.json").read_text())
    for field in ("decision", "mean_probability", "tumour_area_mm2", "reason"):
        assert loaded.record()[field] == stored[field]
    assert loaded.left_out_mm2 == stored["left_out_mm2"] | {"unfamiliar": 0}
    for region, before in zip(loaded.record()["regions"], stored["regions"], strict=True):
        assert region == before | {"score": region["score"], "piece": None}
    assert loaded.score >= 0.5 and loaded.looks == ("first",) and loaded.finds == "tumour"
    np.testing.assert_array_equal(loaded.passes[0].tumour, loaded.map.values)
    assert loaded.synthetic and loaded.regions


def test_a_newer_or_mixed_result_is_refused(tmp_path, result):
    folder = result.save(tmp_path / "out")
    (folder / "map.npz").write_bytes((STORED / "map.npz").read_bytes())
    with pytest.raises(InputError, match="another result"):
        SlideResult.load(folder)
    (folder / "result.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="newer"):
        SlideResult.load(folder)


def test_the_phantom_passes_the_checks_and_says_what_it_is_under_any_name(tmp_path):
    path = write_phantom(tmp_path / "a.svs", 4000, 3000, mpp=1).rename(tmp_path / "biopsy.svs")
    result = analyse_slide(path)
    assert result.decision != "cannot_assess" and result.record()["synthetic"] is True
    assert (255, 226, 150) in {colour for _, colour in result.overlay().getcolors(1 << 24)}


@pytest.mark.parametrize("mpp", [8, 4])
def test_a_picture_of_one_tile_is_decided_by_the_networks_own_threshold(tmp_path, mpp):
    model = load_model()
    for share in range(0, 51, 10):
        tile = np.hstack([mass(50, 50)[:, :share], stroma(50, 50)[:, share:]])
        path = save(tmp_path / f"{share}.png", enlarged(tile, 8 // mpp))
        result = analyse_slide(path, model=model, mpp=mpp)
        if mpp == 8:
            own = model.predict(tile[None], model.card.views)[0, 1]
            assert result.mean_probability == pytest.approx(own, abs=1e-4)
        assert (result.decision == "suspicious") == (result.mean_probability >= result.threshold)
        assert result.rule.is_by_area_alone
