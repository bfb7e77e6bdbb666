"""Measurements end where the tissue does, and small pieces are judged by their tissue alone."""

import csv
import json

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

from lobule import analyse_slide
from lobule.inference.rule import Rule
from lobule.tissue.outline import outline_above
from lobule.tissue.pieces import pieces_of
from lobule.tissue.status import Status
from lobule.tumour.drawn import measured
from lobule.tumour.probability_map import MappedTissue, ProbabilityMap
from lobule.tumour.regions import find_regions, largest_extent_mm
from lobule.tumour.result import SlideResult
from tests.slide_kit import GLASS, save
from tests.tissue.pictures import blurred, from_centre, through_camera
from tests.tumour.test_looks import two_looks

RULE = Rule(least_mm2=0.1, focus_mm2=0.3, needed=1, per_log_shortfall=1)
SHARES = arrays(
    float,
    array_shapes(min_dims=2, max_dims=2, max_side=7),
    elements=st.sampled_from([0, 0.2, 0.5, 0.9, 1]),
    fill=st.nothing(),
)


def map_of(values):
    """Squares of 0.05 mm, in pixels of 1 µm. NaN is glass."""
    y, x = (50 * np.arange(count + 1) for count in values.shape)
    is_tissue = ~np.isnan(values)
    tissue = MappedTissue(outline_above(is_tissue, 0.5, (x, y)), is_tissue * 1.0, values < 0)
    return ProbabilityMap(values, is_tissue.astype(np.uint8), x, y, 1, 1, tissue)


def fragments(*probabilities):
    """Pieces of 0.25 mm, beside a square millimetre of clear tissue."""
    values = np.full((30, 7 * len(probabilities) + 20), np.nan)
    values[10:, :20] = 0.01
    for number, probability in enumerate(probabilities):
        values[1:6, 7 * number + 1 : 7 * number + 6] = probability
    return [one.score for one in find_regions(map_of(values), 0.5, RULE)]


