import json
from collections import Counter

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from lobule.inference import precision
from lobule.inference.model import load_model
from lobule.inference.session import onnxruntime
from lobule.slides.phantom import write_phantom

pytestmark = pytest.mark.usefixtures("any_size_is_quantised")


def tune(model):
    return model.at_precision("auto")


def tumour(model, tiles):
    return model.tumour_probability(model.predict(tiles))


@pytest.mark.parametrize("opset", [18, 11])
def test_int8_is_faithful_on_tiles_unlike_those_of_its_check(export, small_resnet, tiles, opset):
    model = load_model(export(small_resnet(), opset=opset))
    tuned, unseen = tune(model), tiles(2000, seed=1)
    assert (tuned.runtime.precision, tuned.runtime.checked_tiles) == ("int8", 32)
    assert model.runtime.precision == "float32" and tuned.sha256 == model.sha256
    reduced, full = tumour(tuned, unseen), tumour(model, unseen)
    assert np.mean((reduced >= 0.5) == (full >= 0.5)) >= 0.995
    assert 1e-4 < np.abs(reduced - full).mean() < 0.01


def test_every_convolution_and_residual_sum_runs_in_integers(
    export, small_resnet, tiles, tmp_path, monkeypatch
):
    runtime = onnxruntime()
    options = runtime.SessionOptions
    optimised = str(tmp_path / "optimised")

    def saving():
        saved = options()
        saved.optimized_model_filepath = optimised
        return saved

    model = load_model(export(small_resnet()))
    monkeypatch.setattr(runtime, "SessionOptions", saving)
    tune(model)
    counts = Counter(
        node.op_type for node in onnx.load(optimised, load_external_data=False).graph.node
    )
    assert (counts["QLinearConv"], counts["QLinearAdd"], counts["QuantizeLinear"]) == (5, 2, 1)


def test_parallel_branches_pass_too(export, small_resnet, tiles):
    class Branches(nn.Conv2d):
        def forward(self, x):
            pooled = nn.functional.avg_pool2d(x, 3, 1, 1)
            return torch.cat([x, torch.relu(super().forward(pooled))], 1)

    network = small_resnet()
    joining = nn.Conv2d(32, 16, 1)
    nn.init.dirac_(joining.weight), nn.init.zeros_(joining.bias)
    network.insert(3, nn.Sequential(Branches(16, 16, 1), joining))
    assert tune(load_model(export(network.eval()))).runtime.precision == "int8"


def test_threads_do_not_change_a_result(export, small_resnet, tiles):
    folder, batch = export(small_resnet()), tiles(333, seed=2)
    one, three = load_model(folder, threads=1), load_model(folder, threads=3)
    np.testing.assert_array_equal(one.predict(batch), three.predict(batch))
    one, three = tune(one), tune(three)
    assert one.runtime == three.runtime
    np.testing.assert_array_equal(one.predict(batch), three.predict(batch))


def test_a_failed_check_is_recorded_and_leaves_full_precision(export, small_resnet, tiles):
    model = load_model(export(small_resnet(spread=100)))
    tuned = tune(model)
    assert tuned.runtime.precision == "float32" and "failed" in tuned.runtime.note
    np.testing.assert_array_equal(tuned.predict(tiles(50)), model.predict(tiles(50)))


def test_int8_is_not_tried_where_it_cannot_pay(export, small_resnet, monkeypatch, private_cache):
    monkeypatch.setattr(precision, "_MIN_WEIGHT_BYTES", 10**6)
    assert tune(load_model(export(small_resnet()))).runtime.checked_tiles == 0
    assert not private_cache.exists()


@pytest.mark.parametrize(("option", "precision"), [("auto", "int8"), ("full", "float32")])
def test_a_result_records_its_precision(export, small_resnet, lobule, tmp_path, option, precision):
    folder = export(small_resnet(), torch.zeros(1, 3, 128, 128), tile_px=128, mpp=2)
    slide = write_phantom(tmp_path / "slide.svs", 1600, 1200, mpp=2)
    options = "--model", folder, "--precision", option, "--threshold", 0.2, "--out", tmp_path
    assert lobule("map", slide, "--overlap", 0.5, *options).code == 0
    record = json.loads((tmp_path / "slide" / "result.json").read_text())["provenance"]["runtime"]
    assert record["precision"] == precision
    assert record["checked_tiles"] == (32 if option == "auto" else 0)
