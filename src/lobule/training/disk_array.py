"""An array on disk, so that memory does not grow with the number of patches."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lobule.datasets.splits import Indices


class DiskArray:
    """Equal-shaped rows in a private file that vanishes with the process, however that ends."""

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike, folder: Path) -> None:
        self.shape, self.dtype, self.folder = shape, np.dtype(dtype), folder
        self._row_bytes = int(np.prod(shape)) * self.dtype.itemsize
        # Read with seeks, not mapped: mapped pages would count as the process's memory.
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115

    def __enter__(self) -> "DiskArray":
        return self

    def __exit__(self, *error: object) -> None:
        self._file.close()

    def append(self, rows: NDArray[Any]) -> None:
        self._file.seek(0, 2)
        self._file.write(np.ascontiguousarray(rows, self.dtype).data)

    def take(self, indices: Indices) -> NDArray[Any]:
        rows = np.empty((len(indices), *self.shape), self.dtype)
        for row, index in zip(rows, indices, strict=True):
            self._file.seek(int(index) * self._row_bytes)
            self._file.readinto(row.data)
        return rows

    def blocks(self, indices: Indices, size: int | None = None) -> Iterator[NDArray[Any]]:
        """The rows in order, by default about two megabytes at a time."""
        size = size or max(1, 2_000_000 // self._row_bytes)
        for start in range(0, len(indices), size):
            yield self.take(indices[start : start + size])
