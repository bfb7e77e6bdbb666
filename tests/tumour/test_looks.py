"""Two looks, with networks whose answers are known: each reads only how dark a place is."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from PIL import Image, ImageFilter

from lobule import InputError, analyse_slide, open_slide
from lobule.inference.model import load_model
from lobule.inference.odds import log_odds
from lobule.slides.phantom import write_phantom
from lobule.tissue.status import Status
from lobule.tumour import close_look, dense
from lobule.tumour.result import MEASUREMENTS, SlideResult
from tests.slide_kit import save
from tests.tissue.pictures import blurred

GAIN = 40


def network(folder, pooling, gain, offset, **card):
    """The log-odds of tumour are `offset + gain * (0.75 - red)`, red being a mean from 0 to 1."""
    weights = np.zeros((2, 3, 1, 1), np.float32)
    weights[1, 0] = -gain
    graph = helper.make_graph(
        [pooling, helper.make_node("Conv", ["means", "weights", "bias"], ["logits"])],
        "darkness",
        [helper.make_tensor_value_info("tiles", 1, ["n", 3, "height", "width"])],
        [helper.make_tensor_value_info("logits", 1, ["n", 2, "rows", "columns"])],
        [
            numpy_helper.from_array(weights, "weights"),
            numpy_helper.from_array(np.float32([0, offset + gain * 0.75]), "bias"),
        ],
    )
    folder.mkdir(parents=True)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    onnx.save(model, folder / "model.onnx")
    (folder / "card.json").write_text(json.dumps({"classes": ["other", "tumour"]} | card))
    return folder


def two_looks(folder, verdict, **card):
    """The close look gives every tile the log-odds `verdict`."""
    whole = helper.make_node("GlobalAveragePool", ["tiles"], ["means"])
    network(folder / "close", whole, 0, verdict, mpp=2, tile_px=96)
    cells = helper.make_node(
        "AveragePool", ["tiles"], ["means"], kernel_shape=[8, 8], strides=[8, 8]
    )
    card = {"mpp": 8, "tile_px": 50, "cell_px": 8, "close_look": "../close"} | card
    return network(folder / "first", cells, GAIN, 0, **card)


@pytest.fixture(scope="module")
def tissue(tmp_path_factory):
    """Stroma of 3.1 x 3.1 mm at 2 µm, with square masses given as x, y and side."""
    path = write_phantom(tmp_path_factory.mktemp("phantom") / "a.svs", 4000, 3000, mpp=2)
    with open_slide(path) as slide:
        mass, stroma = (
            np.pad(
                slide.read((x, y, 384, 384), (384, 384)).rgb,
                ((0, 1200), (0, 1200), (0, 0)),
                "symmetric",
            )
            for x, y in ((1320, 1160), (2280, 2112))
        )

    @cache
    def draw(*masses):
        rgb = stroma[:1536, :1536].copy()
        for x, y, side in masses:
            rgb[y : y + side, x : x + side] = mass[:side, :side]
        return rgb

    return draw


SMALL, LARGE = (1056, 1056, 384), (0, 0, 864)


def close_sampling(result):
    return result.passes[1].record.sampling


def test_the_close_look_clears_what_the_first_look_raised(tmp_path, tissue):
    path, model = save(tmp_path / "a.png", tissue(SMALL)), two_looks(tmp_path, verdict=-12)
    quick, full = (analyse_slide(path, mpp=2, model=model, look=x) for x in ("quick", "full"))
    assert (quick.decision, quick.looks) == ("suspicious", ("first",))
    assert 0.768**2 / 2 < quick.tumour_area_mm2 < 0.768**2  # smoothing rounds its corners
    assert (full.decision, full.looks) == ("not_suspicious", ("first", "close"))
    assert full.score < 0.5 <= quick.score
    sampling = close_sampling(full)
    assert 16 <= sampling.raised <= 36 and sampling.windows == close_look.MIN_TILES


def test_the_looks_add_their_log_odds(tmp_path, tissue, monkeypatch):
    monkeypatch.setattr(close_look, "MIN_TILES", 0)
    path, model = save(tmp_path / "a.png", tissue(LARGE)), two_looks(tmp_path, verdict=1.5)
    result = analyse_slide(path, mpp=2, model=model)
    gain = log_odds(result.map.values) - log_odds(result.passes[0].tumour)
    np.testing.assert_allclose(gain[:20, :20], 1.5, atol=0.02)
    np.testing.assert_allclose(gain[36:, 36:], 0, atol=0.02)


def test_a_sample_may_confirm_carcinoma_but_never_clears_a_slide(tmp_path, tissue, monkeypatch):
    monkeypatch.setattr(close_look, "MIN_TILES", 0)
    path = save(tmp_path / "a.png", tissue((0, 0, 1536)))
    confirmed, doubted = (
        close_sampling(analyse_slide(path, mpp=2, model=two_looks(tmp_path / str(v), v)))
        for v in (4, -12)
    )
    assert confirmed.raised == 256 and confirmed.windows <= 1.25 * close_look.SAMPLE_TILES
    assert doubted.windows == doubted.raised


def test_the_close_look_clears_the_same_tissue_at_any_size(tmp_path, tissue):
    model, mass = two_looks(tmp_path, verdict=-12), tissue((0, 0, 1536))
    for rgb in (mass, np.pad(mass, ((0, 1800), (0, 1800), (0, 0)), "symmetric")):
        result = analyse_slide(save(tmp_path / "a.bmp", rgb), mpp=2, model=model)
        assert result.decision == "not_suspicious" and not result.regions
    assert close_sampling(result).windows > 1200


def test_a_small_specimen_is_seen_whole_though_nothing_is_raised(tmp_path, tissue):
    path = save(tmp_path / "a.png", tissue()[:864, :864])
    result = analyse_slide(path, mpp=2, model=two_looks(tmp_path, verdict=12))
    assert (close_sampling(result).raised, close_sampling(result).windows) == (0, 81)
    assert result.decision == "suspicious"


def test_a_picture_without_nuclei_has_the_first_look_alone(tmp_path, tissue):
    model, coarse = two_looks(tmp_path, verdict=-12), Image.fromarray(tissue(SMALL)).reduce(4)
    enlarged = coarse.resize((1536, 1536), Image.Resampling.LANCZOS)
    for picture, mpp in ((coarse, 8), (enlarged, 2)):
        result = analyse_slide(save(tmp_path / "a.png", np.asarray(picture)), mpp=mpp, model=model)
        assert (result.decision, result.looks) == ("suspicious", ("first",))


@pytest.mark.parametrize("soft_px", [0, 672, 1344])
def test_what_is_out_of_focus_may_be_flagged_but_is_never_cleared(tmp_path, carcinoma, soft_px):
    rgb = carcinoma.copy()
    rgb[:, :soft_px] = blurred(rgb, 6)[:, :soft_px]
    path = save(tmp_path / "a.png", rgb)
    flagged = analyse_slide(path, mpp=0.5, model=two_looks(tmp_path, verdict=0))
    blind = two_looks(tmp_path / "blind", verdict=0, tumour_classes=["other"])
    unflagged = analyse_slide(path, mpp=0.5, model=blind, threshold=0.99)
    rejected = SlideResult.load(flagged.save(tmp_path / "result")).keeping([])
    assert flagged.decision == "suspicious"
    otherwise = "cannot_assess" if soft_px else "not_suspicious"
    assert (unflagged.decision, rejected.decision) == (otherwise, otherwise)
    if soft_px == 672:
        hatched = unflagged.map.status == Status.BLUR
        assert hatched[:, :3].all() and not hatched[:, -4:].any()


@pytest.mark.parametrize(("verdict", "decision"), [(2, "suspicious"), (-12, "not_suspicious")])
def test_a_high_power_field_gets_both_looks(tmp_path, tissue, verdict, decision):
    field, model = tissue(LARGE)[:100, :130], two_looks(tmp_path, verdict)
    path = save(tmp_path / "a.png", field)
    result = analyse_slide(path, field_width="260 µm", model=model)
    assert (result.decision, result.looks) == (decision, ("first", "close"))
    gain = log_odds(result.map.values) - log_odds(result.passes[0].tumour)
    np.testing.assert_allclose(gain, verdict, atol=0.02)
    assert analyse_slide(path, mpp=2, model=model, look="quick").why.code == "too_small"
    soft = np.asarray(Image.fromarray(field).filter(ImageFilter.GaussianBlur(2)))
    assert analyse_slide(save(path, soft), mpp=2, model=model).why.code in (
        "blurred",
        "too_blurred",
    )


def test_blocks_threads_and_views_leave_no_trace_in_a_dense_map(tmp_path, tissue, monkeypatch):
    path = save(tmp_path / "a.png", tissue(SMALL, LARGE)[:1500, :1450])
    model = two_looks(tmp_path, verdict=0, views=8)
    whole = analyse_slide(path, mpp=2, model=model, look="quick", threads=1, views=1)
    monkeypatch.setattr(dense, "_BLOCK_PX", 72)
    parts = analyse_slide(path, mpp=2, model=model, look="quick", threads=3, views=8)
    assert parts.provenance.sampling.windows > 20 * whole.provenance.sampling.windows
    np.testing.assert_allclose(parts.map.values, whole.map.values, atol=1e-4)


def test_an_overlap_scores_a_dense_model_tile_by_tile(tmp_path, tissue):
    rgb = np.asarray(Image.fromarray(tissue(LARGE)).reduce(4))[:350, :350]
    model = load_model(two_looks(tmp_path, verdict=0))
    result = analyse_slide(save(tmp_path / "a.png", rgb), mpp=8, model=model, overlap=0, views=1)
    assert result.map.values.shape == (7, 7)
    expected = GAIN * (0.75 - rgb[201:249, 201:249, 0].mean() / 255)
    assert log_odds(result.map.values[4, 4]) == pytest.approx(expected, abs=0.01)


def test_a_result_with_two_passes_opens_as_it_was_saved(tmp_path, tissue):
    path = save(tmp_path / "a.png", tissue(SMALL, LARGE))
    result = analyse_slide(path, mpp=2, model=two_looks(tmp_path, 2, finds="carcinoma in situ"))
    loaded = SlideResult.load(result.save(tmp_path / "out"))
    assert loaded.record() == result.record() and loaded.finds == "carcinoma in situ"
    for before, after in zip(result.passes, loaded.passes, strict=True):
        np.testing.assert_allclose(after.values, before.values, atol=1e-7)
    assert [one.region.id for one in loaded.close_ups()] == [1, 2]
    assert [one.region.id for one in loaded.keeping([2]).close_ups()] == [2]


def test_the_overlay_keeps_the_pictures_detail_inside_a_region(tmp_path, tissue):
    rgb = tissue(LARGE)
    result = analyse_slide(save(tmp_path / "a.png", rgb), mpp=2, model=two_looks(tmp_path, 5))
    assert result.thumbnail.size == (1536, 1536)
    page = np.asarray(result.overlay(with_close_ups=False))
    is_frame = (page == 204).all(axis=2)
    bottom = np.flatnonzero(is_frame.sum(axis=1) > 1000)[-1]
    top, left = bottom - 1536, is_frame[bottom].argmax() + 1
    drawn, seen = page[top + 50 : top + 350, left + 50 : left + 350, 1], rgb[50:350, 50:350, 1]
    assert np.corrcoef(drawn.ravel(), seen.ravel())[0, 1] > 0.99 and drawn.std() > 0.7 * seen.std()


def test_a_card_that_does_not_fit_its_dense_network_is_refused(tmp_path, tissue):
    model = two_looks(tmp_path, 0, cell_px=16)
    with pytest.raises(InputError, match="each class and cell"):
        analyse_slide(save(tmp_path / "a.png", tissue()), mpp=2, model=model)


def test_the_second_formats_open(tmp_path, tissue):
    stored = Path(__file__).parents[1] / "stored"
    result = SlideResult.load(stored / "slide-result-2")
    saved = json.loads((stored / "slide-result-2" / "result.json").read_text("utf-8"))
    for field in ("decision", "score", "reason", "looks", "finds"):
        assert result.record()[field] == saved[field]
    assert result.left_out_mm2 == saved["left_out_mm2"] | {"unfamiliar": 0}
    for field in MEASUREMENTS:
        assert result.record()[field] == saved[field]
    for now, then in zip(result.record()["regions"], saved["regions"], strict=True):
        assert now == then | {"piece": None}
    assert result.regions and result.close_ups() and result.looks == ("first", "close")
    path, model = save(tmp_path / "a.png", tissue(LARGE)), stored / "image-model-2" / "first"
    mapped = analyse_slide(path, mpp=2, model=model)
    assert (mapped.finds, mapped.looks, mapped.rule.needed) == (
        "carcinoma in situ",
        result.looks,
        1,
    )
