"""Models of more than two classes, and models that make no tumour decision."""

import csv
import json
from pathlib import Path

import numpy as np
import onnx
import pytest
import shapely
from onnx import helper, numpy_helper
from sklearn import metrics

from lobule import InputError, analyse_slide, map_slides, open_cases
from lobule.slides.phantom import write_phantom
from lobule.tumour.outputs.colours import class_colours
from lobule.tumour.result import SlideResult
from tests.slide_kit import GLASS, darkness_model, mass, save, scene, stroma

THREE = ["stroma", "in situ", "Invasive"]


def shades_model(folder, classes, tumour):
    """Its classes lead in turn as a tile's mean red falls: stroma, the mass, a darkened mass."""
    darkness_model(folder)
    edges = np.array([0.75, mass(128, 128)[..., 0].mean() / 255 * 0.85])[: len(classes) - 1]
    weights = np.zeros((len(classes), 3, 50 * 50), np.float32)
    weights[:, 0] = -60 * np.arange(len(classes))[:, None] / 2500
    network = onnx.load(folder / "model.onnx")
    del network.graph.initializer[:], network.graph.output[:]
    network.graph.initializer.extend(
        [
            numpy_helper.from_array(weights.reshape(len(classes), -1), "weights"),
            numpy_helper.from_array(np.float32([0, *np.cumsum(60 * edges)]), "bias"),
        ]
    )
    network.graph.output.append(helper.make_tensor_value_info("logits", 1, ["n", len(classes)]))
    onnx.save(network, folder / "model.onnx")
    card = {"mpp": 8, "tile_px": 50, "classes": classes, "tumour_classes": tumour}
    (folder / "card.json").write_text(json.dumps(card))
    return folder


def darkened(rgb):
    return (rgb * 0.7).astype(np.uint8)


