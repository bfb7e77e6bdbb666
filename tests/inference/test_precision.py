import json
from collections import Counter

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from lobule.inference.model import load_model
from lobule.inference.quantisation import convolutions as quantise
from lobule.inference.session import onnxruntime
from lobule.slides.phantom import write_phantom

SLIDE_TILES = 20_000


def tune(model, sample, threshold=None):
    return model.tuned(SLIDE_TILES, lambda indices: sample[: len(indices)], threshold)


def tumour(model, tiles):
    return model.tumour_probability(model.predict(tiles))


@pytest.mark.parametrize(("opset", "threshold"), [(18, None), (11, 0.8)])
def test_int8_decides_as_full_precision_on_tiles_it_never_saw(
    export, small_resnet, tiles, opset, threshold
):
    model = load_model(export(small_resnet(), opset=opset))
    tuned, unseen = tune(model, tiles(224), threshold), tiles(2000, seed=1)
    record, threshold = tuned.runtime, threshold or 0.5
    assert (record.precision, record.checked_tiles) == ("int8", 200)
    assert model.runtime.precision == "float32" and tuned.sha256 == model.sha256
    reduced, full = tumour(tuned, unseen), tumour(model, unseen)
    assert np.mean((reduced >= threshold) == (full >= threshold)) >= 0.995
    assert 1e-4 < np.abs(reduced - full).mean() < 0.01
    low, high = record.rescored_within
    near = (reduced > low) & (reduced < high)
    assert low < threshold < high and near.any()
    np.testing.assert_allclose(reduced[near], full[near], atol=1e-5)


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
    tune(model, tiles(224))
    counts = Counter(node.op_type for node in onnx.load(optimised).graph.node)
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
    assert tune(load_model(export(network.eval())), tiles(224)).runtime.precision == "int8"


def test_seven_bit_weights_pass_too(export, small_resnet, tiles, monkeypatch):
    monkeypatch.setattr(quantise, "exact_weight_range", lambda: quantise.SEVEN_BITS)
    assert tune(load_model(export(small_resnet())), tiles(224)).runtime.precision == "int8"


def test_threads_do_not_change_a_result(export, small_resnet, tiles):
    folder, batch = export(small_resnet()), tiles(333, seed=2)
    one, three = load_model(folder, threads=1), load_model(folder, threads=3)
    np.testing.assert_array_equal(one.predict(batch), three.predict(batch))
    one, three = tune(one, tiles(224)), tune(three, tiles(224))
    assert one.runtime == three.runtime
    np.testing.assert_array_equal(one.predict(batch), three.predict(batch))


def test_a_failed_check_is_recorded_and_leaves_full_precision(export, small_resnet, tiles):
    """A few tiles hold their evidence in a pattern stronger than any that calibration saw."""
    torch.manual_seed(0)
    stripes = nn.Conv2d(3, 4, (1, 2), bias=False)
    passing = [nn.Conv2d(4, 4, 1, bias=False) for _ in range(4)]
    head = nn.Linear(4, 1)
    with torch.no_grad():
        stripes.weight[:] = torch.tensor([1.0, -1.0])
        for layer in passing:
            layer.weight[:] = torch.eye(4)[..., None, None]
        head.weight[:], head.bias[:] = 4, -8
    layers = stripes, nn.ReLU(), *passing, nn.AdaptiveAvgPool2d(1), nn.Flatten(), head
    model = load_model(export(nn.Sequential(*layers).eval()))
    sample = tiles(224)
    sample = sample[np.argsort(sample[:, ::4, ::4].mean(axis=(1, 2, 3)))]
    sample[[-3, -4], :, 1::2] = 0

    tuned = tune(model, sample)
    record = tuned.runtime
    assert (record.precision, record.agreement) == ("float32", 0.99) and "failed" in record.note
    np.testing.assert_array_equal(tuned.predict(sample), model.predict(sample))
    assert (tumour(tuned, sample) > 0.5).sum() == 2


def test_int8_is_not_tried_where_it_cannot_pay(export, small_resnet, tiles):
    model = load_model(export(small_resnet()))
    assert model.tuned(700, lambda indices: pytest.fail("tiles were read")) is model
    assert "too few" in tune(model, tiles(100)).runtime.note
    undecided = load_model(export(small_resnet(spread=0.01)))
    assert "near the threshold" in tune(undecided, tiles(224)).runtime.note
    linear = load_model(export(nn.Sequential(nn.Flatten(), nn.Linear(3 * 32 * 32, 2))))
    assert "convolutional" in tune(linear, tiles(224)).runtime.note


@pytest.mark.parametrize(("option", "precision"), [("auto", "int8"), ("full", "float32")])
def test_a_result_records_its_precision(export, small_resnet, lobule, tmp_path, option, precision):
    folder = export(small_resnet(), torch.zeros(1, 3, 128, 128), tile_px=128, mpp=2)
    slide = write_phantom(tmp_path / "slide.svs", 3200, 2400, mpp=2)
    options = "--model", folder, "--precision", option, "--threshold", 0.2, "--out", tmp_path
    assert lobule("map", slide, "--overlap", 0.5, *options).code == 0
    record = json.loads((tmp_path / "slide" / "result.json").read_text())["provenance"]["runtime"]
    assert record["precision"] == precision
    if precision == "int8":
        low, high = record["rescored_within"]
        assert record["agreement"] >= 0.995 and low < 0.2 < high
