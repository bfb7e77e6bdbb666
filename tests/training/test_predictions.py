import csv
import json

import numpy as np
import pytest

from lobule import analyse_slide, evaluate_patches
from tests.slide_kit import GLASS, darkness_model, enlarged, mass, save, stroma


def mixed(side, tumour_px):
    return np.hstack([mass(side, side)[:, :tumour_px], stroma(side, side)[:, tumour_px:]])


@pytest.mark.parametrize("model", ["shipped", "own"])
def test_a_picture_gets_the_answer_that_map_gives(lobule, tmp_path, model):
    """The mean of a field's tiles would clear the one with a small focus."""
    model = darkness_model(tmp_path / "own") if model == "own" else model
    pictures = {
        "tumor/focus.png": (mixed(300, 80), 8),
        "tumor/high-power.png": (enlarged(mass(40, 40), 4), 2),
        "tumor/patch.png": (mass(50, 50), 8),
        "stroma/patch.png": (stroma(50, 50), 8),
        "stroma/field.png": (stroma(200, 150), 8),
        "tumor/glass.png": (np.full((200, 200, 3), GLASS, np.uint8), 8),
    }
    lines = [f"{name},{name.split('/')[0]},{mpp}" for name, (_, mpp) in pictures.items()]
    (tmp_path / "list.csv").write_text("\n".join(["path,label,mpp", *lines]))
    for name, (rgb, _) in pictures.items():
        save(tmp_path / name, rgb)
    options = "--model", model, "--independent", "--out", tmp_path / "out", "--json"
    done = lobule("evaluate", tmp_path / "list.csv", *options)
    with (tmp_path / "out/predictions.csv").open() as file:
        rows = {row["file"]: row for row in csv.DictReader(file)}
    assert rows.keys() == pictures.keys() and rows["tumor/focus.png"]["predicted"] == "1"
    for name, (_, mpp) in pictures.items():
        mapped = analyse_slide(tmp_path / name, model=model, mpp=mpp)
        codes = {"suspicious": "1", "not_suspicious": "0", "cannot_assess": ""}
        assert rows[name]["predicted"] == codes[mapped.decision], name
        if mapped.score is not None and "patch" not in name:
            assert float(rows[name]["probability"]) == mapped.score
    scores = json.loads(done.out)
    assert "tumor/glass.png" in [one["file"] for one in scores["unassessed"]]
    assert scores["n"] + len(scores["unassessed"]) == 6
    assert "Not assessed, and in no score" in done.err


def test_two_models_are_compared_on_the_same_pictures(tmp_path):
    for number in range(24):
        name, drawn = ("tumor", mass) if number % 2 else ("stroma", stroma)
        save(tmp_path / "set" / name / f"{number}.png", np.roll(drawn(50, 50), number, axis=0))
    good, wrong = darkness_model(tmp_path / "good"), darkness_model(tmp_path / "wrong")
    card = json.loads((wrong / "card.json").read_text()) | {"classes": ["tumour", "other"]}
    (wrong / "card.json").write_text(json.dumps(card))
    made = evaluate_patches(tmp_path / "set", good, against=wrong, independent=True).comparison
    assert made.differences["balanced_accuracy"].value == 1
    assert "against the other darkness, darkness is better" in made.verdict
