"""Reading marked nuclei, scoring against them, and training on them."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import shapely
from scipy.optimize import linear_sum_assignment

from lobule import InputError, find_cells, train_nuclei
from lobule.cells.model import load_nucleus_model
from lobule.cells.nuclei import DIRECTIONS, STEP_PX
from lobule.slides.phantom.textures import draw_textures
from lobule.training.nuclei.crops import random_crop
from lobule.training.nuclei.fields import find_annotated, read_fields
from lobule.training.nuclei.redrawing import as_immunostain
from lobule.training.nuclei.scoring import DOTS, Found, Tally, scores_of, tally, why_no_gain
from lobule.training.nuclei.teaching import model_labelled
from tests.slide_kit import save


def fields_of(folder, mpp=0.5):
    source = find_annotated(folder, independent=True)
    return [field for item in source.items for field in read_fields(source.folder, item, mpp)]


@pytest.fixture
def folder(tmp_path):
    save(tmp_path / "data/a.png", np.full((200, 300, 3), 200, np.uint8))
    return tmp_path / "data"


def feature(shape, name=None, kind="annotation", **more):
    properties = {"objectType": kind} | ({"classification": {"name": name}} if name else {})
    return {
        "type": "Feature",
        "geometry": shape.__geo_interface__,
        "properties": properties,
        **more,
    }


@pytest.mark.parametrize(
    "text",
    [
        "x,y,class\n20,40,lymphocyte\n100,60,epithelial\n",
        "My dots\n\nX;Y;Class\n20,5;40,5;Immune cells\n\n100,5;60,5;TUMOR\n",
    ],
)
def test_dots_are_brought_to_the_networks_scale(folder, text):
    (folder / "a.csv").write_text(text)
    (field,) = fields_of(folder, mpp=0.25)
    assert field.centres.tolist() == [[10.25, 20.25], [50.25, 30.25]]
    assert field.classes.tolist() == [0, 1] and field.pixels.shape == (100, 150, 4)


def test_a_mask_parts_nuclei_by_gaps_and_by_values(folder):
    mask = np.zeros((200, 300), np.uint8)
    mask[10:20, 10:20], mask[10:20, 20:40], mask[100:110, 100:110] = 1, 2, 1
    save(folder / "a-mask.png", mask)
    (field,) = fields_of(folder)
    assert sorted(field.centres.round(3).tolist()) == [[15, 15], [30, 15], [105, 105]]
    assert sorted(shapely.area(shapely.polygons(field.outlines))) == pytest.approx(
        [100, 100, 200], rel=0.02
    )


def test_qupaths_points_cells_and_areas(folder):
    nucleus = shapely.Point(90, 90).buffer(6)
    features = [
        feature(shapely.box(50, 50, 150, 150)),
        feature(shapely.box(120, 120, 150, 150), "Ignore*"),
        feature(shapely.MultiPoint([(60, 60), (70, 60), (200, 60)]), "Immune cells"),
        feature(nucleus.buffer(9), "Stroma", "cell", nucleusGeometry=nucleus.__geo_interface__),
        feature(shapely.Point(110, 70).buffer(5)),
    ]
    (folder / "a.geojson").write_text(json.dumps(features))
    (field,) = fields_of(folder)
    assert field.classes.tolist() == [0, 0, 2, -1]
    assert field.is_outlined.tolist() == [False, False, True, True]
    assert shapely.Polygon(field.outlines[2]).area == pytest.approx(nucleus.area, rel=0.01)
    assert np.count_nonzero(field.pixels[..., 3]) == 100 * 100 - 30 * 30


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y,class\n1,2,mitosis\n", "'mitosis' is none of the classes"),
        ("x,y,class\n1,2,non-tumour\n", "'non-tumour' is none of the classes"),
        ("x,y,class\n1,2,stromal\n900,2,stromal\n", "1 nuclei outside its picture"),
        ("x,y,class\n1,2,stromal\n,2,stromal\n", "line 3"),
        ("a,b\n1,2\n", "needs the columns x and y"),
    ],
)
def test_bad_dots_name_the_cause(folder, text, cause):
    (folder / "a.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        fields_of(folder)


@pytest.mark.parametrize("seed", range(6))
def test_a_crops_answers_lie_on_its_pixels(folder, seed):
    y, x = np.mgrid[:60, :80] + 0.5
    oval = np.hypot((x - 45) / 12, (y - 26) / 6) < 1
    save(folder / "a.png", np.where(oval[..., None], 0, np.full(3, 255)).astype(np.uint8))
    save(folder / "a-mask.png", oval)
    crop = random_crop(fields_of(folder)[0], np.random.default_rng(seed))
    dark = np.argwhere(crop.pixels[..., 0] < 128)[:, ::-1] + 0.5
    peak = (np.argwhere(crop.heat == crop.heat.max())[0, ::-1] + 0.5) * STEP_PX
    assert np.abs(peak - dark.mean(axis=0)).max() < 1.2 and len(crop.radii) > 3
    for place, radii in zip(crop.ray_places, crop.radii, strict=True):
        outline = shapely.Polygon((place + 0.5) * STEP_PX + radii[:, None] * DIRECTIONS)
        assert shapely.intersects_xy(outline, *dark.T).mean() > 0.93
        assert outline.area == pytest.approx(len(dark), rel=0.08)


def test_dots_are_matched_one_to_one_as_an_assignment_matches_them(folder):
    (folder / "a.csv").write_text("x,y\n1,2\n")
    random = np.random.default_rng(0)
    marked, found = random.uniform(0, 100, (90, 2)), random.uniform(0, 100, (70, 2))
    field = replace(
        fields_of(folder)[0],
        centres=marked,
        classes=np.zeros(90, int),
        outlines=np.full((90, 4, 2), np.nan),
    )
    near = np.linalg.norm(marked[:, None] - found, axis=2) <= 6
    matched = near[linear_sum_assignment(near, maximize=True)].sum()
    scores = scores_of([tally(field, Found(found, np.ones(70), np.zeros((70, 4, 2))))])
    assert scores["detection F"].value == pytest.approx(2 * matched / 160, abs=1e-4)
    assert scores["mean F of the classes"].value == 0


def test_outlines_match_from_half_their_union(folder):
    squares = [shapely.box(x, 20, x + 10, 30) for x in (20, 60)]
    (folder / "a.geojson").write_text(json.dumps([*map(feature, squares)]))
    ours = [shapely.box(20, 20, 32, 30), shapely.box(64, 20, 74, 30), shapely.box(90, 20, 99, 30)]
    outlines = shapely.get_coordinates(ours).reshape(3, 5, 2)
    scores = scores_of([tally(fields_of(folder)[0], Found(outlines.mean(1), np.ones(3), outlines))])
    assert scores["outline F"].value == 0.4
    assert scores["median error of area"].value == pytest.approx(0.2, abs=0.01)


def test_the_shipped_model_adapts_to_corrected_cells(lobule, carcinoma, tmp_path):
    """The cells that Lobule wrote come back from QuPath, with every stromal one a lymphocyte."""
    for number in range(3):
        path = save(tmp_path / f"data/p{number}/a.png", carcinoma[:448, 448 * number :][:, :448])
        text = (
            find_cells(path, mpp=0.5).save(tmp_path / f"{number}") / "cells.geojson"
        ).read_text()
        path.with_suffix(".geojson").write_text(text.replace("stromal", "Immune cells"))
    out = tmp_path / "mine"
    words = ("train", tmp_path / "data", "--method", "nuclei", "--mpp", 0.5, "--out", out)
    assert "no training nucleus is stromal" in lobule(*words).err
    done = lobule(*words, "--from", "shipped", "--epochs", 2)
    assert done.code == 0 and "test, before adapting" in done.out
    assert not out.with_suffix(".checkpoints").exists()
    before, after = (find_cells(path, mpp=0.5, model=one).record() for one in (None, out))
    assert after["provenance"]["model"]["precision"] == "int8"
    assert after["cells"] == pytest.approx(before["cells"], rel=0.15)
    assert after["lymphocyte_count"] > before["lymphocyte_count"] + before["stromal_count"] / 4


def test_an_immunostains_calls_mark_tumour_nuclei(folder):
    names = "Positive", "negative", "2+", "Tumor: Positive", "Stroma: Negative", "lymphocyte"
    (folder / "a.csv").write_text("\n".join(["x,y,class", *(f"9,9,{name}" for name in names)]))
    assert fields_of(folder)[0].classes.tolist() == [1, 1, 1, 1, 2, 0]


def test_a_redrawn_immunostain_is_brown_where_its_tumour_nuclei_are():
    rgb = np.full((160, 160, 3), (230, 170, 200), np.uint8)
    outlines = np.array([(40, 40), (120, 120)])[:, None] + 9 * DIRECTIONS
    rgb[32:48, 32:48] = rgb[112:128, 112:128] = 90, 50, 130
    random = np.random.default_rng(0)
    drawn = np.mean([as_immunostain(rgb, outlines, np.array([1, 2]), random) for _ in range(40)], 0)
    tumour, stromal = (drawn[at, at] @ (1, 0, -1) for at in (40, 120))
    red, green, blue = drawn[40, 120]
    assert tumour > stromal + 15 and stromal < 0 and (red + blue) / 2 - green < 3


def test_a_student_learns_beside_a_teacher_of_the_wide_kind(tmp_path):
    """The wide network is also the one that users trained with 0.2.0."""
    rgb = np.asarray(draw_textures(np.random.default_rng(0))["mass"])
    for number in range(3):
        path = save(tmp_path / f"data/p{number}/a.png", rgb[:192, 192 * number :][:, :192])
        text = (
            find_cells(path, mpp=0.5).save(tmp_path / f"{number}") / "cells.geojson"
        ).read_text()
        text = text.replace("epithelial", "stromal", 1).replace("epithelial", "lymphocyte", 1)
        path.with_suffix(".geojson").write_text(text)
    train = partial(train_nuclei, tmp_path / "data", mpp=0.5, epochs=1)
    wide = train(tmp_path / "wide", weights="none").path
    adapted = train(tmp_path / "adapted", start_from=wide).path
    unmarked = [model_labelled("a", rgb[:192, -192:], load_nucleus_model())]
    student = train(tmp_path / "student", teacher=wide, unmarked=unmarked).path
    answers = [
        load_nucleus_model(one).network.run(rgb[None, :64, :64]) for one in (adapted, student)
    ]
    assert [radii.shape[2] for _, _, radii in answers] == [32, 16]


@pytest.mark.parametrize(
    ("matched", "objection"),
    [([90, 92, 91], None), ([70, 72, 71], "worse"), ([95, 70, 85], "do not"), ([99], "do not")],
)
def test_only_a_network_that_gains_on_its_patients_is_recommended(matched, objection):
    def tallies(counts):
        return [Tally(f"p{at}", {DOTS: (n, 100, 100)}, None) for at, n in enumerate(counts)]

    found = why_no_gain(tallies(matched), tallies([80] * len(matched)), "the other")
    assert found is None if objection is None else objection in found
