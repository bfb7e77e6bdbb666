"""Analyses in the background, one at a time, in a queue that outlasts the server."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from lobule.cases.analysis import running
from lobule.cases.case import Case, named_by, now
from lobule.cases.details import as_label
from lobule.cases.store.base import Store
from lobule.cases.store.jobs import Job, StoredJobs
from lobule.core.errors import InputError, describe, reason_of
from lobule.core.progress import Progress
from lobule.core.reasons import Reason
from lobule.core.worker import Task, Worker
from lobule.web.guard import log
from lobule.web.queue.worker import Fault, Request, assess

_NICENESS = 10  # so that the viewer stays quick
_CRASHED = "The analysis crashed, perhaps on a damaged file. Nothing else was harmed."

State = Literal[
    "idle", "waiting", "running", "finished", "cancelled", "failed", "interrupted", "elsewhere"
]


@dataclass(frozen=True)
class JobStatus:
    state: State
    message: str = ""
    done: int = 0
    total: int = 0

    @property
    def is_active(self) -> bool:
        return self.state in ("waiting", "running")


WAITING = JobStatus("waiting", "Waiting for its turn")
_CANCELLED = JobStatus("cancelled", "The analysis was cancelled.")


@dataclass(frozen=True)
class Queued:
    case: str
    title: str
    analysis: JobStatus


@dataclass
class _Entry:
    title: str
    job: Job
    later: Job | None = None
    """Asked for while it ran, and so perhaps for a file or a scale that it has not seen."""
    status: JobStatus = WAITING
    cancelled: threading.Event = field(default_factory=threading.Event)


class JobQueue:
    def __init__(self, store: Store, address: str | None, model: Callable[[], Path | None]) -> None:
        """`model` gives the one in use, and is asked as each analysis begins."""
        self._store, self._address, self._model = store, address, model
        self._stored = StoredJobs.beside(store)
        self._entries: dict[str, _Entry] = {}
        self._lock = threading.Lock()
        self._queue = ThreadPoolExecutor(1)
        self._worker = Worker(_NICENESS)
        self.is_closed = False
        self.ended = 0

    def resume(self) -> None:
        for job in self._stored.list():
            with suppress(InputError):  # a damaged case
                if case := self._store.find(job.case_id):
                    self._enqueue(case, job)
                elif job.store == self._store.where:
                    self._stored.drop(job.case_id)

    def start(
        self, case: Case, again: bool = False, measures: tuple[tuple[int, str], ...] = ()
    ) -> JobStatus:
        """Queue a case, or the one specimen that it stands for."""
        specimens = (named_by(case)[1],)
        return self._enqueue(
            case, Job(case.id, now(), again, measures, self._store.where, specimens)
        )

    def in_turn(self, work: Callable[[], None]) -> None:
        """Do other work after the analyses that wait now. It may call `outcome`."""
        self._queue.submit(work)

    def queued(self) -> list[Queued]:
        """What runs, what waits and what has failed, in the order of asking."""
        with self._lock:
            entries = [
                Queued(case_id, entry.title, entry.status)
                for case_id, entry in self._entries.items()
            ]
        return [
            entry
            for entry in entries
            # A case that another program deleted leaves no name here.
            if entry.analysis.is_active
            or (entry.analysis.state == "failed" and self._exists(entry.case))
        ]

    def status(self, case: Case) -> JobStatus:
        entry = self._entries.get(case.id)
        if entry and (entry.status.is_active or entry.status.state in ("failed", "cancelled")):
            return entry.status
        state = running.state(case)
        if entry and state == "interrupted":  # `case` was read just before the entry ended
            return entry.status
        return (
            entry.status if entry and state == "idle" else JobStatus(state, running.NOTICES[state])
        )

    def cancel(self, case_id: str) -> None:
        """Stop a case's analysis, and wait until it has let go. A failure is forgotten."""
        with self._lock:
            if not (entry := self._entries.get(case_id)):
                return
            entry.cancelled.set()
            if entry.status.state == "waiting":
                self._end(entry, _CANCELLED)
            elif entry.status.state == "failed":
                del self._entries[case_id]
        while entry.status.is_active:
            time.sleep(0.02)

    def close(self) -> None:
        with self._lock:
            self.is_closed = True
        self._worker.close()
        self._queue.shutdown(cancel_futures=True)

    def _exists(self, case_id: str) -> bool:
        with suppress(InputError):
            return self._store.find(case_id) is not None
        return False

    def _enqueue(self, case: Case, job: Job) -> JobStatus:
        if (leaving := self._entries.get(case.id)) and leaving.cancelled.is_set():
            self.cancel(case.id)
        with self._lock:
            entry = self._entries.get(case.id)
            if entry and entry.status.is_active:
                entry.later = entry.later.with_later(job) if entry.later else job
                self._stored.keep(entry.job.with_later(entry.later))
                return entry.status
            self._stored.keep(job)
            self._entries.pop(case.id, None)
            entry = self._entries[case.id] = _Entry(case.title, job)
            self._queue.submit(self._run, entry)
            return entry.status

    def _run(self, entry: _Entry) -> None:
        with self._lock:
            if entry.cancelled.is_set() or self.is_closed:
                return None
            entry.job, entry.later = entry.job.with_later(entry.later or entry.job), None
            entry.status = JobStatus("running", "Starting")
        while True:
            outcome = self._outcome(entry)
            with self._lock:
                if self.is_closed:  # its job stays, for the next start
                    entry.status = JobStatus("interrupted")
                    return None
                if entry.later is None or entry.cancelled.is_set():
                    return self._end(entry, outcome)
                # What was cut short, as by a new scale, is still wanted.
                is_done = outcome.state == "finished"
                entry.job = entry.later if is_done else entry.job.with_later(entry.later)
                entry.later = None

    def _end(self, entry: _Entry, status: JobStatus) -> None:
        self._stored.drop(entry.job.case_id)
        entry.status = status
        self.ended += 1

    def _outcome(self, entry: _Entry) -> JobStatus:
        def show(stage: str, done: int, total: int) -> None:
            entry.status = JobStatus("running", stage, done, total)

        try:
            request = Request(self._address, self._model(), entry.job)
        except (InputError, OSError) as error:
            return JobStatus("failed", describe(error, as_label))
        return self.outcome(assess, request, show, entry.cancelled)

    def outcome(
        self, task: Task, request: object, show: Progress, cancelled: threading.Event
    ) -> JobStatus:
        """Run one of `worker`'s tasks in the worker process."""
        try:
            end = self._worker.call(task, request, tries=1, progress=show, cancelled=cancelled)
        except OSError as error:  # no process could be started
            end = reason_of(error)
        if isinstance(end, Fault):
            log.error("%s", end.traceback)
        if end is None:
            return JobStatus("finished")
        if cancelled.is_set():
            return _CANCELLED
        return JobStatus("failed", end.words(as_label) if isinstance(end, Reason) else _CRASHED)
