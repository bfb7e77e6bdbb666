import pickle
import shutil

import numpy as np
import onnx
import pytest

from lobule import InputError
from lobule.inference.model import load_model


@pytest.mark.parametrize(
    ("network", "card", "given"),
    [
        ("model.onnx", "card.json", "."),
        ("resnet.onnx", "config.json", "."),
        ("resnet.onnx", "config.json", "config.json"),
        ("RESNET.ONNX", "resnet.json", "RESNET.ONNX"),
        ("modèle 1.onnx", "modèle 1.json", "modèle 1.json"),
    ],
)
def test_a_model_is_named_by_its_folder_network_or_card(
    export, small_resnet, tiles, network, card, given
):
    folder = export(small_resnet())
    (folder / "model.onnx").rename(folder / network)
    (folder / "card.json").rename(folder / card)
    (folder / f"._{network}").touch()
    assert load_model(folder / given).predict(tiles(1)).shape == (1, 2)


def test_what_is_missing_or_ambiguous_is_named(tmp_path):
    for file, cause in [("notes.txt", "no .onnx"), ("a.onnx", "no card"), ("b.onnx", "several")]:
        (tmp_path / file).touch()
        with pytest.raises(InputError, match=cause):
            load_model(tmp_path)
    with pytest.raises(InputError, match="No such file"):
        load_model(tmp_path / "absent")


def test_a_pickle_is_never_opened(export, small_resnet):
    folder = export(small_resnet())

    class Marker:
        def __reduce__(self):
            return (folder / "opened").touch, ()

    for name in ("model.pt", "model.onnx"):
        (folder / name).write_bytes(pickle.dumps(Marker()))
        with pytest.raises(InputError, match="ONNX"):
            load_model(folder / name).warm_up()
    assert not (folder / "opened").exists()


@pytest.mark.parametrize("kept", [0, 1000])
def test_a_truncated_network_gets_one_line(export, small_resnet, capfd, kept):
    network = export(small_resnet()) / "model.onnx"
    network.write_bytes(network.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"^[^\n]*model\.onnx: [^\n]*$"):
        load_model(network).warm_up()
    assert capfd.readouterr().err == ""


@pytest.fixture
def split_model(export, small_resnet):
    folder = export(small_resnet())
    inner = folder / "inner"
    inner.mkdir()
    shutil.copy(folder / "card.json", inner)
    network = onnx.load(folder / "model.onnx")
    onnx.save(network, inner / "model.onnx", save_as_external_data=True, location="weights")
    return inner


def test_weights_beside_the_network_are_read_and_checksummed(split_model, tiles):
    model, whole = load_model(split_model), load_model(split_model.parent)
    np.testing.assert_array_equal(model.predict(tiles(3)), whole.predict(tiles(3)))
    before, weights = model.sha256, split_model / "weights"
    weights.write_bytes(weights.read_bytes()[::-1])
    assert load_model(split_model).sha256 != before
    weights.unlink()
    with pytest.raises(InputError, match="not beside it"):
        load_model(split_model).warm_up()


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
def test_weights_outside_the_folder_are_refused(split_model, way):
    outside = (split_model / "weights").rename(split_model.parent / "weights")
    (split_model / "link").symlink_to(outside)
    network = onnx.load(split_model / "model.onnx", load_external_data=False)
    for tensor in network.graph.initializer:
        for entry in tensor.external_data:
            if entry.key == "location":
                entry.value = {"relative": "../weights", "absolute": str(outside)}.get(way, way)
    (split_model / "model.onnx").write_bytes(network.SerializeToString())
    with pytest.raises(InputError, match="outside its folder"):
        load_model(split_model).warm_up()
