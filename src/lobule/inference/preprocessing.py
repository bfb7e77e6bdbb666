"""An open network of any kind, with the preprocessing that its card asks for."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from lobule.core.errors import InputError, LobuleError
from lobule.inference.session import is_on_gpu, open_session

Tiles = NDArray[np.uint8]

_INPUT_TYPES = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(double)": np.float64,
    "tensor(uint8)": np.uint8,
}


class Preprocessing(Protocol):
    """Tiles of `tile_px` are resized to `network_px`, and go in as `(rgb / 255 - mean) / std`."""

    @property
    def tile_px(self) -> int: ...
    @property
    def network_px(self) -> int: ...
    @property
    def mean(self) -> tuple[float, float, float]: ...
    @property
    def std(self) -> tuple[float, float, float]: ...


Card = TypeVar("Card", bound=Preprocessing)


class TileNetwork(Generic[Card]):
    """`graph` stands in for the file at `path`, which messages name.

    `sizes` fixes those of the input's sides that the network leaves open, by their names.
    """

    def __init__(
        self,
        path: Path,
        card: Card,
        threads: int,
        graph: Path | bytes | None = None,
        sizes: Mapping[str, int] | None = None,
        on_gpu: bool = False,
    ) -> None:
        self.path, self.card, self.threads, self.sizes = path, card, threads, sizes
        with self.explaining("ONNX Runtime cannot open it"):
            weights_in = path.parent if isinstance(graph, bytes) else None
            self._session = open_session(graph or path, None, sizes, weights_in, on_gpu)
        self.is_on_gpu = is_on_gpu(self._session)
        self.output_names = [output.name for output in self._session.get_outputs()]
        inputs = self._session.get_inputs()
        if len(inputs) != 1 or inputs[0].type not in _INPUT_TYPES:
            raise self._misfit(
                "a network for tiles has one input, of floating-point or uint8 tiles"
            )
        self._input = inputs[0].name
        self._input_type = _INPUT_TYPES[inputs[0].type]
        if self._input_type is np.uint8 and (*card.mean, *card.std) != (0, 0, 0, 1, 1, 1):
            raise self._misfit("it takes uint8 pixels, so its card can have no mean or std")
        shape = [size if isinstance(size, int) else None for size in inputs[0].shape] or [None] * 4
        side = card.network_px
        self._channels_first = _fits(shape[1:], (3, side, side))
        if not (self._channels_first or _fits(shape[1:], (side, side, 3))):
            taken = " x ".join(str(size or "any") for size in shape)
            raise self._misfit(f"it takes {taken}, and its card gives RGB tiles of {side} x {side}")
        self.fixed_batch = shape[0]

    def with_graph(self, graph: Path | bytes) -> Self:
        return type(self)(self.path, self.card, self.threads, graph, self.sizes)

    def run(self, tiles: Tiles, outputs: list[str] | None = None) -> list[Any]:
        """The network's outputs. A fixed batch is filled up with repeats of the tiles."""
        tiles = tiles[np.arange(self.fixed_batch) % len(tiles)] if self.fixed_batch else tiles
        with self.explaining("it failed on tiles as its card describes them"):
            return self._session.run(outputs, {self._input: self._pixels(tiles)})

    def _pixels(self, tiles: Tiles) -> NDArray[Any]:
        if self.card.network_px != self.card.tile_px and tiles.shape[1] != self.card.network_px:
            tiles = _resized(tiles, self.card.network_px)
        planes: NDArray[Any] = tiles.transpose(0, 3, 1, 2)
        if self._input_type is not np.uint8:
            mean, std = np.array([self.card.mean, self.card.std], np.float32)[..., None, None]
            planes = planes.astype(np.float32, order="C")
            planes /= 255
            planes -= mean
            planes /= std
        pixels = planes if self._channels_first else planes.transpose(0, 2, 3, 1)
        return np.ascontiguousarray(pixels, self._input_type)

    def _finite(self, scores: NDArray[np.float32]) -> NDArray[np.float32]:
        if not np.isfinite(scores).all():
            raise self._misfit("it gave NaN or infinity for a tile: check its weights and its card")
        return scores

    def _misfit(self, reason: str) -> InputError:
        return InputError(f"{self.path}: {reason}")

    @contextmanager
    def explaining(self, what: str) -> Iterator[None]:
        try:
            yield
        except (LobuleError, MemoryError, OSError):
            raise
        except Exception as error:  # the runtime's errors have no common base class
            detail = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ", "", str(error))
            detail = re.sub(r"^Load model from .* failed:", "", detail)
            raise self._misfit(f"{what}: {' '.join(detail.split())[-300:]}") from None


def _fits(shape: list[int | None], sizes: tuple[int, ...]) -> bool:
    return len(shape) == len(sizes) and all(
        stated in (None, size) for stated, size in zip(shape, sizes, strict=True)
    )


def _resized(tiles: Tiles, side: int) -> Tiles:
    """Pillow's anti-aliased bilinear filter, which is what torchvision's Resize calls."""
    from PIL import Image

    bilinear = Image.Resampling.BILINEAR
    return np.array([Image.fromarray(tile).resize((side, side), bilinear) for tile in tiles])
