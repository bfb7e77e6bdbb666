import csv
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import shapely
from PIL import Image
from sklearn import metrics

from lobule import analyse_slide
from lobule.core.errors import InputError
from lobule.inference.model import load_model
from lobule.training.evaluate import evaluate_patches
from lobule.training.train import train
from tests.slide_kit import enlarged, mass, scene, stroma, write_svs
from tests.training.drawing import public_set, save, tiny_densenet, tissue

torch = pytest.importorskip("torch")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return public_set(tmp_path_factory.mktemp("patches"), patients=7, each=12)


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    return train(data, tmp_path_factory.mktemp("model") / "lab", epochs=8, weights="none")


def test_training_learns_and_the_card_says_from_what(trained):
    card = load_model(trained.path).card
    assert (card.tile_px, card.mpp, card.tumour_classes) == (32, 8, ("1",))
    assert [card.data[part]["patients"] for part in ("train", "validation", "test")] == [5, 1, 1]
    assert card.scores["test"]["auc"]["value"] > 0.95
    assert [path.name for path in trained.path.parent.iterdir()] == ["lab"]


def test_evaluate_agrees_with_scikit_learn_on_its_own_file(lobule, trained, tmp_path):
    fresh = public_set(tmp_path / "new", patients=3, each=5, seed=1)
    for wrong in sorted(fresh.glob("100/1/*"))[:2]:
        wrong.rename(fresh / "100/0" / wrong.name)
    done = lobule("evaluate", fresh, "--model", trained.path, "--out", tmp_path / "out", "--json")
    scores = json.loads(done.out)
    with (tmp_path / "out/predictions.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["file", "label", "probability", "predicted"]
    assert all((fresh / row["file"]).is_file() for row in rows)
    label, p, called = ([float(row[key]) for row in rows] for key in list(rows[0])[1:])
    assert scores["auc"]["value"] == pytest.approx(metrics.roc_auc_score(label, p))
    assert scores["f1"]["value"] == pytest.approx(metrics.f1_score(label, called))
    assert scores["f1"]["value"] < 1
    assert (scores["n"], scores["n_groups"], scores["notes"]) == (30, 3, [])
    assert len(list((tmp_path / "out").glob("*.png"))) == 4


def test_scoring_on_training_patients_is_pointed_out(trained, data):
    assert "6 of these 7 patients" in evaluate_patches(data, trained.path).notes[0]


def test_a_few_renamed_patches_of_training_patients_are_pointed_out(
    lobule, trained, data, tmp_path
):
    for number, patient in enumerate(sorted(data.iterdir())):
        for label in "01":
            patch = np.asarray(Image.open(sorted((patient / label).iterdir())[5]))
            save(tmp_path / f"few/case {number}/{label}/a.bmp", patch)
    few, model = tmp_path / "few", trained.path
    assert "6 of these 7 patients" in lobule("evaluate", few, "--model", model).err
    done = lobule("train", few, "--from", model, "--epochs", 1, "--out", tmp_path / "again")
    assert done.code == 0 and "6 of these 7 patients" in done.err
    assert "case " not in (tmp_path / "again/card.json").read_text("utf-8")


def test_an_interrupted_run_resumes_to_the_same_model(data, tmp_path):
    def interrupt(epoch):
        raise KeyboardInterrupt

    settings = {"epochs": 2, "weights": "none"}
    train(data, tmp_path / "whole", **settings)
    with pytest.raises(KeyboardInterrupt):
        train(data, tmp_path / "broken", on_epoch=interrupt, **settings)
    assert not (tmp_path / "broken").exists()
    theirs = tmp_path / "broken.checkpoints" / "notes.txt"
    theirs.write_text("mine")
    epochs = []
    train(data, tmp_path / "broken", on_epoch=epochs.append, **settings)
    assert [epoch.number for epoch in epochs] == [2]
    assert list(theirs.parent.iterdir()) == [theirs]
    assert load_model(tmp_path / "broken").sha256 == load_model(tmp_path / "whole").sha256


@pytest.mark.parametrize("method", ["densenet201", "recurrent-artmap"])
def test_the_published_methods_learn_and_run_without_torch(lobule, data, tmp_path, method):
    weights, model = tiny_densenet(tmp_path / "weights"), tmp_path / "model.onnx"
    options = ("--method", method, "--epochs", 10, "--weights", weights, "--json")
    card = json.loads(lobule("train", data, "--out", model, *options).out)
    assert card["scores"]["test"]["auc"]["value"] > 0.9
    assert ("test, GRU alone" in card["scores"]) == (method == "recurrent-artmap")
    program = (
        "import sys, lobule; assert lobule.evaluate_patches(*sys.argv[1:]).scores.auc.value > 0.9;"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, data, model], check=True)


