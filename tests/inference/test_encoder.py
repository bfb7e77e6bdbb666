import json
import shutil
from collections import Counter

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from lobule import InputError, cut_tiles, tile_slides
from lobule.inference import precision, session
from lobule.inference.encoder import cosines, load_encoder
from lobule.inference.encoder_card import OUTPUTS
from lobule.inference.quantisation import copies
from lobule.inference.quantisation.convolutions import integer_tensors
from lobule.inference.quantisation.copies import int8_copies
from lobule.inference.quantisation.equalise import equalise
from lobule.inference.quantisation.graphs import measure, save_apart, simplified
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


@pytest.mark.parametrize(
    ("make", "operator", "count"),
    [(Transformer, "MatMulIntegerToFloat", 8), (uneven_resnet, "DequantizeLinear", 20)],
)
def test_int8_is_faithful_on_other_tiles(opened, tiles, tmp_path, make, operator, count):
    network, others, copy = opened(make()), tiles(100, seed=1), tmp_path / "copy"
    next(int8_copies(network, tiles(8), copy))
    assert Counter(node.op_type for node in onnx.load(copy).graph.node)[operator] >= count
    reduced, exact = network.with_graph(copy).embed(others), network.embed(others)
    assert cosines(reduced, exact).min() > 0.999
    # What sets the tiles apart survives too, and not only what they share.
    assert np.median(cosines(reduced - exact.mean(0), exact - exact.mean(0))) > 0.95


def test_the_last_layers_have_room_for_a_tile_unlike_any_seen(opened, tiles, tmp_path):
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
    next(int8_copies(network, seen, graph := tmp_path / "copy"))
    rare = np.full((1, 32, 32, 3), (190, 190, 100), np.uint8)
    np.testing.assert_allclose(network.with_graph(graph).embed(rare), network.embed(rare), atol=0.3)


@pytest.fixture
def slide(tmp_path_factory):
    return write_svs(tmp_path_factory.mktemp("slides") / "a.svs", [scene()], 8)


def test_every_tile_of_a_slide_goes_through_int8(exported, slide, any_size_is_quantised):
    options = {"model": exported(Transformer()), "normalise": "half", "tile_mpp": 8}
    one, two = (cut_tiles(slide, **options, min_tissue=0, threads=n) for n in (1, 2))
    full = cut_tiles(slide, **options, min_tissue=0, precision="full")
    assert [tiles.record()["precision"] for tiles in (one, full)] == ["int8", "float32"]
    np.testing.assert_array_equal(one.features, two.features)
    assert cosines(one.features, full.features).min() > 0.99
    assert not (one.features == full.features).all(axis=1).any()


def test_the_arithmetic_is_decided_once(exported, any_size_is_quantised, monkeypatch):
    folder = exported(Transformer())
    first = load_encoder(folder, "half").open(32, 1)
    monkeypatch.setattr(copies, "int8_copies", lambda *_: pytest.fail("it was decided again"))
    again = load_encoder(folder, "half").open(48, 2)
    assert again.runtime == first.runtime and first.runtime.checked_tiles == 32
    assert first.runtime.precision == "int8" and first.runtime.largest_error < 0.005


class Fragile(Transformer):
    """Its embedding is sound. Its layers are little but the rounding errors of that."""

    def forward(self, x):
        embedding = super().forward(x)
        return embedding, torch.sin(300 * embedding)


def test_one_unfaithful_output_keeps_both_at_full_precision(exported, any_size_is_quantised, tiles):
    folder = exported(Fragile(), outputs=["embedding", "layers"])
    embedding, layers = (
        load_encoder(folder, "half", output=output).open(32, 1) for output in OUTPUTS
    )
    assert embedding.runtime == layers.runtime
    assert layers.runtime.precision == "float32" and "failed" in layers.runtime.note
    expected = np.sin(300 * embedding.embed(tiles(2)))
    np.testing.assert_allclose(layers.embed(tiles(2)), expected, atol=1e-3)


def test_layers_fall_back_on_the_embedding(exported, tiles):
    folder = exported(Transformer())
    embedding, layers = (load_encoder(folder, "half", output=one).open(32, 1) for one in OUTPUTS)
    np.testing.assert_array_equal(layers.embed(tiles(2)), embedding.embed(tiles(2)))


def test_a_rerun_never_mixes_two_arithmetics(exported, slide, tmp_path, monkeypatch):
    other = write_svs(slide.with_name("b.svs"), [scene()[::-1]], 8)
    options = {"model": exported(Transformer()), "normalise": "half", "tile_mpp": 8}
    tile_slides(slide, out := tmp_path / "out", **options)
    monkeypatch.setattr(precision, "_MIN_WEIGHT_BYTES", 0)  # as if it ran on another machine
    with pytest.raises(InputError, match="must not be mixed"):
        tile_slides(other, out, **options)
    (outcome,) = tile_slides(slide, out, **options).outcomes
    assert outcome.record["precision"] == "int8"


def test_a_cache_that_cannot_be_written_changes_nothing(
    exported, any_size_is_quantised, tiles, monkeypatch
):
    encoder = load_encoder(exported(Transformer()), "half")
    stored = encoder.open(32, 1).embed(tiles(2))
    monkeypatch.setenv("XDG_CACHE_HOME", str(encoder.path))  # a file
    np.testing.assert_array_equal(encoder.open(32, 1).embed(tiles(2)), stored)


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_gpu_runtime_is_asked_first_and_never_needed(
    exported, any_size_is_quantised, monkeypatch
):
    runtime, asked = session.onnxruntime(), []
    encoder, real = load_encoder(exported(Transformer()), "half"), runtime.InferenceSession

    def opening(*arguments, providers, **options):
        asked.append(providers[0])
        return real(*arguments, providers=providers, **options)

    monkeypatch.setattr(runtime, "InferenceSession", opening)
    monkeypatch.setattr(runtime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    without = encoder.open(32, 1).runtime
    assert asked[0] == ("CUDAExecutionProvider", {"use_tf32": "0"})
    assert (without.device, without.precision) == ("cpu", "int8")
    monkeypatch.setattr(real, "get_providers", lambda _: ["CUDAExecutionProvider"])
    with_one = encoder.open(32, 1).runtime
    assert (with_one.device, with_one.precision) == ("gpu", "float32")


def test_weights_that_lie_apart_are_quantised_too(exported, any_size_is_quantised, tiles):
    """As those of a network of over 2 GB do."""
    for make in (Transformer, uneven_resnet):
        path = exported(make()) / "model.onnx"
        save_apart(onnx.load(path), path)
        encoder = load_encoder(path, "half")
        reduced, exact = (encoder.open(32, 1, how) for how in ("auto", "full"))
        assert reduced.runtime.precision == "int8"
        assert cosines(reduced.embed(tiles(9)), exact.embed(tiles(9))).min() > 0.99


def test_a_moved_encoder_is_the_same_one(exported, slide, tmp_path_factory):
    folder, elsewhere = exported(Transformer()), tmp_path_factory.mktemp("elsewhere")
    moved = shutil.copytree(folder, elsewhere / folder.name)
    options = {"out": elsewhere / "out", "normalise": "half", "tile_mpp": 8}
    runs = [tile_slides(slide, model=model, **options) for model in (folder, moved)]
    assert [run.outcomes[0].skipped for run in runs] == [False, True]
