"""Processes that read slides for the server, so that a native crash costs one request."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from lobule.core.errors import InputError, reason_of
from lobule.core.progress import Progress
from lobule.core.reasons import because
from lobule.core.worker import Lost, Worker
from lobule.inference.threads import usable_cores

Result = TypeVar("Result")
_MAX_PROCESSES = 4
_PATIENCE_S = 120
_IDLE_S = 3600


@dataclass
class _Lane:
    worker: Worker = field(default_factory=lambda: Worker(idle_s=_IDLE_S))
    thread: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1))
    pending: set[Future] = field(default_factory=set)
    is_used: bool = False

    def submit(self, work: Callable[[], Any]) -> Future:
        self.is_used = True
        self.pending.add(future := self.thread.submit(self._answer, work))
        future.add_done_callback(self.pending.discard)
        return future

    def _answer(self, work: Callable[[], Any]) -> Any:
        answer = self.worker.call(_run, work, _PATIENCE_S)
        if isinstance(answer, Lost):
            template = "this file stops the program that reads it, and is probably damaged"
            raise InputError(because(answer.why.code, template))
        return answer


class Decoders:
    """Work is a function of a module, and its arguments."""

    def __init__(self) -> None:
        self._lanes = [_Lane() for _ in range(min(usable_cores(), _MAX_PROCESSES))]

    def submit(self, work: Callable[..., Result], *arguments: object) -> "Future[Result]":
        return min(self._lanes, key=lambda lane: len(lane.pending)).submit(
            partial(work, *arguments)
        )

    async def run(self, work: Callable[..., Result], *arguments: object) -> Result:
        return await asyncio.wrap_future(self.submit(work, *arguments))

    async def run_in_all(self, work: Callable[..., object], *arguments: object) -> None:
        used = (lane.submit(partial(work, *arguments)) for lane in self._lanes if lane.is_used)
        await asyncio.gather(*map(asyncio.wrap_future, used), return_exceptions=True)

    def close(self) -> None:
        for lane in self._lanes:
            lane.worker.close()
            lane.thread.shutdown(cancel_futures=True)


def _run(work: Callable[[], Any], _: Progress) -> Any:
    try:
        return work()
    except OSError as error:
        raise InputError(reason_of(error)) from None
