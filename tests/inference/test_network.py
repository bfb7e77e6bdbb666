import re
from pathlib import Path

import numpy as np
import openslide
import pytest
import torch
from PIL import Image
from torch import nn

from lobule import InputError
from lobule.inference.model import augmented_view, load_model
from lobule.slides.phantom import write_phantom

MANUAL = Path(__file__).parents[2] / "docs" / "own-models.md"
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Applying(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("scripted", [False, True])
def test_the_manuals_export_maps_a_slide_as_pytorch_would(
    small_resnet, torch_logits, lobule, tmp_path, monkeypatch, scripted
):
    monkeypatch.chdir(tmp_path)
    network = exported = small_resnet(spread=0.3)
    if scripted:
        torch.jit.script(network).save("torchscript_model.pt")
        exported = torch.jit.load("torchscript_model.pt")
    exec(
        re.search(r"```python\n(.*?)```", MANUAL.read_text("utf-8"), re.S)[1], {"network": exported}
    )
    write_phantom("slide.svs", 12 * 224, 9 * 224)
    assert lobule("map", "slide.svs", "--model", "my-model", "--out", "results").code == 0

    table = np.loadtxt("results/slide/tiles.csv", delimiter=",", skiprows=1)
    with openslide.OpenSlide("slide.svs") as slide:
        corners = table[:, :2].astype(int).tolist()
        pixels = np.stack([slide.read_region(at, 0, (224, 224)).convert("RGB") for at in corners])
    expected = torch_logits(network, pixels, MEAN, STD).softmax(1)[:, 1]
    assert len(table) > 30 and expected.std() > 0.01
    np.testing.assert_allclose(table[:, 4], expected, atol=1e-3)


def test_tiles_are_resized_as_wsinfer_resizes_them(export, small_resnet, torch_logits):
    network = small_resnet()
    folder = export(network, tile_px=50, input_px=32, mean=MEAN, std=STD)
    noise = np.random.default_rng(0).integers(256, size=(5, 50, 50, 3), dtype=np.uint8)
    seen = np.stack([Image.fromarray(t).resize((32, 32), Image.Resampling.BILINEAR) for t in noise])
    expected = torch_logits(network, seen, MEAN, STD).softmax(1)
    np.testing.assert_allclose(load_model(folder).predict(noise), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("before", "after", "options"),
    [
        (None, None, {"fixed": True}),
        (None, None, {"fixed": True, "example": torch.zeros(4, 3, 32, 32)}),
        (lambda x: x.permute(0, 3, 1, 2), None, {"example": torch.zeros(1, 32, 32, 3)}),
        (lambda x: x.float() / 255, None, {"example": torch.zeros(1, 3, 32, 32).byte()}),
        (lambda x: x.float(), None, {"example": torch.zeros(1, 3, 32, 32).half()}),
        (lambda x: x / 255, None, {"std": [1 / 255] * 3}),
        (None, lambda y: y[:, :, None, None], {}),
        (None, lambda y: (y.argmax(1), y.repeat(1, 4), y), {}),
        (None, lambda y: y[:, 1] - y[:, 0], {}),
        (None, lambda y: y[:, 1:] - y[:, :1], {"classes": ["tumour"]}),
        (None, lambda y: y.softmax(1), {"output": "probabilities"}),
        (None, lambda y: (y[:, 1] - y[:, 0]).sigmoid(), {"output": "probabilities"}),
        (None, lambda y: y.log_softmax(1), {}),
    ],
)
def test_every_shape_of_network_gives_the_same_probabilities(
    export, small_resnet, torch_logits, tiles, before, after, options
):
    network = small_resnet()
    ends = [Applying(end) if end else nn.Identity() for end in (before, after)]
    model = load_model(export(nn.Sequential(ends[0], network, ends[1]).eval(), **options))
    expected = torch_logits(network, tiles(7)).softmax(1)
    np.testing.assert_allclose(model.predict(tiles(7)), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("after", "entries", "cause"),
    [
        (lambda y: y, {"tile_px": 64}, "takes any x 3 x 32 x 32, .* 64 x 64"),
        (lambda y: y.repeat(1, 2), {}, "4 scores a tile, .* 2 classes"),
        (lambda y: y.softmax(1), {}, "it gives probabilities"),
        (lambda y: y[:, :1].sigmoid().squeeze(1), {}, "it gives probabilities"),
        (lambda y: y, {"output": "probabilities"}, "no probabilities"),
        (lambda y: (-y.abs() - 1).sqrt(), {}, "NaN"),
    ],
)
def test_a_card_that_does_not_fit_is_refused(export, small_resnet, tiles, after, entries, cause):
    model = load_model(export(nn.Sequential(small_resnet(), Applying(after)).eval(), **entries))
    with pytest.raises(InputError, match=cause):
        model.predict(tiles(8, model.card.tile_px))


def test_small_single_logits_are_not_mistaken_for_probabilities(export, small_resnet, tiles):
    network = nn.Sequential(small_resnet(1), Applying(lambda y: y * 0 + 0.3)).eval()
    probabilities = load_model(export(network)).predict(tiles(1))
    assert probabilities[0, 1] == pytest.approx(1 / (1 + np.exp(-0.3)))


def test_tumour_classes_add_up_over_averaged_views(export, small_resnet, torch_logits, tiles):
    network, batch = small_resnet(3), tiles(4)
    model = load_model(export(network, classes=["a", "b", "c"], tumour_classes=["c", "a"]))
    views = [np.rot90(side, k, (1, 2)) for side in (batch, batch[:, ::-1]) for k in range(4)]
    assert {v.tobytes() for v in views} == {augmented_view(batch, v).tobytes() for v in range(8)}
    expected = 1 - np.mean([torch_logits(network, v).softmax(1)[:, 1] for v in views], axis=0)
    tumour = model.tumour_probability(model.predict(batch, views=8))
    np.testing.assert_allclose(tumour, expected, atol=1e-5)
    assert model.predict(batch[:0]).shape == (0, 3)


def test_the_command_refuses_a_misfit_in_one_line(export, small_resnet, lobule, tmp_path):
    folder = export(small_resnet(3))
    slide = write_phantom(tmp_path / "slide.svs", 2000, 1500)
    outcome = lobule("map", slide, "--model", folder, "--out", tmp_path / "out")
    assert outcome.code == 2 and outcome.err.count("\n") == 1 and "3 scores" in outcome.err
