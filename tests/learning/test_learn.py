"""`lobule learn` and its models, from pictures to reports."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import shapely
from PIL import Image, ImageFilter

import lobule as library
from lobule import InputError, analyse_slide
from lobule.inference.model import load_model
from lobule.learning.baseline import with_shipped_scores
from lobule.learning.diagnoses import read_diagnoses
from lobule.learning.examples import UNMARKED, read_examples
from lobule.tissue.status import Status
from tests.learning.kit import MPP, field, pictures
from tests.slide_kit import save
from tests.test_docs import run_blocks
from tests.validation.kit import read_rows, write_rows

TEXTURES = {"stroma": "stroma", "benign": "lobules", "invasive": "mass"}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    return pictures(tmp_path_factory.mktemp("lab") / "slides", TEXTURES, each=6)


@pytest.fixture(scope="module")
def learned(lab):
    return library.learn(lab, lab.parent / "model", mpp=MPP, workers=1)


@pytest.fixture(scope="module")
def work(learned):
    return learned.page.parent


def test_a_folder_for_each_class_gives_a_model_and_its_evidence(learned, work):
    card = learned.card
    assert (card.classes, card.tumour_classes) == (("benign", "invasive", "stroma"), ("invasive",))
    assert (card.tile_px, card.mpp, [one.source for one in card.encoders]) == (224, 2, ["shipped"])
    assert learned.evidence.class_scores.accuracy.value == 1
    rows = read_rows(work / "predictions.csv")
    assert len(rows) == 18 and sum(row["label"] == row["predicted"] for row in rows) >= 16
    page = learned.page.read_text()
    assert page.count("data:image/jpeg") >= 16 and "the shipped model" in page
    assert json.loads((work / "scores.json").read_text())["recommended"] == learned.recommended


def test_the_model_is_small_is_no_pickle_and_names_no_slide(learned):
    files = {path.name: path.read_bytes() for path in learned.path.iterdir()}
    assert set(files) == {"card.json", "head.npz"} and sum(map(len, files.values())) < 300_000
    assert not any(b"Smith" in content or b"/slides" in content for content in files.values())
    with np.load(learned.path / "head.npz", allow_pickle=False) as arrays:
        assert all(arrays[name].dtype.kind in "fi" for name in arrays)


def test_map_gives_the_classes_and_the_decision(lobule, learned, tmp_path):
    for name, texture in TEXTURES.items():
        save(tmp_path / "new" / f"{name}.png", field(texture, 99))
    run = lobule(
        "map", tmp_path / "new", "--model", learned.path, "--mpp", MPP, "--out", tmp_path / "out",
        "--workers", 1,
    )  # fmt: skip
    assert run.code == 0 and "look" not in run.out
    for row in read_rows(tmp_path / "out/summary.csv"):
        name = row["file"].removesuffix(".png")
        assert row["predicted"] == name and float(row[f"probability_{name}"]) > 0.6
        assert (
            (row["decision"] == "suspicious") == (name == "invasive") == (float(row["score"]) > 0.5)
        )
    regions = json.loads((tmp_path / "out/invasive/result.json").read_text())["regions"]
    assert [one["predicted"] for one in regions] == ["invasive"]
    truth = write_rows(tmp_path / "t.csv", [{"file": f"{n}.png", "label": n} for n in TEXTURES])
    scored = library.evaluate_results(tmp_path / "out", truth=truth)
    assert scored.class_scores.accuracy.value == 1


def test_a_focus_on_a_larger_slide_is_found_where_it_lies(learned, tmp_path):
    rgb = field("stroma", 5, 1344)
    rgb[448:896, 896:] = field("mass", 6)
    result = analyse_slide(save(tmp_path / "a.png", rgb), model=learned.path, mpp=MPP)
    assert (result.decision, result.predicted) == ("suspicious", "invasive")
    assert result.tumour[0].outline.contains(shapely.Point(1120, 670))
    assert result.tumour_share < 0.4
    again = type(result).load(result.save(tmp_path / "result"))
    assert again.record() == result.record()
    assert result.keeping([]).decision == "not_suspicious"


def test_tissue_unlike_any_that_it_learned_from_cannot_be_assessed(learned, carcinoma, tmp_path):
    real = np.asarray(Image.fromarray(carcinoma).reduce(4))
    result = analyse_slide(save(tmp_path / "a.png", real), model=learned.path, mpp=MPP)
    assert (result.decision, result.why.code) == ("cannot_assess", "unfamiliar")
    assert result.predicted is result.score is result.class_probabilities is None

    rgb = field("stroma", 5, 1120)
    rgb[:448, :448] = np.pad(real, ((0, 112), (0, 112), (0, 0)), "reflect")
    partly = analyse_slide(save(tmp_path / "b.png", rgb), model=learned.path, mpp=MPP)
    assert (
        partly.map.status[0, 0] == Status.UNFAMILIAR and partly.map.status[-1, -1] == Status.TISSUE
    )
    assert partly.decision != "not_suspicious" and "unlike" in partly.unseen


def test_a_rerun_embeds_nothing_and_gives_the_same_model(lobule, learned, lab, work, tmp_path):
    written = {path: path.stat().st_mtime_ns for path in work.glob("*/*/*")}
    run = lobule(
        "learn", lab, "--out", tmp_path / "m", "--work", work, "--mpp", MPP, "--workers", 1
    )
    assert run.code == 0 and "Cross-validated" in run.out
    assert ("Use it with" in run.out) == learned.recommended
    assert written == {path: path.stat().st_mtime_ns for path in written}
    assert (tmp_path / "m/head.npz").read_bytes() == (learned.path / "head.npz").read_bytes()


def test_kept_embeddings_learn_another_outcome_without_their_slides(learned, lab, work, tmp_path):
    rows = [
        {"Slide": path.stem, "ER": "+" if "benign" in path.name else "-1", "Case": path.stem}
        for path in lab.glob("*/*.png")
    ]
    truth = write_rows(tmp_path / "truth.csv", rows)
    lab.rename(away := lab.with_name("away"))
    try:
        other = library.learn(work, tmp_path / "er", truth=truth, label="er", tumour="none")
    finally:
        away.rename(lab)
    assert other.card.classes == ("+", "-1") and other.recommended
    result = analyse_slide(save(tmp_path / "a.png", field("lobules", 9)), model=other.path, mpp=MPP)
    assert (result.decision, result.predicted, result.score) == ("no_decision", "+", None)


def test_labels_that_mean_nothing_are_not_recommended(lobule, work, lab, tmp_path):
    rows = [{"file": p.name, "label": "AB"[int(p.stem[-1]) % 2]} for p in lab.glob("*/*.png")]
    truth = write_rows(tmp_path / "truth.csv", rows)
    run = lobule("learn", work, "--truth", truth, "--tumour", "none", "--out", tmp_path / "m")
    assert run.code == 0 and "not recommended" in run.out and "Use it" not in run.out


def test_what_tiles_embedded_can_be_learned_from_and_is_no_table(lobule, lab, tmp_path):
    rows = [
        {"path": p, "label": p.parent.name, "mpp": MPP} for p in sorted(lab.glob("*/*[012].png"))
    ]
    manifest, tiles = write_rows(tmp_path / "m.csv", rows), tmp_path / "tiles"
    library.tile_slides(manifest, tiles, model="shipped", workers=1)
    result = library.learn(tiles, tmp_path / "m", tumour=["none"], workers=1)
    assert not result.card.corrects_light
    new = save(tmp_path / "a.png", field("mass", 9))
    assert analyse_slide(new, model=result.path, mpp=MPP).predicted == "invasive"
    for columns in ((), ("--columns", "tiles,level0_px")):
        run = lobule("fit", tiles / "summary.csv", "--out", tmp_path / "t.json", *columns)
        assert run.code == 2 and "lobule learn" in run.err


def test_outlines_and_verdicts_mark_their_tiles(work, tmp_path):
    def drawn(name, *box):
        geometry = shapely.geometry.mapping(shapely.box(*box))
        return {"type": "Feature", "geometry": geometry, "properties": {"classification": name}}

    features = [drawn("Tumor", 0, 0, 224, 300), drawn("Other", 300, 300, 340, 340)]
    (tmp_path / "a.geojson").write_text(json.dumps([*features, drawn("Ignore*", 224, 0, 448, 224)]))
    rows = read_rows(work / "predictions.csv")
    outlined = {"Smith-invasive-0.png": "a.geojson"}
    table = [{"file": row["file"], "annotations": outlined.get(row["file"])} for row in rows]
    diagnoses = read_diagnoses(work, (), None, None, write_rows(tmp_path / "t.csv", table))
    examples, _ = read_examples(diagnoses, diagnoses.embedded)
    marks = {one.slide.file: one.marks.tolist() for one in examples}
    assert marks.pop("Smith-invasive-0.png") == [1, UNMARKED, UNMARKED, 0]
    assert set(map(tuple, marks.values())) == {(UNMARKED,) * 4}


def test_small_photographs_get_finer_tiles_and_bad_ones_are_left_out(tmp_path):
    for name, texture in (("benign", "lobules"), ("malignant", "mass")):
        for number in range(3):
            save(tmp_path / "in" / name / f"P{name}{number}/a.png", field(texture, number, 230))
    (tmp_path / "in/benign/Pbenign0/broken.png").write_bytes(b"not a picture")
    soft = Image.fromarray(field("mass", 9, 230)).filter(ImageFilter.GaussianBlur(5))
    soft.save(tmp_path / "in/malignant/Pmalignant0/soft.png")
    result = library.learn(tmp_path / "in", tmp_path / "m", mpp=1, workers=1)
    assert (result.card.mpp, result.card.data["slides"], result.card.data["patients"]) == (1, 6, 6)
    [note] = [note for note in result.notes if note.startswith("Left out 2")]
    assert "broken.png" in note and "soft.png" in note and not result.recommended


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ((), "--mpp"),
        (("--tumour", "ductal"), "'ductal'"),
        (("--sensitivity", 0.95), "too few patients"),
        (("--sensitivity", 95), "such as 0.95"),
        (("--sensitivity", 0.9, "--specificity", 0.9), "or --specificity"),
        (("--tumour", "none", "--specificity", 0.9), "--tumour"),
        (("--label", "grade"), "'grade'"),
        (("--encoder", "nowhere.onnx", "--mpp", 2), "nowhere.onnx"),
    ],
)
def test_bad_input_gets_one_line_before_any_work(lobule, lab, tmp_path, options, cause):
    run = lobule("learn", lab, "--out", tmp_path / "m", *options)
    assert (run.code, run.err.count("\n")) == (2, 1) and cause in run.err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (["benign"] * 6, "2 to 20 classes"),
        (["benign"] * 4 + ["malignant"] * 2, "'malignant' has usable slides of 2 patient"),
        (["benign"] * 3 + ["DCIS"] * 3, "say which are tumour"),
    ],
)
def test_labels_that_cannot_be_learned_say_why(tmp_path, labels, cause):
    rows = [{"path": f"{at}.svs", "diagnosis": label} for at, label in enumerate(labels)]
    with pytest.raises(InputError, match=cause):
        library.learn(write_rows(tmp_path / "m.csv", rows), tmp_path / "m")


def test_a_manifest_as_it_is_typed_gives_the_same_diagnoses(tmp_path):
    lines = ["Receptors, 2026", "", "Slide;Patient ID;ER status"]
    lines += [f"{n}.svs;{'pP'[n % 2]}{n // 2};{'+-'[n // 6]}" for n in range(12)] + ["x.svs;p9;NA"]
    (tmp_path / "m.csv").write_text("\n".join(lines))
    found = read_diagnoses(tmp_path / "m.csv", (), "er status", None, None)
    assert (found.classes, found.tumour) == (("+", "-"), ())
    assert found.labels.tolist() == [0] * 6 + [1] * 6
    assert found.patients.tolist() == [n // 2 for n in range(12)]
    assert "Left out 1 slide(s) with no label: x.svs." in found.notes


def test_a_damaged_or_mismatched_model_says_so(lobule, learned, lab, tmp_path):
    picture, model = lab / "benign/Smith-benign-0.png", tmp_path / "m"
    shutil.copytree(learned.path, model)

    def refusal(*options):
        run = lobule("map", picture, "--mpp", MPP, "--model", model, "--out", tmp_path, *options)
        assert (run.code, run.err.count("\n")) == (2, 1)
        return run.err

    assert "--overlap" in refusal("--overlap", 0.5)
    card = (model / "card.json").read_text()
    (model / "card.json").write_text(card.replace(learned.card.encoders[0].sha256, "0" * 64))
    assert "other weights" in refusal()
    (model / "card.json").write_text(card)
    with zipfile.ZipFile(model / "head.npz", "w") as archive, archive.open("x.npy", "w") as file:
        np.save(file, np.array([print], object))
    assert "damaged" in refusal()


def test_a_case_and_evaluate_take_the_model(lobule, learned, lab, tmp_path):
    with library.open_cases(tmp_path / "cases.db") as cases:
        case = cases.add_with(save(tmp_path / "a.png", field("mass", 7)), {"name": "A"}, mpp=MPP)
        case = cases.assess(case, model=learned.path)
        assert case.assessment.outcome == "suspicious"
    some = [{"path": p, "label": p.parent.name, "patient": p.stem} for p in lab.glob("*/*0.png")]
    run = lobule(
        "evaluate", write_rows(tmp_path / "m.csv", some), "--model", learned.path, "--mpp", 2
    )
    assert run.code == 0 and "3 of these 3 patients trained" in run.err


def test_the_tutorial_runs(lab, tmp_path):
    for name, numbers in (("diagnoses", "012"), ("later", "34")):
        paths = sorted(lab.glob(f"[bi]*/*[{numbers}].png"))
        rows = [{"path": p, "patient": p.stem, "diagnosis": p.parent.name} for p in paths]
        write_rows(tmp_path / f"{name}.csv", [row | {"mpp": MPP} for row in rows])
    run_blocks("tutorial-learning.md", tmp_path)
    assert "shipped" in (tmp_path / "proof/evaluation.html").read_text("utf-8")
    assert (tmp_path / "our-lab-learning/learning.html").exists()


def test_a_stored_model_gives_the_answers_that_it_gave(tmp_path):
    stored = Path(__file__).parents[1] / "stored/learned-model-1"
    for texture, expected in json.loads((stored / "answers.json").read_text()).items():
        picture = save(tmp_path / "a.png", field(texture, 99))
        result = analyse_slide(picture, model=stored, mpp=MPP)
        assert result.class_probabilities == pytest.approx(expected, abs=0.02)


def test_real_fields_are_learned_and_map_computes_what_was_learned_from(shared, tmp_path):
    paths = sorted(shared.glob("images/fields/ucsb/*/*/*.jpg"))[::3]
    rows = [{"path": path, "label": path.parent.name, "mpp": 0.4} for path in paths]
    result = library.learn(write_rows(tmp_path / "m.csv", rows), tmp_path / "m", workers=1)
    assert result.evidence.assessed.mean() >= 0.85
    assert result.evidence.decisions.scores.auc.value > 0.75

    work, model = result.page.parent, load_model(result.path)
    diagnoses = read_diagnoses(work, (), None, None, None)
    examples, _ = read_examples(diagnoses, diagnoses.embedded)
    examples, _ = with_shipped_scores(examples, diagnoses, work / "shipped")
    assert model.head.uses_prior
    for one in examples[::7]:
        mapped = analyse_slide(one.slide.path, model=model, mpp=0.4)
        expected = model.head.read(one.bag()).probabilities()
        assert list(mapped.class_probabilities.values()) == pytest.approx(expected, abs=0.01)
        tumour = mapped.class_probabilities["malignant"]
        odds = tumour / (1 - tumour) * (1 / mapped.threshold - 1)
        assert mapped.score == pytest.approx(odds / (1 + odds), abs=1e-4)
