"""How a grid's places are grouped into blocks, and how work on those goes on over threads."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from lobule.core.progress import Progress
from lobule.tissue.canvas import read_ahead

_Item = TypeVar("_Item")
_Done = TypeVar("_Done")


def neighbours(block_rows: NDArray, block_columns: NDArray) -> list[NDArray[np.intp]]:
    """The indices of the places in each block, given each place's block; in reading order."""
    if not len(block_rows):
        return []
    blocks = block_rows * (block_columns.max() + 1) + block_columns
    order = np.argsort(blocks, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(blocks[order])) + 1)


def work_through(
    work: Callable[[_Item], _Done],
    items: Iterable[_Item],
    threads: int,
    progress: Progress,
    stage: str,
    total: int,
    size: Callable[[_Done], int] = lambda _: 1,
) -> Iterator[_Done]:
    """What `work` makes of each item, in order. Each answer is `size` of the `total`."""
    progress(stage, done := 0, total)
    for answer in read_ahead(work, items, threads):
        yield answer
        progress(stage, done := done + size(answer), total)