def test_more_than_two_classes_at_a_scale_of_ones_own(tmp_path):
    random = np.random.default_rng(0)
    for name, look in {"Stroma": "0", "DCIS": "1", "Fat": "fat"}.items():
        for i in range(14):
            save(tmp_path / "set" / name / f"{i}.png", tissue(look, 24, 24, random))
    options = {"mpp": 2, "independent": True, "epochs": 1, "weights": "none"}
    with pytest.raises(InputError, match="--tumour"):
        train(tmp_path / "set", tmp_path / "model", **options)
    assert not list(tmp_path.glob("model*"))
    card = train(tmp_path / "set", tmp_path / "model", tumour=["DCIS"], **options).card
    assert (card.classes, card.tile_px, card.mpp) == (("dcis", "fat", "stroma"), 24, 2)
    tiles = tissue("1", 24, 24, random)[None]
    assert load_model(tmp_path / "model").predict(tiles).shape == (1, 3)


def test_adapting_shows_before_and_after_on_held_out_patients(tmp_path):
    """Here the flat, pale tissue is called tumour, which the shipped model has to unlearn."""
    random = np.random.default_rng(0)
    for patient in "abc":
        for name, look in {"tumor": "0", "stroma": "1"}.items():
            for i in range(16):
                save(tmp_path / "set" / patient / name / f"{i}.png", tissue(look, 50, 50, random))
    adapted = train(tmp_path / "set", tmp_path / "model", start_from="shipped", epochs=20)
    before, after = adapted.scores["test, before adapting"], adapted.scores["test"]
    assert after.brier.value < min(0.05, before.brier.value)
    assert adapted.card.data["adapted_from"]["sha256"] == load_model().sha256


def test_adapting_on_a_few_fields_is_judged_as_map_would_and_proves_nothing(tmp_path):
    for number in range(12):
        name, drawn = ("tumor", mass) if number % 2 else ("stroma", stroma)
        save(tmp_path / "set" / name / f"{number}.png", drawn(100, 100 + number))
    options = {"start_from": "shipped", "epochs": 1, "mpp": 8, "independent": True}
    adapted = train(tmp_path / "set", tmp_path / "model", **options)
    assert "do not show that the adapted model is better" in adapted.comparison.verdict
    assert adapted.scores["test"].auc.low < 0.5
    assert load_model(adapted.path).card.data["comparison"]["n"] == len(adapted.held_out.files)
    for file, score in zip(adapted.held_out.files, adapted.held_out.probabilities, strict=True):
        assert score == analyse_slide(tmp_path / "set" / file, model=adapted.path, mpp=8).score


def test_the_command_adapts_on_annotated_slides_and_map_takes_the_result(lobule, tmp_path):
    tumour = shapely.box(200, 200, 600, 500).__geo_interface__
    feature = {"geometry": tumour, "properties": {"classification": {"name": "Tumor"}}}
    for number, patient in enumerate("abc"):
        (tmp_path / "set" / patient).mkdir(parents=True)
        slide = write_svs(tmp_path / "set" / patient / "1.svs", [enlarged(scene() - number, 2)], 4)
        slide.with_suffix(".geojson").write_text(json.dumps([feature]))
    model = tmp_path / "ours"
    done = lobule("train", tmp_path / "set", "--from", "shipped", "--out", model, "--epochs", 2)
    assert done.code == 0 and "before adapting" in done.out
    assert "One patient cannot show how the adapted model compares" in done.out
    assert load_model(model).card.data["test"]["tiles"] == {"other": 36, "tumor": 12}
    mapped = lobule("map", slide, "--model", model, "--out", tmp_path / "out", "--json")
    assert json.loads(mapped.out)[0]["provenance"]["model"]["name"] == "ours"


