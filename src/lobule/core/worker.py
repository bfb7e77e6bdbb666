"""A process that runs task after task, and is replaced when one crashes or hangs it.

It is a plain subprocess, because `multiprocessing` would run a user's script again in it, and
refuses to start one from a Dask worker. Only this module and its copy in the child use the pipes.
"""

import math
import os
import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from threading import Event, Lock, Thread
from typing import IO, Any

from lobule.core.errors import LobuleError
from lobule.core.progress import Progress, silent
from lobule.core.reasons import Reason, because

Task = Callable[[Any, Progress], Any]

_START_S = 300
_IDLE_S = 60
_BEAT_S = 0.2
_GRACE_S = 3  # for a cancelled task to stop by itself
_CANCEL = "cancel"
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class CancelledError(Exception):
    """Raised in a task by its `progress`, so that it can put its things in order."""


@dataclass(frozen=True)
class Lost:
    """Stands for the answer of a task that never gave one: it hung, crashed or was cancelled."""

    why: Reason


class Worker:
    """Starts on first use. It ends with its parent, or after `idle_s` with nothing to do."""

    def __init__(self, niceness: int = 0, idle_s: float = _IDLE_S) -> None:
        self._settings = (niceness, idle_s)
        self._child: subprocess.Popen[bytes] | None = None
        self._closed = False
        self._lock = Lock()

    def call(
        self,
        task: Task,
        argument: object,
        timeout: float = math.inf,
        *,
        tries: int = 2,
        progress: Progress = silent,
        cancelled: Event | None = None,
    ) -> Any:
        """The task's answer, or `Lost`. `timeout` is the longest time without progress.

        A crash may be the doing of an earlier task, or of someone's `kill`: hence `tries`.
        """
        watch = _Watch(timeout, progress, cancelled or Event())
        crashes, is_fresh = 0, False
        while crashes < tries:
            kind, answer = self._ask(task, argument, watch)
            if kind == "raised":
                raise answer
            if kind == "returned":
                return answer
            code = 0 if kind == "cancelled" else self._kill()
            if watch.cancelled.is_set():
                return Lost(because("cancelled", "was cancelled"))
            if kind == "hung":
                template = "made no progress for {seconds:g} s and was stopped (see {@timeout})"
                return Lost(because("hung", template, seconds=timeout))
            # An idle process may have been leaving just as the task came.
            crashes, is_fresh = crashes + (kind == "ended" or is_fresh), True
        cause = (signal.strsignal(-code) or "") if code < 0 else f"exit code {code}"
        twice = ", twice" if tries == 2 else ""
        template = f"crashed the process that read it{twice} ({{cause}})"
        return Lost(because("crashed", template, cause=cause))

    def close(self) -> None:
        """Safe from any thread: a call that is under way comes to an end."""
        self._closed = True
        self._kill()

    def _ask(self, task: Task, argument: object, watch: "_Watch") -> tuple[str, Any]:
        if self._child and self._child.poll() is not None:
            self._kill()
        with self._lock:
            if self._closed:
                return "ended", None
            child = self._child = self._child or self._start()
        with suppress(OSError, ValueError):  # its end is reported among the replies
            _send(child.stdin, (task, argument))
        # The clock starts once the child has loaded the task's libraries.
        reply = watch.next_reply(child, self._replies, max(watch.timeout, _START_S))
        if reply[0] == "ended":
            return "unheard", None
        while reply[0] == "working":
            if reply[1]:
                watch.progress(*reply[1])
            reply = watch.next_reply(child, self._replies, watch.timeout)
        return reply

    def _start(self) -> subprocess.Popen[bytes]:
        path = os.pathsep.join(entry for entry in sys.path if entry)
        child = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve{self._settings}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD | {"PYTHONPATH": path},
        )
        self._replies = _listen(child.stdout, lambda replies: replies.put(("ended", None)))
        return child

    def _kill(self) -> int:
        with self._lock:
            child, self._child = self._child, None
        if child is None:
            return 0
        child.kill()
        with suppress(OSError):
            assert child.stdin
            child.stdin.close()
        with suppress(subprocess.TimeoutExpired):  # one that waits on a dead disk cannot end
            child.wait(5)
        return child.returncode or 0


@dataclass
class _Watch:
    timeout: float
    progress: Progress
    cancelled: Event
    deadline: float = math.inf

    def next_reply(
        self, child: "subprocess.Popen[bytes]", replies: SimpleQueue, timeout: float
    ) -> tuple[str, Any]:
        # Counted in steps, so that a run which was suspended does not take its tasks for hung.
        waited = 0.0
        while waited < timeout and time.monotonic() < self.deadline:
            if self.cancelled.is_set() and self.deadline == math.inf:
                self.deadline = time.monotonic() + _GRACE_S
                with suppress(OSError, ValueError):
                    _send(child.stdin, _CANCEL)
            with suppress(Empty):
                return replies.get(timeout=_BEAT_S)
            waited += _BEAT_S
        return "hung", None


def _send(pipe: IO[bytes] | None, message: object) -> None:
    assert pipe
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _listen(pipe: IO[bytes] | None, at_end: Callable[[SimpleQueue], object]) -> SimpleQueue:
    assert pipe
    messages: SimpleQueue = SimpleQueue()

    def read() -> None:
        try:
            with pipe, suppress(EOFError, pickle.UnpicklingError):
                while True:
                    messages.put(pickle.load(pipe))
        finally:
            at_end(messages)

    Thread(target=read, daemon=True).start()
    return messages


def serve(niceness: int, idle_s: float) -> None:
    """Run tasks from the parent process until it leaves. This is the child's whole life."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle
    if niceness and hasattr(os, "nice"):
        os.nice(niceness)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not get among the replies
    requests = _listen(os.fdopen(os.dup(0), "rb"), lambda _: os._exit(0))
    lock, last_beat, last_stage = Lock(), 0.0, ""

    def beat(stage: str, done: int, total: int) -> None:
        nonlocal last_beat, last_stage
        with lock:
            if not requests.empty():  # during a task, only a cancellation can come
                raise CancelledError
            if stage != last_stage or time.monotonic() - last_beat > _BEAT_S:
                last_beat, last_stage = time.monotonic(), stage
                try:
                    _send(replies, ("working", (stage, int(done), int(total))))
                except BrokenPipeError:
                    os._exit(0)

    with suppress(Empty, BrokenPipeError):
        while True:
            if (request := requests.get(timeout=idle_s)) == _CANCEL:
                continue
            _send(replies, ("working", None))
            last_stage = ""
            try:
                reply = ("returned", request[0](request[1], beat))
            except CancelledError:
                reply = ("cancelled", None)
            except LobuleError as error:
                reply = ("raised", error)
            _send(replies, reply)
    os._exit(0)
