"""Training the two kinds of look, with teachers and with folds."""

import json

import numpy as np
import pytest

from lobule.core.errors import InputError
from lobule.inference.model import load_model
from lobule.training.train import train
from tests.training.drawing import public_set, save, tissue

torch = pytest.importorskip("torch")


def test_a_dense_network_learns_from_a_teacher_and_scores_any_size(lobule, tmp_path):
    data = public_set(tmp_path / "set", patients=6, each=16, side=50)
    options = ("--method", "dense", "--teacher", "shipped", "--epochs", 6, "--finds", "DCIS")
    card = json.loads(lobule("train", data, "--out", tmp_path / "m", *options, "--json").out)
    assert card["scores"]["test"]["auc"]["value"] > 0.95
    assert (card["cell_px"], card["finds"]) == (8, "DCIS")
    assert card["data"]["teachers"][0]["sha256"] == load_model().sha256
    random, model = np.random.default_rng(1), load_model(tmp_path / "m")
    halves = np.hstack([tissue(label, 75, 104, random) for label in "01"])
    odds = np.diff(model.cell_logits(halves, 8))[..., 0]
    assert odds.shape == (10, 26) and odds[:, :9].mean() < 0 < odds[:, 17:].mean()


def test_the_exported_dense_network_is_pytorchs_on_a_picture_of_another_size():
    from lobule.inference.session import open_session
    from lobule.training.fitting.calibration import Calibrated
    from lobule.training.fitting.export import to_onnx
    from lobule.training.networks.dense import DenseResNet

    torch.manual_seed(0)
    model, picture = Calibrated(DenseResNet(3), 3).eval(), torch.rand(2, 3, 72, 136)
    (logits,) = open_session(to_onnx(model, 50, 8)).run(None, {"tiles": picture.numpy()})
    np.testing.assert_allclose(logits, model(picture).detach().numpy(), atol=2e-3)


def two_sources(folder, swapped):
    """With `swapped`, one source calls tumour what the other does not."""
    random, rows = np.random.default_rng(0), ["path,label,patient,mpp,source"]
    for number in range(64):
        source, look = "ab"[number % 2], number // 2 % 2
        save(folder / f"{number}.png", tissue(str(look), 32, 32, random))
        rows.append(f"{number}.png,{look ^ (swapped and source == 'b')},p{number % 8},2,{source}")
    (folder / "list.csv").write_text("\n".join(rows))
    return folder / "list.csv"


@pytest.mark.parametrize("swapped", [False, True])
def test_each_source_is_scored_by_a_network_that_never_met_it(tmp_path, swapped):
    options = {"method": "close", "folds": "source", "epochs": 4, "weights": "none"}
    trained = train(two_sources(tmp_path, swapped), tmp_path / "m", **options)
    scores = trained.scores["cross-validated by source"]
    assert scores.n == 64 and scores.auc.value == pytest.approx(1 - swapped, abs=0.15)
    assert trained.card.data["train"]["patients"] == 8


def test_folds_refuse_what_would_leak_or_cannot_be_split(tmp_path):
    data = public_set(tmp_path / "set", patients=3, each=2, side=50)
    for options, cause in (
        ({"folds": 2, "teachers": ["shipped"]}, "patients who are left out"),
        ({"folds": "source"}, "two sources"),
        ({"folds": 1}, "from 2 to"),
    ):
        with pytest.raises(InputError, match=cause):
            train(data, tmp_path / "m", weights="none", **options)


def test_balanced_draws_weigh_classes_and_sources_alike():
    from types import SimpleNamespace

    from lobule.training.fitting.sampler import balanced, in_fours

    patients = np.repeat([0, 1, 2, 3], [100, 4, 9, 30])
    patches = SimpleNamespace(
        patients=patients, labels=(patients == 3) * 1, sources=(patients == 2) * 1
    )
    everything = np.arange(len(patients))
    shares = np.bincount(patients, balanced(patches, everything))
    np.testing.assert_allclose(shares, [10 / 24, 2 / 24, 1 / 2, 1])
    fours = in_fours(patches, everything)()
    assert set(fours.ravel()) == set(everything) and not np.ptp(patients[fours], axis=1).any()
