"""The shipped networks as an encoder: what their inner layers see, with nothing to download."""

from pathlib import Path
from typing import Any

from lobule.inference.cache import cached
from lobule.inference.model_files import SHIPPED_CLOSE_LOOK, SHIPPED_MODEL, files_sha256

_TILE_PX, _MPP = 224, 2
_FIRST_LOOK_SHRINKS = 4
_VERSION = 1  # raise it when the same weights would give other features


def shipped_encoder() -> tuple[Path, str]:
    """Its folder in the user's cache, and the checksum of the networks that it is made of."""
    sha256 = files_sha256([one / "model.onnx" for one in (SHIPPED_CLOSE_LOOK, SHIPPED_MODEL)])
    return cached("encoders", f"shipped-{_VERSION}-{sha256}", _write), sha256


def _write(folder: Path) -> None:
    """Each residual block gives the mean and the spread of every channel over the tile."""
    import onnx
    from onnx import helper

    looks = {"close": SHIPPED_CLOSE_LOOK, "first": SHIPPED_MODEL}
    nodes = [
        helper.make_node("Identity", ["tiles"], ["close"]),
        helper.make_node(
            "AveragePool", ["tiles"], ["first"], kernel_shape=[_FIRST_LOOK_SHRINKS] * 2,
            strides=[_FIRST_LOOK_SHRINKS] * 2,
        ),
    ]  # fmt: skip
    weights, statistics = [], []
    for name, home in looks.items():
        model = onnx.load(home / "model.onnx")
        graph = onnx.compose.add_prefix_graph(model.graph, f"{name}/")
        blocks = _block_outputs(graph)
        last = max(at for at, node in enumerate(graph.node) if node.output[0] in blocks)
        nodes += [helper.make_node("Identity", [name], [graph.input[0].name])]
        nodes += graph.node[: last + 1]
        weights += graph.initializer
        for block in blocks:
            nodes += _mean_and_spread(block)
            statistics += [f"{block}/mean", f"{block}/spread"]
    # Square roots tame the long tails of rectified channels.
    nodes += [
        helper.make_node("Concat", statistics, ["statistics"], axis=1),
        helper.make_node("Sqrt", ["statistics"], ["roots"]),
        helper.make_node("Flatten", ["roots"], ["embedding"]),
    ]
    read = {name for node in nodes for name in node.input}
    kind = onnx.TensorProto.FLOAT
    joined = helper.make_graph(
        nodes,
        "shipped",
        [helper.make_tensor_value_info("tiles", kind, ["batch", 3, _TILE_PX, _TILE_PX])],
        [helper.make_tensor_value_info("embedding", kind, ["batch", "width"])],
        [one for one in weights if one.name in read],
    )
    encoder = helper.make_model(
        joined, opset_imports=model.opset_import, ir_version=model.ir_version
    )
    (folder / "model.onnx").write_bytes(encoder.SerializeToString())
    scaling = '"mean": [0, 0, 0], "std": [1, 1, 1]'
    (folder / "card.json").write_text(f'{{"name": "shipped", "mpp": {_MPP}, {scaling}}}')


def _block_outputs(graph: Any) -> list[str]:
    sums = {node.output[0] for node in graph.node if node.op_type == "Add"}
    return [n.output[0] for n in graph.node if n.op_type == "Relu" and n.input[0] in sums]


def _mean_and_spread(block: str) -> list[Any]:
    from onnx import helper

    steps = (
        ("GlobalAveragePool", [block], "mean"),
        ("Sub", [block, f"{block}/mean"], "deviation"),
        ("Mul", [f"{block}/deviation"] * 2, "square"),
        ("GlobalAveragePool", [f"{block}/square"], "variance"),
        ("Sqrt", [f"{block}/variance"], "spread"),
    )
    return [helper.make_node(kind, inputs, [f"{block}/{name}"]) for kind, inputs, name in steps]
