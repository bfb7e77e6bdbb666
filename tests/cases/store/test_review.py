"""Drawn regions, slides that move, and scales, in either store."""

import json

import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from lobule import InputError, analyse_slide
from lobule.cases.analysis.review import verdicts_geojson
from lobule.cases.case import ConflictError
from lobule.cases.reporting import render_report
from lobule.cases.store.microscopes import KnownScale, Microscopes
from lobule.tumour.drawn import tidied
from tests.slide_kit import mass, save, scene, stroma, write_svs

SQUARE = [(350, 20), (475, 20), (475, 145), (350, 145)]  # a millimetre each way


@pytest.fixture
def slide(tmp_path):
    return write_svs(tmp_path / "a.svs", [scene()], 8)


@pytest.fixture
def case(cases, slide, dark):
    return cases.assess(cases.add_with(slide, {"name": "A"}, link=True), model=dark)


def tissue_of(case):
    return case.attachment(1).finding.tissue


def test_a_drawn_region_is_measured_reported_exported_and_erased(cases, case, slide, dark):
    before = tissue_of(case)
    drawn = cases.review(case, 1, {}, draw=SQUARE)
    [region] = tissue_of(drawn).drawn
    on_tissue = shapely.Polygon(SQUARE) & analyse_slide(slide, model=dark).map.tissue.outline
    assert 0.5 < region.area_mm2 < 0.7  # the rest of the square is glass
    assert (region.id, region.area_mm2) == (2, pytest.approx(on_tissue.area * 64e-6, rel=1e-4))
    assert 1 < region.extent_mm < 2**0.5
    area = before.tumour_area_mm2 + region.area_mm2
    assert tissue_of(drawn).tumour_area_mm2 == pytest.approx(area)
    assert tissue_of(drawn).score == before.score
    assert b"<td>drawn</td>" in render_report(cases, drawn, "html")
    features = verdicts_geojson(cases.store, drawn, 1)["features"]
    assert [one["properties"]["classification"]["name"] for one in features] == ["Ignore*", "Tumor"]
    assert shapely.from_geojson(json.dumps(features[1])).equals(shapely.Polygon(SQUARE))
    with pytest.raises(ConflictError):  # its writer has not seen the drawing
        cases.review(case, 1, {2: "reject"})
    assert cases.assess(case.id, again=True).attachment(1).drawn == (region,)
    moved = cases.review(case.id, 1, {}, threshold=0.99)
    assert [one.corners for one in tissue_of(moved).drawn] == [region.corners]
    cases.review(case.id, 1, {}, threshold=0.5)
    assert tissue_of(cases.review(case.id, 1, {2: "reject"})) == before


def test_an_overlap_counts_once_and_a_drawing_overrules_a_clear_slide(cases, case, dark, tmp_path):
    everything = [(-9, -9), (900, -9), (900, 900), (-9, 900)]
    covered = tissue_of(cases.review(case, 1, {}, draw=everything))
    assert covered.tumour_area_mm2 == pytest.approx(covered.tissue_area_mm2, rel=5e-3)

    picture = save(tmp_path / "clear.png", stroma(500, 400))
    clear = cases.assess(cases.add_with(picture, {"name": "B"}, mpp=8), model=dark)
    drawn = cases.review(clear, 1, {}, draw=SQUARE)
    assert (clear.assessment.outcome, drawn.assessment.outcome) == ("not_suspicious", "suspicious")
    assert "drawn on review" in drawn.attachment(1).finding.reason
    assert tissue_of(drawn).score < 0.5


