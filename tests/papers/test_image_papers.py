import json

import pytest

from tests.training.drawing import public_set, tiny_densenet

pytest.importorskip("torch")


@pytest.mark.parametrize(
    ("paper", "published"), [("densenet", [97.59]), ("recurrent", [87.18, 90.38, 89.74, 98.72])]
)
def test_both_protocols_run_and_draw_their_figures(lobule, tmp_path, paper, published):
    data, weights = public_set(tmp_path / "set", 6, 10), tiny_densenet(tmp_path / "weights")
    options = ("--repeats", 2, "--epochs", 8, "--weights", weights, "--out", tmp_path / "out")
    rows = json.loads(lobule("reproduce", paper, "--data", data, *options, "--json").out)["rows"]
    assert [row["published"] for row in rows if row["published"]] == published
    assert rows[len(published) - 1]["measured"] > 80
    assert next(r for r in rows if r["name"] == "AUC, by patient (test)")["measured"] > 0.9
    assert len(list((tmp_path / "out").glob("*.png"))) == 8


def test_an_image_paper_says_what_data_it_needs(lobule):
    done = lobule("reproduce", "densenet")
    assert done.code == 2
    assert "--data" in done.err