def test_without_out_the_model_is_named_by_its_method_and_never_replaced(
    lobule, data, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    words = ("train", data, "--epochs", 1, "--patches", 8, "--weights", "none")
    assert lobule(*words).code == 0 and load_model("lobule-resnet").card.method == "resnet"
    assert "already exists" in lobule(*words).err


def test_one_class_of_one_patient_is_scored_as_far_as_it_can_be(lobule, trained, data, tmp_path):
    done = lobule("evaluate", data / "100/1", "--model", trained.path, "--out", tmp_path, "--json")
    scores = json.loads(done.out)
    assert (scores["n"], scores["auc"]["value"], scores["sensitivity"]["value"]) == (12, None, 1)


def test_a_pickle_is_refused_as_weights(lobule, data, tmp_path):
    torch.save({}, tmp_path / "weights.pt")
    done = lobule("train", data, "--out", tmp_path / "m", "--weights", tmp_path / "weights.pt")
    assert (done.code, done.err.count("\n")) == (2, 1)
    assert "pickles are not read" in done.err


@pytest.mark.parametrize(
    ("names", "options"),
    [(("ductal", "lobular"), ()), (("0", "1"), ("--tumour", "none", "--from", "shipped"))],
)
def test_two_classes_need_no_tumour_decision(lobule, tmp_path, names, options):
    random, lines = np.random.default_rng(0), ["path,label,patient"]
    for number in range(168):
        save(tmp_path / f"set/{number}.png", tissue("01"[number % 2], 50, 50, random))
        lines.append(f"{number}.png,{names[number % 2]},p{number // 24}")
    (manifest := tmp_path / "set/labels.csv").write_text("\n".join(lines))
    out, weights = tmp_path / "model", () if options else ("--weights", "none")
    done = lobule("train", manifest, "--mpp", 8, "--epochs", 6, "--out", out, *weights, *options)
    assert done.code == 0 and "no tumour decision" in done.err
    card = load_model(out).card
    assert (card.classes, card.has_decision, card.close_look) == (names, False, None)
    assert list(card.scores) == ["test, by class", "validation, by class"]
    assert card.scores["test, by class"]["classes"][names[1]]["auc"]["value"] > 0.95
    save(tmp_path / "a.png", scene())
    result = analyse_slide(tmp_path / "a.png", mpp=8, model=out)
    assert (result.decision, result.score) == ("no_decision", None) and result.predicted in names


def test_whole_slides_without_outlines_are_sent_to_learn(lobule, tmp_path):
    for name, rgb in (("benign", stroma(500, 400)), ("malignant", scene())):
        for patient in range(3):
            save(tmp_path / "data" / name / f"{name}{patient}" / "slide.png", rgb)
    done = lobule("train", tmp_path / "data", "--mpp", 8, "--out", tmp_path / "m")
    assert (done.code, done.err.count("\n")) == (2, 1) and "lobule learn" in done.err
    assert not (tmp_path / "m").exists()


def test_a_good_model_is_recommended_only_on_more_than_one_patient(trained, tmp_path):
    assert "1 held-out patient(s) do not show" in trained.objection
    others = evaluate_patches(public_set(tmp_path, patients=8, each=5, seed=1), model=trained.path)
    assert replace(trained, held_out=others.predictions).objection is None


def test_a_model_that_learned_nothing_is_not_recommended(lobule, tmp_path):
    for patient in range(8):
        for name in ("benign", "malignant"):
            for number in range(3):
                save(tmp_path / "data" / f"P{patient}/{name}/{number}.png", stroma(50, 50))
    options = "--mpp", 8, "--weights", "none", "--epochs", 1, "--out", tmp_path / "m"
    done = lobule("train", tmp_path / "data", *options)
    assert done.code == 0 and "not recommended" in done.out and "Use it" not in done.out