def discs(carcinoma, diameter_px, pitch_px, count, glass=GLASS):
    """In two rows, at 0.5 µm."""
    cell = np.full((pitch_px, pitch_px, 3), glass, np.uint8)
    inside = from_centre(cell.shape) < diameter_px / 2
    cell[inside] = np.pad(carcinoma, ((0, 400), (0, 400), (0, 0)), "symmetric")[
        :pitch_px, :pitch_px
    ][inside]
    return np.tile(cell, (2, count // 2, 1))


@given(SHARES, st.data())
def test_regions_are_valid_and_lie_within_the_tissue(tissue, data):
    values = data.draw(arrays(float, tissue.shape, elements=st.sampled_from([0.1, 0.5, 0.9])))
    cells = map_of(np.where(tissue > 0.4, values, np.nan))
    regions = find_regions(cells, 0.5)
    for region in regions:
        assert region.outline.is_valid and cells.tissue.outline.buffer(1).covers(region.outline)
        assert region.max_probability >= region.mean_probability >= 0.5
    total = sum(region.area_mm2 for region in regions)
    assert total <= cells.area_mm2(Status.TISSUE) * 1.01


def test_an_outline_follows_the_threshold_between_squares():
    radius = from_centre((60, 60)) * 50
    (region,) = find_regions(map_of(1 / (1 + np.exp((radius - 1000) / 200))), 0.5)
    distances = np.hypot(*(shapely.get_coordinates(region.outline) - 1500).T)
    assert np.abs(distances - 1000).max() < 2
    assert region.area_mm2 == pytest.approx(np.pi, rel=0.005)


def test_fragments_lend_one_another_area_but_not_evidence():
    assert max(fragments(0.9)) < 0.5 < min(fragments(*[0.9] * 6))
    assert fragments(*[0.9] * 6, 0.55)[:6] == pytest.approx(fragments(*[0.9] * 6))
    assert max(fragments(0.9, *[0.55] * 11)) < 0.5
    assert sum(score >= 0.5 for score in fragments(0.55, *[0.99] * 6)) == 6


def test_a_thin_bridge_does_not_decide_the_extent():
    def extent(bridge, gap=8):
        values = np.full((20, 100), 0.05)
        values[5:15, 5:40] = values[5:15, 40 + gap : 95] = 0.95
        values[10, 40 : 40 + gap] = bridge
        cells = map_of(values)
        return largest_extent_mm([one.outline for one in find_regions(cells, 0.5)], cells)

    assert extent(0.51) == extent(0.49) == pytest.approx(4.5, abs=0.05)
    assert extent(0.49, gap=24) == pytest.approx(1.8, abs=0.05)


def test_a_faint_lobe_adds_to_the_area_but_not_to_the_extent():
    def largest(bridge, lobe):
        values = np.full((40, 100), 0.05)
        values[5:35, 5:55], values[15:25, 58:95], values[18:22, 55:58] = 0.98, lobe, bridge
        return find_regions(map_of(values), 0.5, RULE)[0]

    joined, apart, strong = largest(0.51, 0.6), largest(0.49, 0.6), largest(0.51, 0.8)
    assert joined.area_mm2 > 1.2 * apart.area_mm2
    assert joined.extent_mm == pytest.approx(apart.extent_mm, rel=0.02)
    assert strong.extent_mm == pytest.approx(np.hypot(4.5, 1), abs=0.1)


def test_pieces_are_named_in_reading_order_and_crumbs_last():
    places = [(x * 1000, y * 1000 + 90 * (x % 2)) for y in range(5) for x in range(6)]
    cores = [shapely.Point(place).buffer(300) for place in places]
    crumb, dust = shapely.Point(500, -900).buffer(60), shapely.Point(1500, -900).buffer(20)
    pieces = pieces_of(shapely.MultiPolygon([dust, crumb, *cores[::-1]]), 1e-6)
    assert [one.outline for one in pieces] == [*cores, crumb]
    assert [one.name for one in pieces][24:28] == ["Y", "Z", "AA", "AB"]


@pytest.mark.parametrize("glass", [GLASS, (226, 221, 219)])
def test_cores_0_2_mm_apart_are_measured_one_by_one(tmp_path, carcinoma, glass):
    path = save(tmp_path / "a.bmp", discs(carcinoma, 1200, 1600, 4, glass))
    result = analyse_slide(path, mpp=0.5, model=two_looks(tmp_path, verdict=12))
    assert result.tissue_area_mm2 == pytest.approx(4 * np.pi * 0.3**2, rel=0.04)
    assert sorted(one.piece for one in result.regions) == list("ABCD")
    assert result.largest_extent_mm == pytest.approx(0.6, rel=0.06)
    folder = result.save(tmp_path / "out")
    rows = list(csv.DictReader((folder / "pieces.csv").read_text().splitlines()))
    assert [(row["name"], row["decision"]) for row in rows] == [(n, "suspicious") for n in "ABCD"]
    assert float(rows[3]["tumour_area_mm2"]) == pytest.approx(np.pi * 0.3**2, rel=0.04)
    assert SlideResult.load(folder).record() == result.record()


def test_nothing_is_wider_than_the_round_view(tmp_path, carcinoma):
    path = save(tmp_path / "a.bmp", through_camera(carcinoma, radius=500))
    result = analyse_slide(path, objective=40, field_number=20, model=two_looks(tmp_path, 12))
    assert 0.46 < result.largest_extent_mm <= 0.5
    assert result.tumour_area_mm2 <= result.tissue_area_mm2 <= np.pi * 0.25**2


def test_a_mask_does_not_reach_beyond_the_round_view(tmp_path, carcinoma):
    path = save(tmp_path / "a.bmp", through_camera(carcinoma, radius=650))
    mask = save(tmp_path / "mask.png", np.ones((50, 50), np.uint8))
    result = analyse_slide(path, mpp=0.5, model=two_looks(tmp_path, 12), mask=mask)
    assert 0.6 < result.largest_extent_mm <= 0.65


def test_a_drawn_region_measures_only_its_tissue():
    values = np.full((20, 40), np.nan)
    values[:, :10] = values[:, 30:] = 0.1
    stroke, on_glass = [(0, 0), (2000, 0), (2000, 1000), (0, 1000)], [(800, 0), (900, 0), (900, 90)]
    both, missed = measured([stroke, on_glass], 1, map_of(values))
    assert (both.area_mm2, both.extent_mm) == pytest.approx((1, np.hypot(0.5, 1)))
    assert missed.area_mm2 == pytest.approx(0.0045)


def test_coarse_squares_examine_every_fragment(tmp_path, carcinoma):
    path = save(tmp_path / "a.bmp", discs(carcinoma, 500, 1600, 6)[400:, 400:])
    result = analyse_slide(path, mpp=0.5, model=two_looks(tmp_path, 12), overlap=0)
    assert len(result.pieces) == 6 and "cannot_assess" not in {p.decision for p in result.pieces}
    path = save(tmp_path / "a.bmp", discs(carcinoma, 500, 1600, 6))
    result = analyse_slide(path, mpp=0.5, model=two_looks(tmp_path / "b", 12), overlap=0)
    assert result.tissue_area_mm2 == pytest.approx(6 * np.pi * 0.125**2, rel=0.1)


def test_soft_tissue_is_not_cleared_at_coarser_pixels_either(tmp_path, carcinoma):
    model = two_looks(tmp_path, verdict=-12, tumour_classes=["other"], threshold=0.99999)
    for rgb, decision in ((carcinoma, "not_suspicious"), (blurred(carcinoma, 6), "cannot_assess")):
        path = save(tmp_path / "a.bmp", np.asarray(Image.fromarray(rgb).reduce(3)))
        assert analyse_slide(path, mpp=1.5, model=model).decision == decision


def test_regions_stop_at_a_mask_and_a_mask_at_the_glass(tmp_path, carcinoma):
    rgb = np.pad(carcinoma, ((0, 0), (0, 1000), (0, 0)), constant_values=243)
    triangle = shapely.Polygon([(100, 100), (2300, 100), (100, 1200)])
    feature = {"type": "Feature", "geometry": shapely.geometry.mapping(triangle), "properties": {}}
    (mask := tmp_path / "mask.geojson").write_text(json.dumps(feature))
    model = two_looks(tmp_path, verdict=12)
    result = analyse_slide(save(tmp_path / "a.bmp", rgb), mpp=0.5, model=model, mask=mask)
    (region,) = result.regions
    assert triangle.buffer(1).covers(region.outline)
    expected = triangle.intersection(shapely.box(0, 0, 1344, 1344)).area * 0.25e-6
    assert result.tissue_area_mm2 == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("look", ["full", "quick"])
@pytest.mark.parametrize("soft", [np.s_[:0], np.s_[:], np.s_[1500:2150, 1100:1960]])
def test_a_soft_slide_that_raises_nothing_is_not_cleared(tmp_path, carcinoma, soft, look):
    """The patch is 0.55 mm² of 13, blurred by 3 µm."""
    rgb = np.pad(carcinoma[::2, ::2], ((0, 2950), (0, 2950), (0, 0)), "symmetric")
    rgb[soft] = blurred(rgb, 3)[soft]
    blind = two_looks(tmp_path, verdict=-12, tumour_classes=["other"], threshold=0.99999)
    result = analyse_slide(save(tmp_path / "a.bmp", rgb), mpp=1, model=blind, look=look)
    assert result.decision == ("cannot_assess" if rgb[soft].size else "not_suspicious")


def test_the_sharp_rim_of_a_round_view_does_not_hide_its_blur(tmp_path, carcinoma):
    path = save(tmp_path / "a.bmp", through_camera(blurred(carcinoma, 6), radius=333))
    result = analyse_slide(path, mpp=0.5, model=two_looks(tmp_path, verdict=-12, threshold=0.999))
    assert result.decision == "cannot_assess"
