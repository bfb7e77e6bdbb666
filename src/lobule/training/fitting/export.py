"""The one exporter: a calibrated network as ONNX, and its weights back again."""

import io
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import nn

from lobule.inference.model import PatchModel
from lobule.training.fitting.weights import State
from lobule.training.networks.dense import DenseResNet
from lobule.training.networks.resnet import ShortResNet

_HALVED_FROM = 1024
_HALF = ".float16"


def to_onnx(model: nn.Module, tile_px: int, cell_px: int | None = None) -> bytes:
    side, output = tile_px - tile_px % (cell_px or 1), "logits" if cell_px else "probabilities"
    return traced(model, side, (output,), is_dense=bool(cell_px))


def traced(model: nn.Module, side: int, outputs: tuple[str, ...], is_dense: bool) -> bytes:
    """Export to ONNX. Large tensors are stored in 16 bits; the arithmetic stays in 32."""
    exported, axes = io.BytesIO(), {name: {0: "batch"} for name in ("tiles", *outputs)}
    if is_dense:
        axes["tiles"] |= {2: "height", 3: "width"}
        for name in outputs:
            axes[name] |= {2: f"{name}_rows", 3: f"{name}_columns"}
    with warnings.catch_warnings(action="ignore"):
        # Tracing needs no further package, and without folding the weights keep their names.
        torch.onnx.export(
            model.eval(), (torch.zeros(1, 3, side, side),), exported,  # type: ignore[arg-type]
            dynamo=False, do_constant_folding=False, opset_version=18,
            input_names=["tiles"], output_names=list(outputs), dynamic_axes=axes,
        )  # fmt: skip
    network = onnx.load_from_string(exported.getvalue())
    for tensor in network.graph.initializer:
        name, values = tensor.name, numpy_helper.to_array(tensor)
        if values.size >= _HALVED_FROM and values.ndim == 4:
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), name + _HALF))
            cast = helper.make_node("Cast", [name + _HALF], [name], to=onnx.TensorProto.FLOAT)
            network.graph.node.insert(0, cast)
    return network.SerializeToString()


def network_of(model: PatchModel, classes: int) -> nn.Module:
    """An untrained network of the kind that a ResNet trained here was exported from."""
    return (DenseResNet if model.card.cell_px else ShortResNet)(classes)


def stored_weights(path: Path) -> State:
    """The weights of an exported network, under the names that they had in it."""
    graph = onnx.load(path, load_external_data=False).graph
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    # The exporter stores equal tensors once.
    copies = (node for node in graph.node if node.op_type == "Identity")
    values |= {node.output[0]: values[node.input[0]] for node in copies if node.input[0] in values}
    return {
        name.removeprefix("network.").removesuffix(_HALF): torch.tensor(array).float()
        for name, array in values.items()
    }
