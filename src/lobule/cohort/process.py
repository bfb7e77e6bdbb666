"""A process that runs task after task, and is replaced when one crashes or hangs it.

It is a plain subprocess, because `multiprocessing` would run a user's script again in it, and
refuses to start one from a Dask worker. Only this module and its copy in the child use the pipes.
"""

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
from threading import Lock, Thread
from typing import IO, Any

from lobule.core.errors import LobuleError
from lobule.core.progress import Progress

Task = Callable[[Any, Progress], Any]

_START_S = 300
_IDLE_S = 60
_BEAT_S = 0.2
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@dataclass(frozen=True)
class Lost:
    """Stands for the answer of a task that never gave one."""

    why: str


class TaskProcess:
    """Starts on first use. It ends with its parent, or after a minute with nothing to do."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None
        self._closed = False
        self._lock = Lock()

    def call(self, task: Task, argument: object, timeout: float) -> Any:
        """The task's answer, or `Lost` if it crashes twice or reports no progress for `timeout`."""
        # The first crash may be the doing of an earlier task, or of whoever killed the process.
        for _ in range(2):
            try:
                kind, answer = self._ask(task, argument, timeout)
            except Empty:
                self._kill()
                return Lost(f"made no progress for {timeout:g} s and was stopped (see --timeout)")
            if kind == "raised":
                raise answer
            if kind == "returned":
                return answer
            code = self._kill()
        cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        return Lost(f"crashed the process that read it, twice ({cause})")

    def close(self) -> None:
        """Safe from any thread: a call that is under way comes to an end."""
        self._closed = True
        self._kill()

    def _ask(self, task: Task, argument: object, timeout: float) -> tuple[str, Any]:
        if self._child and self._child.poll() is not None:
            self._kill()
        with self._lock:
            if self._closed:
                return "ended", None
            child = self._child = self._child or self._start()
        with suppress(OSError, ValueError):  # its end is reported among the replies
            _send(child.stdin, (task, argument))
        # The clock starts once the child has loaded the task's libraries.
        reply = self._next_reply(max(timeout, _START_S))
        while reply[0] == "working":
            reply = self._next_reply(timeout)
        return reply

    def _next_reply(self, timeout: float) -> tuple[str, Any]:
        # Second by second, so that a run which was suspended does not take its slides for hung.
        for _ in range(round(timeout) - 1):
            with suppress(Empty):
                return self._replies.get(timeout=1)
        return self._replies.get(timeout=1)

    def _start(self) -> subprocess.Popen[bytes]:
        path = os.pathsep.join(entry for entry in sys.path if entry)
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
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


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not get among the replies
    requests = _listen(os.fdopen(os.dup(0), "rb"), lambda _: os._exit(0))
    lock, last_beat = Lock(), 0.0

    def beat(*_: object) -> None:
        nonlocal last_beat
        with lock:
            if time.monotonic() - last_beat > _BEAT_S:
                last_beat = time.monotonic()
                _send(replies, ("working", None))

    with suppress(Empty, BrokenPipeError):
        while True:
            task, argument = requests.get(timeout=_IDLE_S)
            _send(replies, ("working", None))
            try:
                reply = ("returned", task(argument, beat))
            except LobuleError as error:
                reply = ("raised", error)
            _send(replies, reply)
    os._exit(0)


if __name__ == "__main__":
    _serve()
