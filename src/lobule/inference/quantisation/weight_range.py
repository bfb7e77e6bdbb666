"""How large an integer weight may be. Without VNNI, x86 adds each two products in 16 bits."""

from functools import cache
from typing import NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from lobule.inference.session import open_session


class WeightRange(NamedTuple):
    single: int
    pair: int
    """For the sum of input channels 0 and 1, 2 and 3, and so on. Rounding may add 2."""

    def scales(self, weights: NDArray[np.float32]) -> NDArray[np.float32]:
        """The finest for each output channel. `weights` go by output and then input channel."""
        pairs = 2 * weights if weights.shape[1] % 2 else weights[:, ::2] + weights[:, 1::2]
        single, pair = (np.abs(each).reshape(len(each), -1).max(1) for each in (weights, pairs))
        return np.maximum(single / self.single, pair / self.pair)


SEVEN_BITS = WeightRange(63, 126)
"""They overflow on no processor, however the runtime pairs them."""
EIGHT_BITS_A_PAIR = WeightRange(127, 126)
EIGHT_BITS = WeightRange(127, 254)


@cache
def exact_weight_range() -> WeightRange:
    """The widest on this processor, for a copy that is checked where it runs."""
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
    return EIGHT_BITS if (result == brightest).all() else EIGHT_BITS_A_PAIR
