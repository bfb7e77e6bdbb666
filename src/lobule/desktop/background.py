"""Slow work on a thread, with its news brought to Tk's own thread."""

import tkinter as tk
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from lobule.core.errors import LobuleError
from lobule.core.progress import Progress

_POLL_MS = 40


class StoppedError(LobuleError):
    """The user stopped the work."""


class Background:
    """One piece of work at a time."""

    def __init__(self, widget: tk.Misc, show_progress: Progress) -> None:
        self._widget, self._show_progress = widget, show_progress
        self._pool = ThreadPoolExecutor(1)
        self._polling: str | None = None
        self._stopping = False
        self._latest = ("", 0, 1)

    @property
    def is_busy(self) -> bool:
        return self._polling is not None

    def start(
        self, stage: str, work: Callable[[Progress], Any], finished: Callable[[Future], None]
    ) -> None:
        self._stopping, self._latest = False, (stage, 0, 1)
        future = self._pool.submit(work, self._progress)

        def poll() -> None:
            if future.done():
                self._polling = None
                finished(future)
            else:
                self._show_progress(*self._latest)
                self._polling = self._widget.after(_POLL_MS, poll)

        self._polling = self._widget.after_idle(poll)

    def stop(self) -> None:
        self._stopping = True

    def close(self) -> None:
        """Waits, so that the store is not closed under a save."""
        self.stop()
        if self._polling:
            self._widget.after_cancel(self._polling)
        self._pool.shutdown()

    def _progress(self, stage: str, done: int, total: int) -> None:
        if self._stopping:
            raise StoppedError("stopped")
        self._latest = (stage, done, total)
