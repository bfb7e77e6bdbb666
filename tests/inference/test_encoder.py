import json
from collections import Counter

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from lobule import InputError, cut_tiles
from lobule.inference import encoder_precision
from lobule.inference.encoder import load_encoder
from lobule.inference.encoder_precision import cosines, try_int8
from lobule.inference.quantisation import encoders as quantise_encoder
from lobule.inference.quantisation.convolutions import integer_tensors
from lobule.inference.quantisation.equalise import equalise
from lobule.inference.quantisation.graphs import measure, simplified
from lobule.inference.quantisation.transformers import keep_first_token
from lobule.inference.quantisation.weight_range import EIGHT_BITS_A_PAIR, exact_weight_range
from tests.inference.conftest import Residual
from tests.slide_kit import scene, write_svs


class Transformer(nn.Module):
    def __init__(self, gives="class token"):
        super().__init__()
        torch.manual_seed(0)
        self.gives, self.patches = gives, nn.Conv2d(3, 32, 8, 8)
        self.first, self.gain = nn.Parameter(torch.randn(1, 1, 32)), nn.Parameter(torch.rand(32))
        self.blocks = nn.ModuleList(
            nn.ModuleList(
                [
                    *(nn.LayerNorm(32), nn.Linear(32, 96), nn.Linear(32, 32)),
                    nn.Sequential(
                        nn.LayerNorm(32), nn.Linear(32, 64), nn.GELU(), nn.Linear(64, 32)
                    ),
                ]
            )
            for _ in range(2)
        )

    def forward(self, x):
        x = self.patches(x).flatten(2).transpose(1, 2)
        x = torch.cat([self.first.expand(x.shape[0], -1, -1), x], 1)
        for norm, joint, after, mlp in self.blocks:
            query, key, value = joint(norm(x)).chunk(3, -1)
            x = x + after((query @ key.transpose(1, 2)).softmax(-1) @ value)
            x = x + self.gain * mlp(x)
        return {"class token": x[:, 0], "tokens": x, "patches": x[:, 1:]}[self.gives]


def uneven_resnet():
    """Some channels are a hundred times as loud as others, as in networks that were trained."""
    torch.manual_seed(0)
    network = nn.Sequential(
        *(nn.Conv2d(3, 16, 3, 2, 1), nn.ReLU(), nn.MaxPool2d(2)),
        *(Residual(16) for _ in range(4)),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten()),
    ).eval()
    loudness = torch.logspace(0, 2, 8).repeat(2)
    with torch.no_grad():
        for block in network[3:7]:
            block.body[1].weight *= loudness
            block.body[3].weight *= 4 / loudness[:8, None, None]
    return network


@pytest.fixture
def exported(export):
    def write(network, **options):
        folder = export(network.eval(), **options)
        (folder / "card.json").unlink()
        return folder

    return write


@pytest.fixture
def opened(exported):
    return lambda network, **how: load_encoder(exported(network, **how), "none").open(32, 1)


@pytest.mark.parametrize("gives", ["class token", "tokens", "patches"])
def test_tokens_become_one_row(opened, tiles, torch_logits, gives):
    every = torch_logits(Transformer("tokens"), tiles(5))
    expected = every[:, 1:].mean(1) if gives == "patches" else every[:, 0]
    np.testing.assert_allclose(opened(Transformer(gives)).embed(tiles(5)), expected, atol=1e-4)


def test_a_fixed_batch(opened, tiles, torch_logits):
    network = opened(uneven_resnet(), example=torch.zeros(4, 3, 32, 32), fixed=True)
    expected = torch_logits(uneven_resnet(), tiles(7))
    np.testing.assert_allclose(network.embed(tiles(7)), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "entries"),
    [
        ("model.json", {"mean": [0.1, 0.2, 0.3], "std": [0.4, 0.5, 0.6]}),
        ("config.json", {"pretrained_cfg": {"mean": [0.1, 0.2, 0.3], "std": [0.4, 0.5, 0.6]}}),
        ("preprocessor_config.json", {"image_mean": [0.1, 0.2, 0.3], "image_std": [0.4, 0.5, 0.6]}),
    ],
)
def test_the_scaling_is_read_from_beside_it(exported, tiles, torch_logits, name, entries):
    folder = exported(uneven_resnet())
    (folder / name).write_text(json.dumps(entries))
    expected = torch_logits(uneven_resnet(), tiles(2), [0.1, 0.2, 0.3], [0.4, 0.5, 0.6])
    np.testing.assert_allclose(
        load_encoder(folder).open(32, 1).embed(tiles(2)), expected, atol=1e-4
    )


@pytest.mark.parametrize(
    ("card", "words"),
    [
        ('{"maen": [0, 0, 0]}', "no entry 'maen'"),
        ('{"mean": [124, 116, 104], "std": [58, 57, 57]}', "scale of 0 to 1"),
        ('{"mean": [0, 0, 0]}', "go together"),
        ('{"classes": ["other", "tumour"]}', "classifier"),
        ('{"format_version": 4, "new": 1}', "newer Lobule"),
        ('{"output": "pooled"}', "no output 'pooled'"),
        ('{"task": "embed", "embedding": "pooled"}', "no output 'pooled'"),
        ("[", "card.json"),
    ],
)
def test_a_wrong_card_is_refused(exported, card, words):
    folder = exported(nn.Sequential(nn.AdaptiveAvgPool2d(1)))
    (folder / "card.json").write_text(card)
    with pytest.raises(InputError, match=words):
        load_encoder(folder, "none").open(32, 1)


