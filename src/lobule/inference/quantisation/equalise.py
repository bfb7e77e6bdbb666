"""Cross-layer equalisation: rescaling channels, which leaves what a network computes as it is.

A tensor has one 8-bit scale, so one wide channel leaves few steps for the rest. A positive factor
passes through rectifiers, sums and pooling, so it can move into the weights on either side (after
Nagel et al., 2019, and Xiao et al., 2023).
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lobule.inference.quantisation.convolutions import is_plain_convolution
from lobule.inference.quantisation.graphs import Channels, GraphEditor, readers_of

_PASSING = {"Relu", "Add", "MaxPool", "AveragePool"}
_FINAL_POOLING = {"GlobalAveragePool", "ReduceMean"}
_MIN_RANGE = 0.02  # of the widest: a channel that was idle on a few tiles may yet fire
_Factors = NDArray[np.float32]


def balance(ranges: NDArray, weights: NDArray, share: float) -> _Factors:
    """Each channel's divisor, which moves `share` of the spread of their ranges into `weights`."""
    ranges = np.maximum(ranges, _MIN_RANGE * ranges.max() + 1e-6)
    weights = np.maximum(weights, 1e-3 * weights.max() + 1e-12)
    return (ranges**share / weights ** (1 - share)).astype(np.float32)


def equalise(graph: Any, measured: dict[str, Channels]) -> dict[str, Channels]:
    """Even out the channels of `graph` in place, and return their activation ranges after it."""
    editor = GraphEditor(graph)
    factors = _factors(editor, measured)
    for node in list(graph.node):
        before, after = factors.get(next(iter(node.input), "")), factors.get(node.output[0])
        if node.op_type in _FINAL_POOLING and before is not None:
            node.input[0] = editor.node(
                "Mul", node.input[0], editor.constant(before[:, None, None])
            )
        elif node.op_type == "Conv" and (before is not None or after is not None):
            weights, *bias = map(editor.value, node.input[1:])
            if before is not None:
                groups = before.reshape(-1, weights.shape[1], 1, 1)
                weights = weights * groups.repeat(len(weights) // len(groups), axis=0)
            if after is not None:
                weights, bias = weights / after[:, None, None, None], [b / after for b in bias]
            node.input[1:] = [editor.constant(each) for each in (weights, *bias)]
        editor.nodes.append(node)
    editor.finish()
    return {
        name: Channels(low / factor, high / factor, mean / factor, places)
        for name, (low, high, mean, places) in measured.items()
        for factor in [factors.get(name, np.float32(1))]
    }


def _factors(editor: GraphEditor, measured: dict[str, Channels]) -> dict[str, _Factors]:
    graph = editor.graph
    factors: dict[str, _Factors] = {}
    readers, outputs = readers_of(graph), {one.name for one in graph.output}
    makers = {name: node for node in graph.node for name in node.output}

    def is_convolution(node: Any) -> bool:
        return is_plain_convolution(node, editor.constants)

    for names in _tied_tensors(graph):
        read_by = [node for name in names for node in readers[name]]
        made_by = [makers.get(name) for name in names]
        highs = [measured[name].high for name in names if name in measured]
        if (
            outputs.isdisjoint(names)
            and len({len(high) for high in highs}) == 1
            and all(one and (one.op_type in _PASSING or is_convolution(one)) for one in made_by)
            and all(n.op_type in _PASSING | _FINAL_POOLING or is_convolution(n) for n in read_by)
            and (kernels := [editor.value(n.input[1]) for n in read_by if is_convolution(n)])
        ):
            uses = np.mean([_use(each, len(highs[0])) for each in kernels], axis=0)
            factors |= dict.fromkeys(names, balance(np.max(highs, axis=0), np.sqrt(uses), 0.5))
    return factors


def _use(weights: NDArray, channels: int) -> NDArray:
    """Each input channel's mean square weight, as a share of the largest in each filter."""
    sizes = np.abs(weights).reshape(*weights.shape[:2], -1).transpose(2, 0, 1).copy().max(axis=0)
    shares = sizes / (sizes.max(axis=1, keepdims=True) + 1e-12)
    return np.square(shares).reshape(channels // sizes.shape[1], -1, sizes.shape[1]).mean(1).ravel()


def _tied_tensors(graph: Any) -> list[list[str]]:
    """Groups whose channels must all take the same factors."""
    groups = {node.output[0]: [node.output[0]] for node in graph.node}
    for node in graph.node:
        if node.op_type in _PASSING:
            tied = [n for name in (*node.input, node.output[0]) for n in groups.get(name, [name])]
            group = list(dict.fromkeys(tied))
            groups |= dict.fromkeys(group, group)
    return list({id(group): group for group in groups.values()}.values())
