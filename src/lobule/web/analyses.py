"""Analyses in the background, one at a time, with progress and a way to cancel."""

import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, Literal

from lobule.cases import running
from lobule.cases.case import Case
from lobule.web import worker
from lobule.web.guard import log

_GRACE_S = 3  # for a cancelled analysis to stop by itself
_CRASHED = "The analysis crashed, perhaps on a damaged file. Nothing else was harmed."

State = Literal[
    "idle", "waiting", "running", "finished", "cancelled", "failed", "interrupted", "elsewhere"
]


@dataclass(frozen=True)
class Analysis:
    state: State
    message: str = ""
    done: int = 0
    total: int = 0

    @property
    def is_active(self) -> bool:
        return self.state in ("waiting", "running")


@dataclass
class _Job:
    case_id: str
    again: bool
    status: Analysis = Analysis("waiting", "Waiting for its turn")
    cancelled: threading.Event = field(default_factory=threading.Event)


class Analyses:
    def __init__(self, store: str | None, model: Path | None) -> None:
        self._settings = (store, model)
        self._jobs: dict[str, _Job] = {}
        self._lock = threading.Lock()
        self._queue = ThreadPoolExecutor(1)
        self._process: BaseProcess | None = None
        self._pipe: Any = None
        self._is_closed = False

    def start(self, case_id: str, again: bool = False) -> Analysis:
        with self._lock:
            job = self._jobs.get(case_id)
            if not (job and job.status.is_active):
                job = self._jobs[case_id] = _Job(case_id, again)
                self._queue.submit(self._run, job)
            return job.status

    def status(self, case: Case) -> Analysis:
        job = self._jobs.get(case.id)
        if job and (job.status.is_active or job.status.state in ("failed", "cancelled")):
            return job.status
        state = running.state(case)
        if job and state == "interrupted":  # `case` was read just before the job ended
            return job.status
        return job.status if job and state == "idle" else Analysis(state, running.NOTICES[state])

    def cancel(self, case_id: str) -> None:
        """Returns once the analysis has let go of the case."""
        if job := self._jobs.get(case_id):
            with self._lock:
                job.cancelled.set()
                if job.status.state == "waiting":
                    job.status = Analysis("cancelled", "The analysis was cancelled.")
            while job.status.is_active:
                time.sleep(0.02)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._process:
                self._process.kill()
        self._queue.shutdown(cancel_futures=True)

    def _run(self, job: _Job) -> None:
        try:
            with self._lock:
                if job.cancelled.is_set() or self._is_closed:
                    return
                job.status = Analysis("running", "Starting")
                self._ensure_worker()
            self._pipe.send((job.case_id, job.again))
            state, message = self._follow(job)
        except (EOFError, OSError):
            self._stop_worker()
            state, message = "failed", _CRASHED
        if state == "fault":
            log.error("%s", message)
            state, message = "failed", _CRASHED
        if state != "finished" and job.cancelled.is_set():
            state, message = "cancelled", "The analysis was cancelled."
        job.status = Analysis(state, message)

    def _follow(self, job: _Job) -> tuple[Any, str]:
        deadline = None
        while True:
            if job.cancelled.is_set() and deadline is None:
                self._pipe.send(worker.CANCEL)
                deadline = time.monotonic() + _GRACE_S
            if deadline and time.monotonic() > deadline:
                raise TimeoutError
            if self._pipe.poll(0.1):
                state, message, done, total = self._pipe.recv()
                if state != "running":
                    return state, message
                job.status = Analysis(state, message, int(done), int(total))

    def _ensure_worker(self) -> None:
        if self._process and self._process.is_alive():
            return
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        process = context.Process(target=worker.work, args=(theirs, *self._settings), daemon=True)
        process.start()
        theirs.close()
        self._process = process

    def _stop_worker(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()