def test_equalising_changes_no_embedding(opened, tiles):
    network = opened(uneven_resnet())
    model = simplified(network)
    names = list(integer_tensors(model.graph))
    before = measure(model, names, network, tiles(8))
    promised = equalise(model.graph, before)
    evened = network.with_graph(model.SerializeToString())
    np.testing.assert_allclose(evened.embed(tiles(9)), network.embed(tiles(9)), atol=1e-4)
    for name, channels in measure(model, names, network, tiles(8)).items():
        np.testing.assert_allclose(channels.high, promised[name].high, rtol=1e-3, atol=1e-4)
    assert sum(not np.allclose(before[name].high, promised[name].high) for name in names) > 10


def test_the_last_layers_compute_only_the_class_token(opened, tiles):
    network = opened(Transformer())
    keep_first_token((model := simplified(network)).graph)
    narrowed = network.with_graph(model.SerializeToString())
    np.testing.assert_allclose(narrowed.embed(tiles(3)), network.embed(tiles(3)), atol=1e-5)
    last = [node.input[0] for node in model.graph.node if node.op_type == "MatMul"][-1]
    assert measure(model, [last], network, tiles(1), channel_axis=-1)[last].places == 1


@pytest.mark.parametrize("weights", [EIGHT_BITS_A_PAIR, exact_weight_range()])
@pytest.mark.parametrize(
    ("make", "operator", "count"),
    [(Transformer, "MatMulIntegerToFloat", 8), (uneven_resnet, "DequantizeLinear", 20)],
)
def test_int8_is_faithful_on_other_tiles(
    opened, tiles, monkeypatch, make, operator, count, weights
):
    monkeypatch.setattr(quantise_encoder, "exact_weight_range", lambda: weights)
    network, others = opened(make()), tiles(100, seed=1)
    graph, _ = next(quantise_encoder.int8_copies(network, tiles(8)))
    nodes = onnx.load_model_from_string(graph).graph.node
    assert Counter(node.op_type for node in nodes)[operator] >= count
    reduced, exact = network.with_graph(graph).embed(others), network.embed(others)
    assert cosines(reduced, exact).min() > 0.999
    # What sets the tiles apart survives too, and not only what they share.
    assert np.median(cosines(reduced - exact.mean(0), exact - exact.mean(0))) > 0.95


def test_the_last_layers_have_room_for_a_tile_unlike_any_seen(opened, tiles):
    """Its one rare feature passes the first layers unnoticed, and the last amplifies it."""
    layers = [nn.Conv2d(size, 4, 1) for size in (3, 4, 4, 4, 4, 4)]
    with torch.no_grad():
        for layer in layers:
            nn.init.dirac_(layer.weight), nn.init.zeros_(layer.bias)
        layers[-1].weight[3, :2, 0, 0] = 10
        layers[-1].bias[3] = -8
    stack = [part for layer in layers for part in (layer, nn.ReLU())]
    network = opened(nn.Sequential(*stack, nn.AdaptiveAvgPool2d(1), nn.Flatten()))
    seen = tiles(8)
    seen[..., 1] = np.maximum(255 - seen[..., 0], 50) - 1
    graph, _ = next(quantise_encoder.int8_copies(network, seen))
    rare = np.full((1, 32, 32, 3), (190, 190, 100), np.uint8)
    np.testing.assert_allclose(network.with_graph(graph).embed(rare), network.embed(rare), atol=0.3)


def test_the_check_keeps_int8_from_tiles_that_it_fails_on(opened, tiles):
    network, sample = opened(Transformer()), tiles(32)
    sample[:3] = sample[:3] // 16 + 200
    exact = network.embed(sample)
    exact[:3] *= -1
    int8, record = try_int8(network, sample, exact)
    assert [int8.suits(tile) for tile in sample] == [False] * 3 + [True] * 29
    assert record.precision == "int8" and record.least_cosine > 0.995
    exact[3:] *= -1
    int8, record = try_int8(network, sample, exact)
    assert int8 is None and record.precision == "float32" and "failed" in record.note


def test_a_tile_that_is_partly_blank_never_goes_through_int8(opened, tiles):
    network, sample = opened(Transformer()), tiles(32)
    sample[:2, :8] = sample[2:4, :, -10:] = 243
    int8, record = try_int8(network, sample, network.embed(sample))
    assert [int8.suits(tile) for tile in sample] == [False] * 4 + [True] * 28
    assert record.checked_tiles == 28
    sample[:20, :8] = 243
    int8, record = try_int8(network, sample, network.embed(sample))
    assert int8 is None and "partly blank" in record.note


def test_a_slide_in_int8(exported, tmp_path, monkeypatch):
    slide, folder = write_svs(tmp_path / "a.svs", [scene()], 8), exported(Transformer())
    options = {"model": folder, "normalise": "half", "tile_mpp": 8, "overlap": 0.5}
    assert cut_tiles(slide, **options).record()["precision"] == "float32"
    monkeypatch.setattr(encoder_precision, "_MIN_WORK", 0)
    one, two = (cut_tiles(slide, **options, threads=threads) for threads in (1, 2))
    full = cut_tiles(slide, **options, precision="full")
    assert [tiles.record()["precision"] for tiles in (one, full)] == ["int8", "float32"]
    np.testing.assert_array_equal(one.features, two.features)
    assert cosines(one.features, full.features).min() > 0.99
    is_exact = (one.features == full.features).all(axis=1)
    assert is_exact.sum() == one.provenance.runtime["full_precision_tiles"] < len(one) / 3
