"""A convolutional network in 8-bit integers, scaled to what a few tiles make it compute.

ONNX Runtime's own quantiser rounds each weight alone and leaves the biases as they are, which
more than doubles the error, and so the number of tiles that must be scored again.
"""

import tempfile
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from lobule.inference.network import Network, Tiles
from lobule.inference.session import open_session
from lobule.inference.threads import map_on_threads

_HEADROOM = 1.1  # for tiles that excite a layer more than the calibration tiles do
_COMBINING = {"Add", "Concat", "AveragePool"}
_PICKING = {"MaxPool", "Resize"}
_SAFE_WEIGHT = 63
_PER_CHANNEL_OPSET = 13
_Floats = NDArray[np.float32]


@dataclass(frozen=True)
class _Activation:
    scale: np.float32
    zero: np.uint8
    channel_means: _Floats


def quantised(network: Network, tiles: Tiles) -> Network | None:
    """None for a network that is not mostly plain convolutions: it would gain nothing."""
    graph = int8_graph(network, tiles, _largest_weight())
    return network.with_graph(graph) if graph else None


def int8_graph(network: Network, tiles: Tiles, largest_weight: int = _SAFE_WEIGHT) -> bytes | None:
    """By default with weights that overflow on no processor, so that it can be stored."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "simplified.onnx"
        open_session(network.path, simplified_copy=copy)
        model = onnx.load_model_from_string(copy.read_bytes())
    opset = max(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    tensors = _integer_tensors(model.graph)
    if not tensors or any(tensor.external_data for tensor in model.graph.initializer):
        return None
    if opset < _PER_CHANNEL_OPSET:
        model = onnx.version_converter.convert_version(model, _PER_CHANNEL_OPSET)
    activations = _calibrate(model, tensors, network, tiles)
    _Rewriter(model.graph, activations, largest_weight).rewrite()
    return model.SerializeToString()


def _integer_tensors(graph: Any) -> dict[str, str]:
    """The tensors to hold as integers, each with the tensor whose scale it takes."""
    readers = defaultdict(list)
    for node in graph.node:
        for name in node.input:
            readers[name].append(node)
    constants = {tensor.name: tensor for tensor in graph.initializer}
    tensors: dict[str, str] = {}
    fed_by_floats = convolutions = 0
    for node in graph.node:
        if _is_plain_convolution(node, constants):
            convolutions += 1
            fed_by_floats += node.input[0] not in tensors
            tensors.setdefault(node.input[0], node.input[0])
        elif not _keeps_integers(node, tensors):
            continue
        result = node.output[0]
        # The runtime folds a rectifier into the rounding that follows it.
        if [reader.op_type for reader in readers[result]] == ["Relu"]:
            result = readers[result][0].output[0]
        tensors[result] = tensors[node.input[0]] if node.op_type in _PICKING else result
    return tensors if convolutions >= 4 * fed_by_floats else {}


def _keeps_integers(node: Any, tensors: dict[str, str]) -> bool:
    if node.op_type in _PICKING:
        return node.input[0] in tensors
    return node.op_type in _COMBINING and all(name in tensors for name in node.input)


def _is_plain_convolution(node: Any, constants: dict[str, Any]) -> bool:
    return (
        node.op_type == "Conv"
        and all(name in constants for name in node.input[1:])
        and len(constants[node.input[1]].dims) == 4
        and constants[node.input[1]].data_type == onnx.TensorProto.FLOAT
    )


def _calibrate(
    model: Any, tensors: dict[str, str], network: Network, tiles: Tiles
) -> dict[str, _Activation]:
    outputs = model.graph.output
    kept = len(outputs)
    outputs.extend(helper.make_empty_tensor_value_info(name) for name in tensors)
    exposed = network.with_graph(model.SerializeToString())
    del outputs[kept:]

    def measure(tile: Tiles) -> list[tuple[float, float, _Floats]]:
        values = exposed.run(tile[None], list(tensors))
        return [(value.min(), value.max(), value.mean(axis=(0, 2, 3))) for value in values]

    by_tensor = zip(*map_on_threads(measure, list(tiles), network.threads), strict=True)
    measured = dict(zip(tensors, by_tensor, strict=True))
    activations = {}
    for name, source in tensors.items():
        low = _HEADROOM * min(0.0, *(low for low, _, _ in measured[source]))
        high = _HEADROOM * max(1e-6, *(high for _, high, _ in measured[source]))
        scale = np.float32((high - low) / 255)
        means = np.mean([means for _, _, means in measured[name]], axis=0)
        activations[name] = _Activation(scale, np.uint8(round(-low / scale)), means)
    return activations


class _Rewriter:
    """Puts QuantizeLinear and DequantizeLinear around each layer; the runtime fuses them."""

    def __init__(self, graph: Any, activations: dict[str, _Activation], largest: int) -> None:
        self.graph, self.activations, self.largest = graph, activations, largest
        self.constants = {tensor.name: tensor for tensor in graph.initializer}
        self.nodes: list[Any] = []
        self.rounded: dict[str, str] = {}

    def rewrite(self) -> None:
        for node in list(self.graph.node):
            if _is_plain_convolution(node, self.constants):
                self._convolution(node)
            else:
                node.input[:] = [self._integer(name) for name in node.input]
            self.nodes.append(node)
        self.graph.ClearField("node")
        self.graph.node.extend(self.nodes)
        del self.graph.value_info[:]
        used = {name for node in self.nodes for name in node.input}
        used |= {one.name for one in self.graph.input}
        for index in reversed(range(len(self.graph.initializer))):
            if self.graph.initializer[index].name not in used:
                del self.graph.initializer[index]

    def _convolution(self, node: Any) -> None:
        source = self.activations[node.input[0]]
        weights, *stored_bias = (numpy_helper.to_array(self.constants[n]) for n in node.input[1:])
        bias = stored_bias[0] if stored_bias else np.zeros(len(weights), np.float32)
        # A channel whose weights have died away still needs a scale at which its bias fits.
        smallest = np.abs(bias) / (source.scale * 2**30) + 1e-12
        scale = np.maximum(np.abs(weights).max(axis=(1, 2, 3)) / self.largest, smallest)
        exact = weights / scale[:, None, None, None]
        integers = _rounded(exact).clip(-self.largest, self.largest)
        # What the rounding adds to a channel on average is taken out of its bias.
        means = source.channel_means.reshape(-1, weights.shape[1])
        means = means.repeat(len(weights) // len(means), axis=0)
        bias = bias - scale * np.einsum("oihw,oi->o", integers - exact, means)
        if weights.shape[1] == len(source.channel_means) and (short := -weights.shape[1] % 4):
            # The fast kernel needs input channels in fours.
            pads = self._constant(np.array([0, 0, 0, 0, 0, short, 0, 0], np.int64))
            pixels = self._round_trip(self._node("Pad", node.input[0], pads), source)
            integers = np.pad(integers, [(0, 0), (0, short), (0, 0), (0, 0)])
        else:
            pixels = self._integer(node.input[0])
        bias_scale = scale * source.scale
        node.input[:] = [
            pixels,
            self._per_channel(integers.astype(np.int8), scale),
            self._per_channel(np.rint(bias / bias_scale).astype(np.int32), bias_scale),
        ]

    def _integer(self, name: str) -> str:
        if name in self.activations and name not in self.rounded:
            self.rounded[name] = self._round_trip(name, self.activations[name])
        return self.rounded.get(name, name)

    def _round_trip(self, name: str, activation: _Activation) -> str:
        grid = self._constant(activation.scale), self._constant(activation.zero)
        return self._node("DequantizeLinear", self._node("QuantizeLinear", name, *grid), *grid)

    def _per_channel(self, integers: NDArray[Any], scale: _Floats) -> str:
        parts = integers, scale.astype(np.float32), np.zeros(len(scale), integers.dtype)
        return self._node("DequantizeLinear", *map(self._constant, parts), axis=0)

    def _constant(self, value: Any) -> str:
        name = f"lobule/constant/{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"lobule/{operator}/{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name


def _rounded(weights: _Floats) -> _Floats:
    """Each weight's error is carried to the next in its kernel, which sees nearly its input."""
    totals = np.rint(weights.reshape(*weights.shape[:2], -1).cumsum(axis=2))
    steps = np.diff(totals, axis=2, prepend=np.float32(0))
    return steps.reshape(weights.shape)


@cache
def _largest_weight() -> int:
    """Without VNNI, x86 adds two products in 16 bits, which only 7-bit weights cannot overflow."""
    constants = {
        "one": np.float32(1),
        "weights": np.full((16, 16, 1, 1), 127, np.int8),
        "weight_zero": np.int8(0),
        "zero": np.uint8(0),
        "expected": np.float32(16 * 127),
    }
    inputs = ["x", "one", "zero", "weights", "one", "weight_zero", "expected", "zero"]
    graph = helper.make_graph(
        [helper.make_node("QLinearConv", inputs, ["y"])],
        "overflow",
        [helper.make_tensor_value_info("x", onnx.TensorProto.UINT8, [1, 16, 4, 4])],
        [helper.make_empty_tensor_value_info("y")],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 13)])
    brightest = np.full((1, 16, 4, 4), 255, np.uint8)
    (result,) = open_session(model.SerializeToString()).run(None, {"x": brightest})
    return 127 if (result == brightest).all() else _SAFE_WEIGHT
