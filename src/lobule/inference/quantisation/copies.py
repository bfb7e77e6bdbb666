"""Int8 copies of a user's network, from the fastest to the most faithful."""

from collections.abc import Iterator
from copy import deepcopy
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from lobule.inference.preprocessing import TileNetwork, Tiles
from lobule.inference.quantisation.convolutions import (
    in_integers,
    integer_tensors,
    is_plain_convolution,
)
from lobule.inference.quantisation.equalise import equalise
from lobule.inference.quantisation.graphs import (
    Channels,
    load_weights,
    measure,
    save_apart,
    simplified,
)
from lobule.inference.quantisation.transformers import (
    is_linear,
    linear_in_integers,
)
from lobule.inference.quantisation.weight_range import EIGHT_BITS_A_PAIR

# The first layers see faint patterns beside strong colours, so they lose most in 8 bits.
_FLOAT_SHARES_OF_CONVOLUTIONS = (0.2, 0.45)
_FLOAT_SHARES_OF_LINEAR_LAYERS = (0.1, 0.35)
_HEADROOM_BY_DEPTH = {0.6: 1, 1.0: 3}


def int8_copies(network: TileNetwork, tiles: Tiles, out: Path) -> Iterator[float]:
    """Writes each to `out` in turn, and gives the share of its arithmetic in floating point."""
    model = simplified(network)
    graph = model.graph
    sizes = {tensor.name: prod(tensor.dims) for tensor in graph.initializer}
    constants = {tensor.name: tensor for tensor in graph.initializer}
    linear = sum(sizes[node.input[1]] for node in graph.node if is_linear(node, constants))
    if is_transformer := linear > sum(sizes.values()) / 2:
        layers = [node for node in graph.node if is_linear(node, constants)]
        names = list(dict.fromkeys(node.input[0] for node in layers))
        measured = measure(model, names, network, tiles, channel_axis=-1)
        work = [sizes[node.input[1]] * measured[node.input[0]].places for node in layers]
    elif tensors := integer_tensors(graph):
        load_weights(model, network)
        layers = [node for node in graph.node if is_plain_convolution(node, constants)]
        measured = measure(model, list(tensors), network, tiles)
        work = [
            sizes[node.input[1]] * measured[node.input[0]].places / _stride(node) for node in layers
        ]
    else:
        return
    results, done = [node.output[0] for node in layers], np.cumsum([0, *work]) / sum(work)
    if not is_transformer:
        measured = _with_headroom(equalise(graph, measured))
    shares = _FLOAT_SHARES_OF_LINEAR_LAYERS if is_transformer else _FLOAT_SHARES_OF_CONVOLUTIONS
    for count in dict.fromkeys(np.searchsorted(done, shares, side="right") - 1):
        copy, kept = deepcopy(model), set(results[:count])
        if is_transformer:  # a large one's weights are read a layer at a time
            linear_in_integers(copy, measured, EIGHT_BITS_A_PAIR, kept, network.path.parent)
            load_weights(copy, network)
        else:
            in_integers(copy, measured, EIGHT_BITS_A_PAIR, kept)
        save_apart(copy, out)
        del copy
        yield round(float(done[count]), 2)


def _with_headroom(measured: dict[str, Channels]) -> dict[str, Channels]:
    """The last layers answer to rare things, and far more strongly than a few tiles show."""
    depths = np.linspace(0, 1, len(measured))
    headrooms = np.interp(
        depths, list(_HEADROOM_BY_DEPTH), list(_HEADROOM_BY_DEPTH.values())
    ).tolist()
    return {
        name: seen._replace(low=seen.low * headroom, high=seen.high * headroom)
        for (name, seen), headroom in zip(measured.items(), headrooms, strict=True)
    }


def _stride(convolution: Any) -> int:
    """How many places of its input there are for each of its result."""
    return prod(next((one.ints for one in convolution.attribute if one.name == "strides"), ()))
