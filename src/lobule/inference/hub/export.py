"""Writing a published encoder as an ONNX network and a card, checked against PyTorch."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from torch.onnx import symbolic_helper

from lobule.core.errors import InputError, LobuleError, describe
from lobule.inference.encoder_card import OUTPUTS, published_scaling
from lobule.inference.hub.backbones import Backbone, load_backbone
from lobule.inference.hub.frameworks import import_torchvision, silence_the_hub
from lobule.inference.hub.known import Recipe
from lobule.inference.hub.published import Published
from lobule.inference.session import open_session

_OPSET = 20
_INPUT = "tiles"
_MAX_ERROR = 1e-3  # as a share of an output's length


def export(published: Published, recipe: Recipe, trust: bool, out: Path) -> None:
    """Fills the folder `out`. The network takes tiles of any side, if it can be made to."""
    silence_the_hub()
    path = out / "model.onnx"
    try:
        import_torchvision()
        with _quietly(), torch.no_grad():
            backbone = load_backbone(published, recipe, trust)
            side = recipe.input_px or backbone.usual_px
            if not any(_exported(backbone, path, side, is_open) for is_open in (True, False)):
                raise InputError(f"{published.name}: its conversion does not match PyTorch")
    except (LobuleError, MemoryError):
        raise
    except Exception as error:  # whatever the frameworks raise of another's files
        why = " ".join(describe(error).split())[:300]
        raise InputError(f"{published.name} cannot be converted: {why}") from error
    scaling = published_scaling(published.folder)
    if recipe.scaling:
        scaling = dict(zip(("mean", "std"), recipe.scaling, strict=True))
    card = {"task": "embed", "name": recipe.name or published.name, "mpp": recipe.mpp}
    card |= {"tile_px": recipe.tile_px or side, "input_px": side, **scaling}
    (out / "card.json").write_bytes(msgspec.json.format(msgspec.json.encode(card)))


def _exported(backbone: Backbone, path: Path, side: int, any_side: bool) -> bool:
    """It is traced at another side than its own, where it would skip resizing its positions."""
    random = torch.Generator().manual_seed(0)
    sides = (side // 2, side, side + side // 2) if any_side else (side,)
    tiles = [torch.randn(1, 3, each, each, generator=random) for each in sides]
    try:
        expected = [backbone(one) for one in tiles]
    except (AssertionError, ValueError, RuntimeError):
        if any_side:
            return False
        raise
    for earlier in path.parent.iterdir():
        earlier.unlink()
    torch.onnx.register_custom_op_symbolic("aten::_upsample_bicubic2d_aa", _smooth_bicubic, _OPSET)
    torch.onnx.export(
        backbone, (tiles[0],), str(path), dynamo=False, opset_version=_OPSET,
        input_names=[_INPUT], output_names=list(OUTPUTS),
        dynamic_axes={_INPUT: {2: "height", 3: "width"}} if any_side else None,
    )  # fmt: skip
    session = open_session(path)
    try:
        given = [session.run(None, {_INPUT: one.numpy()}) for one in tiles]
    except Exception:  # the trace fixed a size; the runtime's errors have no common base class
        return False
    return all(
        np.linalg.norm(ours - theirs.numpy()) <= _MAX_ERROR * np.linalg.norm(ours)
        for outputs in zip(given, expected, strict=True)
        for ours, theirs in zip(*outputs, strict=True)
    )


def _smooth_bicubic(graph: Any, grid: Any, size: Any, *_: Any) -> Any:
    """PyTorch's anti-aliased resizing, which its exporter lacks. timm resizes positions with it."""
    absent = symbolic_helper._optional_input_placeholder_tensor(graph)
    return graph.op(
        "Resize", grid, absent, absent, size, axes_i=[2, 3], mode_s="cubic", antialias_i=1,
        cubic_coeff_a_f=-0.5, exclude_outside_i=1,
    )  # fmt: skip


@contextmanager
def _quietly() -> Iterator[None]:
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
