"""A transformer's linear layers in 8-bit integers. Attention itself stays in floating point.

Each tile's activations get a scale of their own as it runs, so none is ever clipped.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper

from lobule.inference.quantisation.equalise import balance
from lobule.inference.quantisation.graphs import Channels, GraphEditor, readers_of
from lobule.inference.quantisation.weight_range import WeightRange

_INTO_WEIGHTS = 0.7
_BY_TOKEN = {"Add", "Mul", "Div", "Gelu", "Erf", "Sigmoid", "LayerNormalization", "MatMul"}


def is_linear(node: Any, constants: dict[str, Any]) -> bool:
    return (
        node.op_type == "MatMul"
        and node.input[1] in constants
        and len(constants[node.input[1]].dims) == 2
        and constants[node.input[1]].data_type == onnx.TensorProto.FLOAT
    )


def linear_in_integers(
    model: Any, measured: dict[str, Channels], weight_range: WeightRange, kept: Collection[str] = ()
) -> bytes:
    """Rewrites `model`. The layers whose results are named in `kept` stay as they are."""
    editor, readers = GraphEditor(model.graph), readers_of(model.graph)
    outputs = {one.name for one in model.graph.output}
    balanced: dict[str, tuple[NDArray, list[str]]] = {}
    folded: set[str] = set()

    def in_bytes(name: str) -> tuple[NDArray, list[str]]:
        """Each channel's factor, and the names of the integers, their scale and their zero."""
        layers = [one for one in readers[name] if is_linear(one, editor.constants)]
        uses = np.max([np.abs(editor.value(one.input[1])).max(axis=1) for one in layers], axis=0)
        factors = balance(np.maximum(measured[name].high, -measured[name].low), uses, _INTO_WEIGHTS)
        even = editor.node("Mul", name, editor.constant(1 / factors))
        parts = [f"{even}/{part}" for part in ("integers", "scale", "zero")]
        editor.nodes.append(helper.make_node("DynamicQuantizeLinear", [even], parts))
        return factors, parts

    def fold(result: str, scale: NDArray, bias: NDArray) -> tuple[str, NDArray, NDArray]:
        """Constants that are added to a layer's result, or multiply it, join the layer."""
        while len(readers[result]) == 1 and result not in outputs:
            node = readers[result][0]
            others = [name for name in node.input if name in editor.constants]
            if node.op_type not in ("Add", "Mul") or not others:
                break
            if (value := editor.value(others[0])).ndim > 1 or value.size not in (1, len(bias)):
                break
            is_sum = node.op_type == "Add"
            scale, bias = (scale, bias + value) if is_sum else (scale * value, bias * value)
            folded.add(result := node.output[0])
        return result, scale, bias

    for node in list(model.graph.node):
        if node.output[0] in folded:
            continue
        if not is_linear(node, editor.constants) or node.output[0] in kept:
            editor.nodes.append(node)
            continue
        source = node.input[0]
        if source not in balanced:
            balanced[source] = in_bytes(source)
        factors, (integers, their_scale, their_zero) = balanced[source]
        weights = editor.value(node.input[1]) * factors[:, None]
        scale = weight_range.scales(weights.T) + np.float32(1e-12)
        rounded = np.rint(weights / scale)
        # What the rounding adds to a channel on average is taken out of its bias.
        bias = (measured[source].mean / factors) @ (weights - rounded * scale)
        result, scale, bias = fold(node.output[0], scale, bias)
        inputs = [
            *(integers, editor.constant(rounded.astype(np.int8))),
            *(their_scale, editor.constant(scale), their_zero, "", editor.constant(bias)),
        ]
        editor.nodes.append(
            helper.make_node("MatMulIntegerToFloat", inputs, [result], domain="com.microsoft")
        )
    editor.finish()
    return model.SerializeToString()


def keep_first_token(graph: Any) -> None:
    """Where only the class token is read, the last layers need not compute the other tokens."""
    editor, readers = GraphEditor(graph), readers_of(graph)
    outputs = {one.name for one in graph.output}
    narrowed: set[str] = set()

    def attribute(node: Any, name: str, default: int) -> int:
        return next((one.i for one in node.attribute if one.name == name), default)

    def takes_first(node: Any) -> bool:
        return (
            node.op_type == "Gather"
            and attribute(node, "axis", 0) == 1
            and node.input[1] in editor.constants
            and editor.value(node.input[1]).tolist() == 0
        )

    def is_by_token(node: Any) -> bool:
        if node.op_type == "MatMul":
            return is_linear(node, editor.constants)
        ranks = [len(editor.constants[n].dims) for n in node.input if n in editor.constants]
        is_along_channels = attribute(node, "axis", -1) == -1 and max(ranks, default=0) <= 1
        return node.op_type in _BY_TOKEN and is_along_channels

    for node in reversed(graph.node):
        result = node.output[0]
        needs_one = all(takes_first(one) or one.output[0] in narrowed for one in readers[result])
        if is_by_token(node) and needs_one and result not in outputs:
            narrowed.add(result)
    first = editor.constant(np.zeros(1, np.int64))
    for node in list(graph.node):
        if node.output[0] in narrowed:
            node.input[:] = [
                name
                if name in narrowed or name in editor.constants
                else editor.node("Gather", name, first, axis=1)
                for name in node.input
            ]
        editor.nodes.append(node)
    editor.finish()
