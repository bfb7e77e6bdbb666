"""With results that `map` made."""

import json
import re

import numpy as np
import pytest
import shapely
from PIL import Image, ImageDraw

from lobule import InputError, analyse_slide, evaluate_results, fit_operating_point, map_slides
from lobule.inference.model import load_model
from tests.slide_kit import darkness_model, mass, save, scene, stroma, write_scn
from tests.validation.kit import cohort, read_rows, write_rows


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A laboratory with a dark stain, on which the model flags benign tissue too."""
    folder, rows = tmp_path_factory.mktemp("lab"), []
    for number in range(20):
        rgb = stroma(100, 100 + number)
        red = (0.70 if number % 2 else 0.745) + number / 4000
        save(folder / f"{number}.png", (rgb * (255 * red / rgb[..., 0].mean())).astype(np.uint8))
        rows.append({"path": f"{number}.png", "mpp": 8, "truth": number % 2})
    model = darkness_model(folder / "model")
    map_slides(write_rows(folder / "list.csv", rows), folder / "results", model=model, workers=1)
    return folder


def test_map_decides_with_a_fitted_model_as_was_promised(lobule, lab, tmp_path):
    options = "--model", lab / "model", "--fit", tmp_path / "ours", "--out", tmp_path / "e"
    found = json.loads(lobule("evaluate", lab / "results", *options, "--json").out)
    point = found["operating_point"]
    assert found["slides"]["specificity"]["value"] < 0.5
    assert point["gain"]["differences"]["specificity"]["low"] > 0
    page = (tmp_path / "e/evaluation.html").read_text("utf-8")
    assert page.count("data:image/jpeg") == found["slides"]["counts"]["fp"]

    map_slides(lab / "list.csv", tmp_path / "again", model=tmp_path / "ours", workers=1)
    runs = (read_rows(one / "summary.csv") for one in (lab / "results", tmp_path / "again"))
    for before, after in zip(*runs, strict=True):
        is_due = float(before["score"]) >= point["score"]
        assert (after["decision"] == "suspicious") == (float(after["score"]) >= 0.5) == is_due
        then, now = (
            float(row["tumour_area_mm2"]) + float(row["weak_area_mm2"]) for row in (before, after)
        )
        assert now == then
    again = evaluate_results(tmp_path / "again")
    assert not again.slides.wrong.any()
    fit_operating_point(again, tmp_path / "twice", model=tmp_path / "ours")
    twice = load_model(tmp_path / "twice").card.rule.operating_point
    assert twice == pytest.approx(point["score"], abs=0.02)


def made_up(lab, rows):
    """Other scores, beside a result that names the model."""
    return write_rows(lab / "results/other.csv", [row | {"folder": "0"} for row in rows])


def test_the_gain_is_cross_validated_and_the_sensitivity_holds_on_new_patients(lab, tmp_path):
    def fitted(rows, **options):
        found = evaluate_results(made_up(lab, rows))
        return fit_operating_point(found, tmp_path / "m", model=lab / "model", **options)

    fresh = np.array([row["score"] for row in cohort(4000, shift=1, seed=99)[1::2]])
    points = [fitted(cohort(40, shift=1, seed=seed), sensitivity=0.9) for seed in range(20)]
    assert 0.89 < np.mean([fresh >= point.score for point in points]) < 0.96
    # On its own patients, the fitted point would miss at most one of the twenty.
    assert min(point.gain.scores.sensitivity.value for point in points) < 0.95
    assert fitted(cohort(400, shift=1)).score == pytest.approx(1 / (1 + np.exp(-1)), abs=0.05)


def test_the_specificity_is_expected_to_hold_on_new_patients(lab, tmp_path):
    """A new negative slide lies below the 19th of 20 with a chance of 19 in 21, or 90.5%."""
    for seed in range(3):
        rows = cohort(40, shift=1, seed=seed)
        run, negatives = evaluate_results(made_up(lab, rows)), [row["score"] for row in rows[::2]]
        point = fit_operating_point(run, tmp_path / "m", model=lab / "model", specificity=0.9)
        assert 0 < point.score - sorted(negatives)[18] < 0.02


@pytest.mark.parametrize(
    ("shift", "options", "is_recommended"),
    [
        (2, [], True),
        (0, [], False),
        (-1, ["--sensitivity", 0.95], True),
        (0, ["--sensitivity", 0.93], False),
    ],
)
def test_only_a_point_that_gains_is_recommended(
    lobule, lab, tmp_path, shift, options, is_recommended
):
    summary = made_up(lab, cohort(200, shift=shift))
    done = lobule("evaluate", summary, "--fit", tmp_path / "m", "--model", lab / "model", *options)
    assert ("Use it with" in done.out) == is_recommended == ("not recommended" not in done.out)


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (cohort(12, each=5), [], "needs 10 with a positive slide and 10 .* are of 6 and 6"),
        (cohort(30), ["--sensitivity", 0.95], "needs 19 with a positive slide"),
        (cohort(30), ["--specificity", 0.95], "19 with a negative one"),
        (cohort(30), ["--sensitivity", 95], "such as 0.95"),
        (cohort(60, shift=-7), ["--sensitivity", 0.9], "no operating point finds over"),
        (cohort(30), [], "mapped with the model 'darkness'.*--model"),
    ],
)
def test_what_cannot_be_fitted_says_why(lobule, lab, tmp_path, rows, options, cause):
    done = lobule("evaluate", made_up(lab, rows), "--fit", tmp_path / "m", *options)
    assert (done.code, done.err.count("\n")) == (2, 1) and not (tmp_path / "m").exists()
    assert re.search(cause, done.err)


def test_the_model_that_made_the_run_is_kept(lab):
    with pytest.raises(InputError, match="another name"):
        fit_operating_point(evaluate_results(lab / "results"), lab / "model", model=lab / "model")


def test_the_shipped_model_keeps_its_two_looks_at_a_lower_point(tmp_path):
    picture = save(tmp_path / "a.png", np.hstack([mass(30, 100), stroma(100, 100)]))
    map_slides(picture, tmp_path / "results", mpp=8)
    rows = [row | {"folder": "a"} for row in cohort(40, shift=-2)]
    found = evaluate_results(write_rows(tmp_path / "results/other.csv", rows))
    point = fit_operating_point(found, tmp_path / "ours")
    ours, shipped = (analyse_slide(picture, model=one, mpp=8) for one in (point.path, None))
    assert point.score < 0.3 and np.array_equal(ours.map.values, shipped.map.values, equal_nan=True)
    odds = [score / (1 - score) for score in (ours.score, shipped.score, point.score)]
    assert odds[0] == pytest.approx(odds[1] / odds[2], rel=0.01)
    assert load_model(point.path).close_look.sha256 == load_model().close_look.sha256


def outline(path, **boxes):
    features = [
        {"geometry": shapely.box(*box).__geo_interface__, "properties": {"classification": name}}
        for name, box in boxes.items()
    ]
    path.with_suffix(".geojson").write_text(json.dumps(features))


def test_dice_equals_a_count_of_pixels(tmp_path):
    """One slide's scanned part starts away from the corner, from which QuPath does not count."""
    plain = save(tmp_path / "scans/a.png", scene())
    write_scn(shifted := tmp_path / "scans/b.scn", scene(), 8, (120, 40))
    clear, broken = (save(tmp_path / f"scans/{n}.png", stroma(150, 150 + ord(n))) for n in "cd")
    outline(plain, Tumor=(150, 100, 400, 250), Ignore=(100, 100, 125, 250))
    outline(shifted, Tumor=(100, 100, 300, 250), DCIS=(0, 0, 20, 20))
    outline(clear, Stroma=(0, 0, 50, 50))
    broken.with_suffix(".geojson").write_text("{")
    model = darkness_model(tmp_path / "model")
    map_slides(tmp_path / "scans", tmp_path / "results", model=model, mpp=8, workers=1)
    found = evaluate_results(tmp_path / "results", against=tmp_path / "results")
    assert found.slides.truth.tolist() == [True, True, False]
    assert "No Dice for d.png" in str(found.notes) and "outlined as dcis" in str(found.notes)

    (region,) = analyse_slide(plain, model=model, mpp=8).regions
    canvas = Image.new("1", (2000, 1600))
    ImageDraw.Draw(canvas).polygon([(4 * x, 4 * y) for x, y in region.outline.exterior.coords], 1)
    flagged, drawn = np.array(canvas), np.zeros((1600, 2000), bool)
    drawn[400:1000, 600:1600], flagged[400:1000, 400:500] = True, False
    first, second, third = found.dice.slides.values()
    counted = 2 * (flagged & drawn).sum() / (flagged.sum() + drawn.sum())
    assert first.dice == pytest.approx(counted, abs=0.005) and first.dice < 0.8
    assert second.dice > 0.85 and third.dice is None
    assert found.dice.pooled.low < first.dice < found.dice.pooled.value < second.dice
    assert found.baseline.dice.value == 0 and "Against the outlines" in found.to_html()