def rows_of(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def picture(tmp_path):
    rgb = scene()
    rgb[250:350, 350:450] = darkened(mass(100, 100))
    return save(tmp_path / "slides/a.png", rgb)


@pytest.fixture
def three(tmp_path):
    return shades_model(tmp_path / "three", THREE, THREE[1:])


@pytest.fixture(params=[[], ["ductal", "lobular"]], ids=["none", "all"])
def subtype(tmp_path, request):
    return shades_model(tmp_path / "subtype", ["ductal", "lobular"], request.param)


def test_every_class_comes_beside_the_decision(picture, three, tmp_path):
    result = analyse_slide(picture, mpp=8, model=three, overlap=0)
    record, folder = result.record(), result.save(tmp_path / "out")
    areas = [record[f"area_{name}_mm2"] for name in THREE]
    assert areas == pytest.approx([5.12, 1.92, 0.64], abs=0.15)
    assert sum(areas) == pytest.approx(result.tissue_area_mm2)
    # Most of the slide is stroma, which must not be the class of a suspicious slide.
    assert (record["decision"], record["predicted"]) == ("suspicious", "in situ")
    assert record["probability_stroma"] == pytest.approx(1 - result.mean_probability, abs=1e-5)
    assert [one["predicted"] for one in record["regions"]] == ["in situ", "Invasive"]
    for row in rows_of(folder / "tiles.csv"):
        by_class = [float(row[f"probability_{name}"]) for name in THREE]
        assert row["predicted"] == THREE[np.argmax(by_class)]
        assert sum(by_class[1:]) == pytest.approx(float(row["probability"]), abs=1e-5)
    features = json.loads((folder / "classes.geojson").read_text())["features"]
    outlines = {
        one["properties"]["classification"]["name"]: shapely.geometry.shape(one["geometry"])
        for one in reversed(features)
    }
    for name, point in zip(THREE, [(400, 100), (200, 175), (400, 300)], strict=True):
        assert shapely.contains_xy(outlines[name], *point)
    shown = {colour for _, colour in result.overlay().getcolors(2**24)}
    assert set(class_colours(result.provenance.model).values()) <= shown
    assert SlideResult.load(folder).record() == record


def test_the_tumour_classes_add_up_to_a_map_with_a_close_look(three, tmp_path):
    card = json.loads((three / "card.json").read_text())
    darkness_model(three / "close", mpp=2, tile_px=96)
    (three / "card.json").write_text(json.dumps(card | {"close_look": "close"}))
    result = analyse_slide(write_phantom(tmp_path / "a.svs", 2000, 1500, mpp=2), model=three)
    assert result.looks == ("first", "close")
    assert np.nanmax(np.abs(result.passes[0].tumour - result.map.values)) > 0.05
    np.testing.assert_allclose(result.classes.values[..., 1:].sum(axis=2), result.map.values)


def test_a_case_keeps_a_map_of_several_classes(picture, three, tmp_path):
    with open_cases(tmp_path / "cases.db") as cases:
        case = cases.assess(cases.attach(cases.add(name="A"), picture), mpp=8, model=three)
        kept = cases.slide_result(case, 1)
    assert (kept.decision, kept.predicted) == ("suspicious", "in situ")


def test_a_two_class_tumour_model_reports_one_probability(picture, tmp_path):
    cohort = map_slides(picture, tmp_path / "out", mpp=8, model=darkness_model(tmp_path / "m"))
    assert list(rows_of(cohort.summary)[0]) == ["file", *SlideResult.columns, "folder", "path"]
    assert not (cohort.outcomes[0].folder / "classes.geojson").exists()


def test_a_model_with_no_decision_clears_and_flags_nothing(lobule, picture, subtype, tmp_path):
    save(picture.with_name("b.png"), mass(200, 200))
    save(picture.with_name("c.png"), np.full((200, 200, 3), GLASS, np.uint8))
    out = tmp_path / "out"
    for _ in ("mapped", "reused"):
        done = lobule("map", picture.parent, "--mpp", 8, "--model", subtype, "--out", out)
        assert done.code == 0 and "predicted lobular" in done.out and "suspicious" not in done.out
        rows = rows_of(out / "summary.csv")
        assert [(row["decision"], row["predicted"]) for row in rows] == [
            ("no_decision", "ductal"),
            ("no_decision", "lobular"),
            ("cannot_assess", ""),
        ]
    empty = ("score", "mean_probability", "tumour_area_mm2", "tumour_share", "largest_extent_mm")
    assert {row[name] for row in rows for name in empty} == {""}
    assert float(rows[1]["probability_lobular"]) > 0.9
    page = (out / "cohort.html").read_text("utf-8")
    assert "<b>lobular</b>" in page and "Flagged" not in page
    assert [row["decision"] for row in rows_of(out / "a/pieces.csv")] == ["no_decision"]
    assert "probability" not in rows_of(out / "a/tiles.csv")[0]
    result = SlideResult.load(out / "a")
    names = {one["properties"]["classification"]["name"] for one in result.geojson()["features"]}
    assert names == {"ductal", "lobular"}
    assert "probability_lobular" in result._repr_html_()
    refused = lobule("evaluate", out, "--fit", tmp_path / "fitted", "--model", subtype)
    assert refused.code == 2 and "tumour" in refused.err and refused.err.count("\n") == 1


def test_what_needs_a_decision_refuses_a_model_with_none(lobule, picture, subtype, tmp_path):
    usual = (picture, "--mpp", 8, "--out", tmp_path / "out")
    for command in (
        ("map", *usual, "--model", subtype, "--dissect"),
        ("map", *usual, "--model", subtype, "--threshold", 0.4),
        ("tiles", *usual, "--within", "tumour", "--tumour-model", subtype),
        ("cells", *usual, "--tumour-model", subtype),
        ("evaluate", picture.parent, "--model", subtype, "--against", "shipped"),
    ):
        done = lobule(*command)
        assert (done.code, done.err.count("\n")) == (2, 1), command
        assert "needs a model that tells tumour from other tissue" in done.err
    with pytest.raises(InputError, match="macrodissection needs"):
        analyse_slide(picture, mpp=8, model=subtype).with_guide()
    with open_cases(tmp_path / "cases.db") as cases:
        case = cases.attach(cases.add(name="A"), picture)
        case = cases.assess(case, mpp=8, model=subtype)
        assert case.assessment.outcome == "cannot_assess"
        with pytest.raises(InputError, match="a review of regions needs"):
            cases.review(case, 1, {}, threshold=0.4)


@pytest.mark.parametrize("side", [50, 150], ids=["patches", "fields"])
@pytest.mark.parametrize("tumour", [[], THREE[1:]], ids=["no decision", "decision"])
def test_evaluate_scores_every_class_as_scikit_learn_does(lobule, tmp_path, tumour, side):
    model = shades_model(tmp_path / "model", THREE, tumour)
    kinds = [stroma(side, side), mass(side, side), darkened(mass(side, side))]
    labels = [THREE[number % 3] for number in range(11)] + ["stroma"]
    lines = ["path,label,patient"]
    for number, label in enumerate(labels):
        save(tmp_path / f"set/{number}.png", kinds[number % 3] - number)
        lines.append(f"{number}.png,{label},p{number // 2}")
    (manifest := tmp_path / "set/labels.csv").write_text("\n".join(lines))
    done = lobule("evaluate", manifest, "--model", model, "--mpp", 8, "--out", tmp_path / "out")
    assert done.code == 0 and "called in situ" in done.out
    scores = json.loads((tmp_path / "out/scores.json").read_text())
    assert ("auc" in scores) == bool(tumour)
    rows, by_class = rows_of(tmp_path / "out/predictions.csv"), scores["by_class"]
    headings = ("class", "predicted_class") if tumour else ("label", "predicted")
    truth, called = (np.array([row[name] for row in rows]) for name in headings)
    assert by_class["confusion"] == [[4, 0, 1], [0, 4, 0], [0, 0, 3]]
    assert by_class["confusion"] == metrics.confusion_matrix(truth, called, labels=THREE).tolist()
    assert by_class["accuracy"]["low"] < by_class["accuracy"]["value"] == pytest.approx(11 / 12)
    assert (by_class["n"], by_class["n_groups"]) == (12, 6)
    for name, own in by_class["classes"].items():
        column = [float(row[f"probability_{name}"]) for row in rows]
        assert own["auc"]["value"] == pytest.approx(metrics.roc_auc_score(truth == name, column))
        assert own["sensitivity"]["value"] == pytest.approx(np.mean(called[truth == name] == name))
    assert (
        lobule("map", manifest, "--model", model, "--mpp", 8, "--out", tmp_path / "run").code == 0
    )
    sides = ("--positive", ",".join(tumour)) if tumour else ()
    mapped = json.loads(lobule("evaluate", tmp_path / "run", "--json", *sides).out)["by_class"]
    assert (mapped["confusion"], mapped["n_groups"]) == (by_class["confusion"], 6)


def test_a_stored_map_of_several_classes_opens_with_them():
    result = SlideResult.load(Path(__file__).parents[1] / "stored/slide-result-3")
    assert (result.decision, result.predicted) == ("suspicious", "in situ")
    assert list(result.classes.areas_mm2.values()) == pytest.approx([5.12, 1.92, 0.64], abs=0.15)
