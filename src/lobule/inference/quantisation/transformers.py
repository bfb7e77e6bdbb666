"""A transformer's linear layers in 8-bit integers. Attention itself stays in floating point.

Each token's activations get a scale of their own as it runs, so none is ever clipped, and a few
loud tokens cost the others nothing.
"""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper

from lobule.inference.quantisation.equalise import balance
from lobule.inference.quantisation.graphs import Channels, GraphEditor, readers_of
from lobule.inference.quantisation.weight_range import WeightRange

_INTO_WEIGHTS = 0.7
_RUNTIMES = "com.microsoft"  # the domain of ONNX Runtime's own operators
_AXES_AS_INPUT = 18


def is_linear(node: Any, constants: dict[str, Any]) -> bool:
    return (
        node.op_type == "MatMul"
        and node.input[1] in constants
        and len(constants[node.input[1]].dims) == 2
        and constants[node.input[1]].data_type == onnx.TensorProto.FLOAT
    )


def linear_in_integers(
    model: Any,
    measured: dict[str, Channels],
    weight_range: WeightRange,
    kept: Collection[str],
    weights_in: Path,
) -> None:
    """Rewrites `model`. The layers whose results are named in `kept` stay as they are."""
    editor, readers = GraphEditor(model.graph, weights_in), readers_of(model.graph)
    outputs = {one.name for one in model.graph.output}
    balanced: dict[str, tuple[NDArray, list[str]]] = {}
    folded: set[str] = set()

    def largest(name: str) -> str:
        opset = next(one.version for one in model.opset_import if one.domain in ("", "ai.onnx"))
        if opset < _AXES_AS_INPUT:
            return editor.node("ReduceMax", name, axes=[-1])
        return editor.node("ReduceMax", name, editor.constant(np.array([-1], np.int64)))

    def in_bytes(name: str) -> tuple[NDArray, list[str]]:
        """Each channel's factor, and the names of each token's size and its integers' parts."""
        layers = [one for one in readers[name] if is_linear(one, editor.constants)]
        uses = np.max([np.abs(editor.value(one.input[1])).max(axis=1) for one in layers], axis=0)
        factors = balance(np.maximum(measured[name].high, -measured[name].low), uses, _INTO_WEIGHTS)
        even = editor.node("Mul", name, editor.constant(1 / factors))
        size = largest(editor.node("Abs", even))
        size = editor.node("Max", size, editor.constant(np.float32(1e-12)))
        even = editor.node("Div", even, size)
        parts = [f"{even}/{part}" for part in ("integers", "scale", "zero")]
        editor.nodes.append(helper.make_node("DynamicQuantizeLinear", [even], parts))
        return factors, [size, *parts]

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
        factors, (size, integers, their_scale, their_zero) = balanced[source]
        weights = editor.value(node.input[1]) * factors[:, None]
        scale = weight_range.scales(weights.T) + np.float32(1e-12)
        rounded = np.rint(weights / scale)
        # What the rounding adds to a channel on average is taken out of its bias.
        bias = (measured[source].mean / factors) @ (weights - rounded * scale)
        result, scale, bias = fold(node.output[0], scale, bias)
        inputs = integers, editor.constant(rounded.astype(np.int8)), their_scale
        product = editor.node(
            "MatMulIntegerToFloat", *inputs, editor.constant(scale), their_zero, domain=_RUNTIMES
        )
        terms = [editor.node("Mul", product, size), editor.constant(bias)]
        editor.nodes.append(helper.make_node("Add", terms, [result]))
    editor.finish()
