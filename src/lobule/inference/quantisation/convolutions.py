"""A convolutional network in 8-bit integers, scaled to what a few tiles make it compute.

ONNX Runtime's own quantiser rounds each weight alone and leaves the biases as they are, which
more than doubles the error, and so the number of tiles that must be scored again.
"""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from lobule.inference.preprocessing import TileNetwork, Tiles
from lobule.inference.quantisation.graphs import (
    Channels,
    GraphEditor,
    load_weights,
    measure,
    readers_of,
    simplified,
)
from lobule.inference.quantisation.weight_range import SEVEN_BITS, WeightRange

_HEADROOM = 1.1  # for tiles that excite a layer more than the calibration tiles do
_COMBINING = {"Add", "Concat", "AveragePool"}
_PICKING = {"MaxPool", "Resize"}
_Floats = NDArray[np.float32]


@dataclass(frozen=True)
class _Activation:
    scale: np.float32
    zero: np.uint8
    channel_means: _Floats


def int8_graph(
    network: TileNetwork, tiles: Tiles, weight_range: WeightRange = SEVEN_BITS
) -> bytes | None:
    """The graph in int8, calibrated on `tiles`. By default it overflows on no processor."""
    model = simplified(network)
    if not (tensors := integer_tensors(model.graph)):
        return None
    load_weights(model, network)
    in_integers(model, measure(model, list(tensors), network, tiles), weight_range)
    return model.SerializeToString()


def in_integers(
    model: Any, measured: dict[str, Channels], weight_range: WeightRange, kept: Collection[str] = ()
) -> None:
    """Rewrites `model`. The convolutions whose results are named in `kept` stay as they are."""
    activations = _activations(model.graph, integer_tensors(model.graph, kept), measured)
    _Rewriter(model.graph, activations, weight_range).rewrite(kept)


def integer_tensors(graph: Any, kept: Collection[str] = ()) -> dict[str, str]:
    """The tensors to hold as integers, each with the tensor whose scale it takes."""
    readers = readers_of(graph)
    constants = {tensor.name: tensor for tensor in graph.initializer}
    tensors: dict[str, str] = {}
    fed_by_floats = convolutions = 0
    for node in graph.node:
        if is_plain_convolution(node, constants) and node.output[0] not in kept:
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


def is_plain_convolution(node: Any, constants: dict[str, Any]) -> bool:
    return (
        node.op_type == "Conv"
        and all(name in constants for name in node.input[1:])
        and len(constants[node.input[1]].dims) == 4
        and constants[node.input[1]].data_type == onnx.TensorProto.FLOAT
    )


def _activations(
    graph: Any, tensors: dict[str, str], measured: dict[str, Channels]
) -> dict[str, _Activation]:
    lows = {name: min(0.0, measured[source].low.min()) for name, source in tensors.items()}
    highs = {name: max(1e-6, measured[source].high.max()) for name, source in tensors.items()}
    readers = readers_of(graph)
    for node in graph.node:
        is_rectified = [one.op_type for one in readers[node.output[0]]] == ["Relu"]
        if node.op_type == "Add" and is_rectified and all(name in tensors for name in node.input):
            # Below this, the sum is negative whatever is added, and becomes 0.
            for name, other in permutations(node.input):
                if len(readers[name]) == 1 and tensors[name] == name:
                    lows[name] = max(lows[name], -highs[other])
    activations = {}
    for name in tensors:
        low, high = _HEADROOM * lows[name], _HEADROOM * highs[name]
        scale = np.float32((high - low) / 255)
        activations[name] = _Activation(scale, np.uint8(round(-low / scale)), measured[name].mean)
    return activations


class _Rewriter(GraphEditor):
    """Puts QuantizeLinear and DequantizeLinear around each layer; the runtime fuses them."""

    def __init__(
        self, graph: Any, activations: dict[str, _Activation], weight_range: WeightRange
    ) -> None:
        super().__init__(graph)
        self.activations, self.range = activations, weight_range
        self.rounded: dict[str, str] = {}

    def rewrite(self, kept: Collection[str]) -> None:
        for node in list(self.graph.node):
            if is_plain_convolution(node, self.constants):
                if node.output[0] not in kept:
                    self._convolution(node)
            else:
                node.input[:] = [self._integer(name) for name in node.input]
            self.nodes.append(node)
        self.finish()

    def _convolution(self, node: Any) -> None:
        source = self.activations[node.input[0]]
        weights, *stored_bias = map(self.value, node.input[1:])
        bias = stored_bias[0] if stored_bias else np.zeros(len(weights), np.float32)
        # A channel whose weights have died away still needs a scale at which its bias fits.
        smallest = np.abs(bias) / (source.scale * 2**30) + 1e-12
        scale = np.maximum(self.range.scales(weights), smallest)
        exact = weights / scale[:, None, None, None]
        integers = _rounded(exact).clip(-self.range.single, self.range.single)
        # What the rounding adds to a channel on average is taken out of its bias.
        means = source.channel_means.reshape(-1, weights.shape[1])
        means = means.repeat(len(weights) // len(means), axis=0)
        bias = bias - scale * np.einsum("oihw,oi->o", integers - exact, means)
        if weights.shape[1] == len(source.channel_means) and (short := -weights.shape[1] % 4):
            # The fast kernel needs input channels in fours.
            pads = self.constant(np.array([0, 0, 0, 0, 0, short, 0, 0], np.int64))
            pixels = self._round_trip(self.node("Pad", node.input[0], pads), source)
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
        grid = self.constant(activation.scale), self.constant(activation.zero)
        return self.node("DequantizeLinear", self.node("QuantizeLinear", name, *grid), *grid)

    def _per_channel(self, integers: NDArray[Any], scale: _Floats) -> str:
        parts = integers, scale.astype(np.float32), np.zeros(len(scale), integers.dtype)
        return self.node("DequantizeLinear", *map(self.constant, parts), axis=0)


def _rounded(weights: _Floats) -> _Floats:
    """Each weight's error is carried to the next in its kernel, which sees nearly its input."""
    if weights[0, 0].size == 1:
        return np.rint(weights)
    totals = np.rint(weights.reshape(*weights.shape[:2], -1).cumsum(axis=2))
    steps = np.diff(totals, axis=2, prepend=np.float32(0))
    return steps.reshape(weights.shape)