def test_of_a_cleared_slide_only_what_the_pathologist_marked_is_measured(cases, dark, tmp_path):
    rgb = stroma(1000, 800)
    for left in (100, 700):
        rgb[600:720, left : left + 120] = mass(120, 120)
    card = json.loads((dark / "card.json").read_text()) | {"rule": {"least_mm2": 2}}
    (dark / "card.json").write_text(json.dumps(card))
    picture = save(tmp_path / "weak.png", rgb)
    case = cases.assess(cases.add_with(picture, {"name": "B"}, mpp=8), model=dark)
    weak = tissue_of(case).largest_regions
    assert len(weak) == 2 and case.assessment.outcome == "not_suspicious"
    case = cases.review(case, 1, {1: "accept"})
    assert tissue_of(case).tumour_area_mm2 == pytest.approx(weak[0].area_mm2)
    assert (
        "by the model: not suspicious, score 0.14; on review, suspicious"
        in case.assessment.basis[0]
    )
    assert tissue_of(cases.review(case, 1, {1: None}, draw=SQUARE)).tumour_area_mm2 == 1
    with pytest.raises(InputError, match="reviewed=False"):
        cases.slide_result(case.id, 1).save(tmp_path / "out")


@given(st.lists(st.tuples(*[st.floats(-50, 150) | st.just(float("nan"))] * 2), max_size=12))
@settings(max_examples=150, derandomize=True, deadline=None)
def test_any_stroke_gives_simple_rings_on_the_slide_or_a_message(corners):
    slide = shapely.box(0, 0, 100, 100)
    try:
        rings = [*map(shapely.Polygon, tidied(corners, (0, 0, 100, 100)))]
    except InputError as error:
        assert "three or more corners" in str(error)
    else:
        assert all(ring.is_valid and ring.area and slide.covers(ring) for ring in rings)
        whole, enclosed = shapely.union_all(rings), shapely.make_valid(shapely.Polygon(corners))
        assert shapely.MultiPoint(corners).convex_hull.buffer(1.5).covers(whole)
        assert ((enclosed & slide).buffer(-1.5) - whole).area < 1e-6


@pytest.mark.parametrize("link", [True, False])
def test_a_moved_slide_is_found_again_with_its_verdicts(cases, case, slide, tmp_path, link):
    cases.review(case, 1, {1: "accept"})
    cases.sign(cases.update(case.id, conclusion="malignant"))
    (tmp_path / "new").mkdir()
    moved = slide.rename(tmp_path / "new" / "b.svs")
    with pytest.raises(InputError, match="content differs"):
        cases.relink(case, 1, write_svs(tmp_path / "other.svs", [scene()[::-1]], 8))
    found = cases.relink(case, 1, moved, link=link)
    assert (found.attachment(1).verdicts, found.sign_off) == ({1: "accept"}, "signed")
    with cases.local_path(case, 1) as path:
        assert path.read_bytes() == moved.read_bytes() and (path == moved) == link


def test_confirming_the_files_own_scale_changes_nothing(cases, case):
    reviewed = cases.review(case, 1, {1: "accept"}, threshold=0.6)
    assert cases.rescale(case, 1, 8) == reviewed
    assert cases.rescale(case, 1, 4).attachment(1).finding is None


def test_a_slide_is_attached_once(cases, case, slide):
    with pytest.raises(InputError, match="in this case already, as slide 1"):
        cases.attach(case, slide, name="copy.svs")
    assert cases.get(case) == case


@pytest.mark.parametrize(("mpp", "rows", "is_kept"), [(8, 1, True), (4, 1, False), (8, -1, False)])
def test_a_ready_result_is_kept_only_for_its_own_file_and_scale(
    cases, dark, tmp_path, mpp, rows, is_kept
):
    ready = analyse_slide(save(tmp_path / "a.png", scene()), mpp=8, model=dark, threshold=0.61)
    case = cases.add_with(save(tmp_path / "a.png", scene()[::rows]), {"name": "A"}, mpp=mpp)
    assert (tissue_of(cases.assess(case, model=dark, ready=ready)).threshold == 0.61) == is_kept


def test_a_kept_pixel_size_holds_for_one_resolution_and_a_field_for_any(tmp_path):
    kept = Microscopes(tmp_path / "microscopes.json")
    kept.keep("Bench", KnownScale(mpp=1), 800)
    kept.keep(" bench ", KnownScale(mpp=0.5), 800)
    kept.keep("Phone", KnownScale(field_width="0.5 mm"), 800)
    bench, phone = Microscopes(tmp_path / "microscopes.json").list()
    assert (bench.scale.mpp, bench.fits(800), bench.fits(400)) == (0.5, True, False)
    assert phone.fits(400)
