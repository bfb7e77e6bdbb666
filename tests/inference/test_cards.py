import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lobule import InputError
from lobule.inference.card_file import read_card
from lobule.inference.encoder_card import read_encoder_card
from lobule.inference.model import load_model

CARD = {"mpp": 0.5, "tile_px": 32, "classes": ["other", "tumour"]}
RESIZE, TO_TENSOR = {"name": "Resize", "arguments": {"size": 224}}, {"name": "ToTensor"}
NORMALIZE = {"name": "Normalize", "arguments": {"mean": [0.7, 0.6, 0.7], "std": [0.2]}}
CONFIG = {
    "spec_version": "1.0",
    "architecture": "resnet34",
    "num_classes": 2,
    "class_names": ["Other", "Tumor"],
    "patch_size_pixels": 350,
    "spacing_um_px": 0.25,
    "transform": [RESIZE, TO_TENSOR, NORMALIZE],
}


def read(folder, entries, encoding="utf-8"):
    (folder / "card.json").write_text(json.dumps(entries), encoding)
    return read_card(folder / "card.json", "mine")


def resizing(**arguments):
    return CONFIG | {"transform": [{"name": "Resize", "arguments": arguments}, TO_TENSOR]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_wsinfer_config_is_a_card(tmp_path, encoding):
    card = read(tmp_path, CONFIG | {"threshold": 0.3, "_comment": "mine"}, encoding)
    assert (card.mpp, card.tile_px, card.network_px, card.threshold) == (0.25, 350, 224, 0.3)
    assert (card.mean, card.std) == ((0.7, 0.6, 0.7), (0.2, 0.2, 0.2))
    assert (card.tumour_classes, card.output, card.name) == (("Tumor",), "logits", "mine")


@pytest.mark.parametrize(
    ("classes", "tumour"),
    [
        (["notumor", "tumor"], "tumor"),
        (["TUMOUR", "Non-tumour"], "TUMOUR"),
        (["in situ", "invasive"], "invasive"),
        (["normal", "benign", "Invasive carcinoma"], "Invasive carcinoma"),
        (["Tumor"], "Tumor"),
    ],
)
def test_a_plainly_named_tumour_class_is_found(tmp_path, classes, tumour):
    assert read(tmp_path, CARD | {"classes": classes}).tumour_classes == (tumour,)


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        (CARD | {"classes": ["0", "1"]}, "tumour_classes"),
        (CARD | {"classes": ["Other", "Lymphocytes"]}, "tumour_classes"),
        (CARD | {"classes": ["no tumour", "other"]}, "tumour_classes"),
        (CARD | {"classes": ["normal", "lobular", "tumour"]}, "tumour_classes"),
        (CARD | {"classes": ["cancer", "tumour"]}, "tumour_classes"),
        (CARD | {"tumour_classes": ["tumour", "tumour"]}, "repeat"),
        (CARD | {"tumour_classes": ["Tumor"]}, "among its classes"),
        (CARD | {"classes": ["ductal", "lobular"]}, "for no tumour decision"),
        (CARD | {"tumour_classes": [], "close_look": "shipped"}, "close_look needs"),
        (CONFIG | {"treshold": 0.3}, "no entry 'treshold'"),
        (CONFIG | {"mpp": 2}, "'mpp' contradicts"),
        (CONFIG | {"transform": [{"name": "ToTensor", "args": {}}]}, "unknown field `args`"),
        (CARD | {"means": [0.5] * 3}, "no entry 'means'"),
        (CARD | {"mean": [124, 116, 104]}, "divide"),
        (CARD | {"std": [0, 0, 0]}, "above zero"),
        (CARD | {"mpp": float("inf")}, "mpp"),
        (CARD | {"tile_px": 10**6}, "2048"),
        (CARD | {"format_version": 4, "new": 1}, "newer Lobule.*upgrade"),
        ({"tile_px": 32, "classes": ["a", "tumour"]}, "mpp"),
        ([], "JSON object"),
        (CONFIG | {"spec_version": "2.0"}, "spec_version"),
        (CONFIG | {"num_classes": 3}, "num_classes"),
        (CONFIG | {"transform": [TO_TENSOR, RESIZE]}, "order"),
        (CONFIG | {"transform": [{"name": "CenterCrop"}, TO_TENSOR]}, "transform"),
        (resizing(size=[224, 200]), "square"),
        (resizing(size=224, interpolation=3), "interpolation"),
    ],
)
def test_a_card_that_could_mislead_is_refused(tmp_path, entries, cause):
    with pytest.raises(InputError, match=r"card\.json: .*" + cause):
        read(tmp_path, entries)


@pytest.mark.parametrize("text", [b"", b"{'mpp': 1}", b"\x80\x81\x82", b"[" * 100_000])
def test_a_card_that_is_not_json_is_refused(tmp_path, text):
    (tmp_path / "card.json").write_bytes(text)
    with pytest.raises(InputError, match="not valid JSON"):
        read_card(tmp_path / "card.json", "")


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner),
    max_leaves=5,
)
KEYS = st.sampled_from(
    [*CARD, *CONFIG, "tumour_classes", "task", "format_version", "std", "input_px"]
)


@given(st.sampled_from([CARD, CONFIG]), KEYS, VALUES)
def test_any_entry_gives_a_usable_card_or_a_message(tmp_path_factory, base, key, value):
    with suppress(InputError):
        card = read(tmp_path_factory.mktemp("card"), base | {key: value})
        assert card.mpp > 0 and card.network_px > 0 and card.tumour_classes


def test_a_model_stored_in_version_1_opens():
    model = load_model(Path(__file__).parents[1] / "stored" / "image-model-1")
    assert (model.card.classes, model.card.threshold) == (("other", "tumour"), 0.4)
    # Its logits are the normalised red and blue means: here -1 and 1.
    blue = np.full((1, 8, 8, 3), (0, 0, 255), np.uint8)
    assert model.tumour_probability(model.predict(blue)) == pytest.approx(1 / (1 + np.exp(-2)))


STORED = Path(__file__).parents[1] / "stored" / "cards"


def stored(name, task):
    if task == "embed":
        known = {"fixed_px": None, "takes_uint8": False, "normalise": None}
        return read_encoder_card(STORED / "a.onnx", STORED / name, called="a", **known)
    return read_card(STORED / name, "", task)


@pytest.mark.parametrize(("task", "older"), [("classify", 2), ("nuclei", 2), ("embed", 1)])
def test_a_card_of_each_task_says_what_it_did_before_cards_named_their_task(task, older):
    old, new = (stored(f"{task}-{version}.json", task) for version in (older, 3))
    assert old == new and (old.task, old.format_version) == (task, 3)
    written = json.loads((STORED / f"{task}-{older}.json").read_text("utf-8"))
    assert (old.name, old.mpp, old.tile_px) == (written["name"], written["mpp"], written["tile_px"])
    assert old.embedding == ("pooler_output" if task == "embed" else None)
    for other in {"classify", "nuclei", "embed"} - {task}:
        with pytest.raises(InputError, match="and not of"):
            stored(f"{task}-{older}.json", other)
