import json
from types import SimpleNamespace

import numpy as np
import pytest

from lobule.papers.image_protocols import Draw, first_folders, patient_counts
from lobule.papers.recurrent import PASSES, recall_row
from tests.training.drawing import public_set, tiny_densenet

pytest.importorskip("torch")


@pytest.mark.parametrize(
    ("paper", "published"), [("densenet", [97.59]), ("recurrent", [87.18, 90.38, 89.74, 98.72])]
)
def test_both_protocols_run_and_draw_their_figures(lobule, tmp_path, paper, published):
    data, weights = public_set(tmp_path / "set", 4, 15), tiny_densenet(tmp_path / "weights")
    options = ("--repeats", 1, "--epochs", 8, "--weights", weights, "--out", tmp_path / "out")
    rows = json.loads(lobule("reproduce", paper, "--data", data, *options, "--json").out)["rows"]
    assert [row["published"] for row in rows if row["published"]] == published * 2 + published[3:]
    assert rows[len(published) - 1]["measured"] > 80
    assert next(r for r in rows if r["name"] == "AUC, by patient (test)")["measured"] > 0.9
    assert [row["n"] for row in rows if "first 2 patients" in row["name"]] == [12]
    assert len(list((tmp_path / "out").glob("*.png"))) == 9


def test_a_draw_from_the_first_folders_is_balanced_and_reads_no_further_than_it_must():
    patients = np.repeat(np.arange(12), 40)
    labels = (np.arange(480) % 40 < np.where(patients == 11, 0, 12)).astype(int)
    names = tuple(f"{110 - patient:03}" for patient in range(12))
    patches = SimpleNamespace(
        patients=patients, labels=labels, classes=("0", "1"), patient_names=names
    )
    assert patient_counts(patches, 100) == (6, [2, 4, 6, 12])
    for count, each in ((2, 12), (6, 50)):
        drawn = first_folders(patches, count, 100, seed=1)
        assert np.bincount(labels[np.unique(drawn)]).tolist() == [each, each]
        assert set(patients[drawn]) == set(range(12 - count, 12))


def test_an_artmap_fitted_to_what_it_scores_looks_perfect_on_networks_that_only_guess():
    random = np.random.default_rng(0)
    guesses = {name: random.random(195) for name in ("RNN", "LSTM", "GRU", "Stack")}
    draw = Draw([], random.random(195) < 0.5, guesses, 1)
    assert draw.accuracy_pct("Stack") < 60
    assert 60 < recall_row([draw], 1).measured < recall_row([draw], PASSES).measured == 100


def test_an_image_paper_says_what_data_it_needs(lobule):
    done = lobule("reproduce", "densenet")
    assert done.code == 2
    assert "--data" in done.err
