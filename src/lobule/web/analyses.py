"""Analyses in the background, one at a time, in a queue that outlasts the server."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from lobule.cases import running
from lobule.cases.case import Case, now
from lobule.cases.details import as_label
from lobule.cases.store.address import place_beside
from lobule.cases.store.base import Store
from lobule.core.errors import InputError, reason_of
from lobule.core.reasons import Reason
from lobule.core.worker import Worker
from lobule.web.guard import log
from lobule.web.orders import Order, Orders
from lobule.web.worker import Fault, Request, assess

_NICENESS = 10  # so that the viewer stays quick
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


_CANCELLED = Analysis("cancelled", "The analysis was cancelled.")


@dataclass(frozen=True)
class Queued:
    case: str
    title: str
    analysis: Analysis


@dataclass
class _Job:
    title: str
    order: Order
    later: Order | None = None
    """Asked for while it ran, and so perhaps for a file or a scale that it has not seen."""
    status: Analysis = Analysis("waiting", "Waiting for its turn")
    cancelled: threading.Event = field(default_factory=threading.Event)


class Analyses:
    def __init__(self, store: Store, address: str | None, model: Path | None) -> None:
        self._store, self._settings = store, (address, model)
        self._orders = Orders(place_beside(store, "queue"))
        self._jobs: dict[str, _Job] = {}
        self._lock = threading.Lock()
        self._queue = ThreadPoolExecutor(1)
        self._worker = Worker(_NICENESS)
        self._is_closed = False
        self.ended = 0

    def resume(self) -> None:
        for order in self._orders.list():
            with suppress(InputError):  # a damaged case
                if case := self._store.find(order.case_id):
                    self._enqueue(case, order)
                elif order.store == self._store.where:
                    self._orders.drop(order.case_id)

    def start(
        self, case: Case, again: bool = False, measures: tuple[tuple[int, str], ...] = ()
    ) -> Analysis:
        return self._enqueue(case, Order(case.id, now(), again, measures, self._store.where))

    def queued(self) -> list[Queued]:
        """What runs, what waits and what has failed, in the order of asking."""
        with self._lock:
            jobs = [Queued(case_id, job.title, job.status) for case_id, job in self._jobs.items()]
        return [
            job
            for job in jobs
            # A case that another program deleted leaves no name here.
            if job.analysis.is_active or (job.analysis.state == "failed" and self._exists(job.case))
        ]

    def status(self, case: Case) -> Analysis:
        job = self._jobs.get(case.id)
        if job and (job.status.is_active or job.status.state in ("failed", "cancelled")):
            return job.status
        state = running.state(case)
        if job and state == "interrupted":  # `case` was read just before the job ended
            return job.status
        return job.status if job and state == "idle" else Analysis(state, running.NOTICES[state])

    def cancel(self, case_id: str) -> None:
        """Returns once the analysis has let go of the case. A failure is forgotten."""
        with self._lock:
            if not (job := self._jobs.get(case_id)):
                return
            job.cancelled.set()
            if job.status.state == "waiting":
                self._end(job, _CANCELLED)
            elif job.status.state == "failed":
                del self._jobs[case_id]
        while job.status.is_active:
            time.sleep(0.02)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        self._worker.close()
        self._queue.shutdown(cancel_futures=True)

    def _exists(self, case_id: str) -> bool:
        with suppress(InputError):
            return self._store.find(case_id) is not None
        return False

    def _enqueue(self, case: Case, order: Order) -> Analysis:
        if (leaving := self._jobs.get(case.id)) and leaving.cancelled.is_set():
            self.cancel(case.id)
        with self._lock:
            job = self._jobs.get(case.id)
            if job and job.status.is_active:
                job.later = job.later.with_later(order) if job.later else order
                self._orders.keep(job.order.with_later(job.later))
                return job.status
            self._orders.keep(order)
            self._jobs.pop(case.id, None)
            job = self._jobs[case.id] = _Job(case.title, order)
            self._queue.submit(self._run, job)
            return job.status

    def _run(self, job: _Job) -> None:
        with self._lock:
            if job.cancelled.is_set() or self._is_closed:
                return None
            job.order, job.later = job.order.with_later(job.later or job.order), None
            job.status = Analysis("running", "Starting")
        while True:
            outcome = self._outcome(job)
            with self._lock:
                if self._is_closed:  # its order stays, for the next start
                    job.status = Analysis("interrupted")
                    return None
                if job.later is None or job.cancelled.is_set():
                    return self._end(job, outcome)
                # What was cut short, as by a new scale, is still wanted.
                is_done = outcome.state == "finished"
                job.order = job.later if is_done else job.order.with_later(job.later)
                job.later = None

    def _end(self, job: _Job, status: Analysis) -> None:
        self._orders.drop(job.order.case_id)
        job.status = status
        self.ended += 1

    def _outcome(self, job: _Job) -> Analysis:
        def show(stage: str, done: int, total: int) -> None:
            job.status = Analysis("running", stage, done, total)

        request = Request(*self._settings, job.order)
        try:
            end = self._worker.call(
                assess, request, tries=1, progress=show, cancelled=job.cancelled
            )
        except OSError as error:  # no process could be started
            end = reason_of(error)
        if isinstance(end, Fault):
            log.error("%s", end.traceback)
        if end is None:
            return Analysis("finished")
        if job.cancelled.is_set():
            return _CANCELLED
        return Analysis("failed", end.words(as_label) if isinstance(end, Reason) else _CRASHED)
