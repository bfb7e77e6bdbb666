"""Reading, measuring and editing an ONNX graph: what every way of quantising it needs."""

import tempfile
from collections import defaultdict
from copy import copy
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import external_data_helper, helper, numpy_helper

from lobule.inference.preprocessing import TileNetwork, Tiles
from lobule.inference.session import open_session
from lobule.inference.threads import map_on_threads

_PER_CHANNEL_OPSET = 13
_APART_BYTES = 1024


class Channels(NamedTuple):
    """What each channel of a tensor held on some tiles."""

    low: NDArray[np.float32]
    high: NDArray[np.float32]
    mean: NDArray[np.float32]
    places: int
    """How many values a channel has for one tile."""


def simplified(network: TileNetwork) -> Any:
    """The graph with constants and batch normalisations folded. Weights that lie apart stay so."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "simplified.onnx"
        open_session(network.path, simplified_copy=path)
        model = onnx.load_model_from_string(path.read_bytes())
    opset = max(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    if opset < _PER_CHANNEL_OPSET:
        return onnx.version_converter.convert_version(model, _PER_CHANNEL_OPSET)
    return model


def load_weights(model: Any, network: TileNetwork) -> None:
    """Take in those that lie apart."""
    onnx.load_external_data_for_model(model, str(network.path.parent))


def save_apart(model: Any, path: Path) -> None:
    """With its weights beside it, as one file holds no more than 2 GB."""
    weights = path.with_suffix(".data")
    weights.unlink(missing_ok=True)
    # Left to itself, onnx makes up a name for them, for which it reads the network card's address.
    for tensor in model.graph.initializer:
        if len(tensor.raw_data) >= _APART_BYTES:
            external_data_helper.set_external_data(tensor, weights.name)
    onnx.save(model, path)


def readers_of(graph: Any) -> defaultdict[str, list[Any]]:
    readers = defaultdict(list)
    for node in graph.node:
        for name in node.input:
            readers[name].append(node)
    return readers


def measure(
    model: Any, names: list[str], network: TileNetwork, tiles: Tiles, channel_axis: int = 1
) -> dict[str, Channels]:
    outputs = model.graph.output
    kept = len(outputs)
    outputs.extend(helper.make_empty_tensor_value_info(name) for name in names)
    exposed = network.with_graph(model.SerializeToString())
    del outputs[kept:]

    def summary(value: NDArray[np.float32]) -> Channels:
        rows = np.moveaxis(value, channel_axis, 0).reshape(value.shape[channel_axis], -1)
        return Channels(rows.min(axis=1), rows.max(axis=1), rows.mean(axis=1), rows.shape[1])

    def on_tile(tile: Tiles) -> list[Channels]:
        return [summary(value) for value in exposed.run(tile[None], names)]

    measured = {}
    for name, *each in zip(
        names, *map_on_threads(on_tile, list(tiles), network.threads), strict=True
    ):
        low, high, mean, places = map(np.array, zip(*each, strict=True))
        measured[name] = Channels(low.min(axis=0), high.max(axis=0), mean.mean(axis=0), places[0])
    return measured


class GraphEditor:
    """Collects the graph's new nodes, in order, in `nodes`. `finish` puts them in place."""

    def __init__(self, graph: Any, weights_in: Path = Path()) -> None:
        self.graph, self.weights_in = graph, weights_in
        self.constants = {tensor.name: tensor for tensor in graph.initializer}
        self.nodes: list[Any] = []
        self._names = {*self.constants, *(name for node in graph.node for name in node.output)}

    def value(self, name: str) -> NDArray[Any]:
        # Of a copy, or weights that lie apart would be left in the graph.
        return numpy_helper.to_array(copy(self.constants[name]), str(self.weights_in))

    def constant(self, value: Any) -> str:
        name = self._new_name("constant")
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        self.constants[name] = self.graph.initializer[-1]
        return name

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = self._new_name(operator)
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def finish(self) -> None:
        self.graph.ClearField("node")
        self.graph.node.extend(self.nodes)
        del self.graph.value_info[:]
        used = {name for node in self.nodes for name in node.input}
        used |= {one.name for one in self.graph.input}
        for index in reversed(range(len(self.graph.initializer))):
            if self.graph.initializer[index].name not in used:
                del self.graph.initializer[index]

    def _new_name(self, kind: str) -> str:
        name = f"lobule/{kind}/{len(self._names)}"
        while name in self._names:
            name += "+"
        self._names.add(name)
        return name
