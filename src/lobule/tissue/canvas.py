"""The scanned part of a slide, seen at one physical resolution."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from lobule.slides.reader import Box
from lobule.slides.slide import Pixels, Slide

_NEAR_SCALE = 0.06

_Item = TypeVar("_Item")
_Done = TypeVar("_Done")


class Canvas:
    def __init__(self, slide: Slide, mpp: float, averaged: bool = False) -> None:
        scale = slide.require_scale()
        self.slide, self.mpp, self._averaged = slide, mpp, averaged
        self._step_x, self._step_y = mpp / scale.mpp_x, mpp / scale.mpp_y
        self.width = max(1, math.ceil(slide.bounds.width / self._step_x - 0.5))
        self.height = max(1, math.ceil(slide.bounds.height / self._step_y - 0.5))
        self.box = Box(0, 0, self.width, self.height)
        step = min(self._step_x, self._step_y)
        self.level = slide.level_for(step)
        self.shrink = step / slide.levels[self.level].downsample
        """How many of the level's pixels, along a side, go into one of the canvas."""

    @classmethod
    def near(cls, slide: Slide, mpp: float) -> "Canvas":
        """Or at a nearby scale where whole pixels are averaged, which is several times faster."""
        exact, scale = cls(slide, mpp), slide.require_scale()
        whole = max(1, round(exact.shrink))
        if scale.mpp_x != scale.mpp_y or abs(whole / exact.shrink - 1) > _NEAR_SCALE:
            return exact
        return cls(slide, mpp * whole / exact.shrink, averaged=True)

    def read(self, box: Box) -> Pixels:
        left, top = self.slide.bounds[:2]
        area = (
            left + box.x * self._step_x,
            top + box.y * self._step_y,
            box.width * self._step_x,
            box.height * self._step_y,
        )
        return self.slide.read(area, (box.width, box.height), self._averaged)

    def level0_edges(self, x_edges: NDArray, y_edges: NDArray) -> tuple[NDArray, NDArray]:
        """Edges that span the canvas, as whole level-0 pixels that span the slide's bounds."""
        left, top, width, height = self.slide.bounds
        return (
            left + np.append(np.round(x_edges[:-1] * self._step_x), width).astype(np.int64),
            top + np.append(np.round(y_edges[:-1] * self._step_y), height).astype(np.int64),
        )


def read_ahead(
    read: Callable[[_Item], _Done], items: Iterable[_Item], threads: int
) -> Iterator[_Done]:
    """`map` on other threads. Unlike `Executor.map`, it holds only a few results at a time."""
    with ThreadPoolExecutor(threads) as pool:
        waiting: deque[Future[_Done]] = deque()
        for item in items:
            waiting.append(pool.submit(read, item))
            if len(waiting) > threads + 1:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
