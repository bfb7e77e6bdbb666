"""How large an integer weight may be. Without VNNI, x86 adds each two products in 16 bits."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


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
"""Nor do these, as ONNX Runtime pairs them. So a copy is the same on every processor."""
