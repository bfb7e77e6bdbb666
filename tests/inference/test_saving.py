from dataclasses import replace
from pathlib import Path

import pytest

from lobule.core.errors import InputError
from lobule.inference.card import ModelCard
from lobule.inference.model import load_model
from lobule.inference.saving import check_destination, save_model

CARD = ModelCard(
    name="old", mpp=8, tile_px=50, classes=("0", "1"), tumour_classes=("1",),
    data={"fingerprints": ""},
)  # fmt: skip


@pytest.mark.parametrize(
    ("theirs", "out"),
    [
        ("m/model.onnx", "m"),
        ("m/card.json", "m"),
        ("m/model.json", "m"),
        ("study.json", "study.onnx"),
        ("net.onnx", "net.onnx"),
        ("net.onnx/a", "net.onnx"),
        ("notes.txt", "notes.txt"),
    ],
)
def test_the_users_files_are_not_written_over(tmp_path, theirs, out):
    (tmp_path / theirs).parent.mkdir(exist_ok=True)
    (tmp_path / theirs).write_text("{}")
    with pytest.raises(InputError):
        check_destination(tmp_path / out)


@pytest.mark.parametrize("fails_on", ["card.json", "model.onnx"])
def test_a_failed_save_never_pairs_a_network_with_another_card(tmp_path, monkeypatch, fails_on):
    save_model(tmp_path, b"old", CARD)
    rename = Path.replace

    def failing(path, target):
        if target.name == fails_on:
            raise KeyboardInterrupt
        return rename(path, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(KeyboardInterrupt):
        save_model(tmp_path, b"new", replace(CARD, name="new"))
    with pytest.raises(InputError, match=r"no \.onnx"):
        load_model(tmp_path)
    check_destination(tmp_path)
