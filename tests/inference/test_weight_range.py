import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from lobule.inference.quantisation.weight_range import (
    EIGHT_BITS_A_PAIR,
    SEVEN_BITS,
)
from lobule.inference.session import open_session

RANGES = [SEVEN_BITS, EIGHT_BITS_A_PAIR]


def integers(weight_range, *shape):
    """All positive and some far out, so that most pairings but the right one overflow."""
    weights = np.random.default_rng(0).random(shape, np.float32) ** 3
    weights[:, 1::2][:, : shape[1] // 2] = 1 - weights[:, ::2][:, : shape[1] // 2]
    return np.rint(weights.T / weight_range.scales(weights)).T.astype(np.int8)


def on_the_brightest(operator, inputs, constants, shape, **attributes):
    graph = helper.make_graph(
        [helper.make_node(operator, inputs, ["y"], **attributes)],
        "brightest",
        [helper.make_tensor_value_info("x", onnx.TensorProto.UINT8, shape)],
        [helper.make_empty_tensor_value_info("y")],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 13)])
    return open_session(model.SerializeToString()).run(None, {"x": np.full(shape, 255, "u1")})[0]


@pytest.mark.parametrize("weight_range", RANGES)
@pytest.mark.parametrize("rows", [1, 40])
def test_no_linear_layer_overflows(weight_range, rows):
    weights = integers(weight_range, 48, 100)
    sums = on_the_brightest("MatMulInteger", ["x", "w"], {"w": weights.T}, (rows, 100))
    assert weights.max() >= weight_range.single - 1
    assert (sums == 255 * weights.sum(axis=1)).all()


@pytest.mark.parametrize("weight_range", RANGES)
@pytest.mark.parametrize(
    ("inputs", "side", "groups"), [(32, 1, 1), (32, 3, 1), (6, 3, 2), (3, 3, 2), (1, 3, 16)]
)
def test_no_convolution_overflows(weight_range, inputs, side, groups):
    weights = integers(weight_range, 16, inputs, side, side)
    sums = weights.sum(axis=(1, 2, 3))
    constants = {
        "one": np.float32(1), "zero": np.uint8(0), "w": weights, "w_zero": np.int8(0),
        "scale": np.float32(sums.max()),
    }  # fmt: skip
    names = ["x", "one", "zero", "w", "one", "w_zero", "scale", "zero"]
    shape = (1, inputs * groups, 8, 8)
    result = on_the_brightest("QLinearConv", names, constants, shape, group=groups)
    assert np.abs(result[0].T - 255 * sums / sums.max()).max() <= 0.51
