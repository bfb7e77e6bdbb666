"""The one learning that may run or wait in the queue. Like an analysis, it outlasts the server."""

import threading
import time
from functools import partial

from lobule.cases.case import ConflictError
from lobule.cases.service import Cases
from lobule.cases.store.models import LearningJob
from lobule.web.queue.job_queue import WAITING, JobQueue, JobStatus
from lobule.web.queue.worker import learn

_IDLE = JobStatus("idle")


class Learner:
    def __init__(self, queue: JobQueue, cases: Cases, address: str | None) -> None:
        self._queue, self._cases, self._address = queue, cases, address
        self._cancelled, self._lock = threading.Event(), threading.Lock()
        self.status = _IDLE

    def resume(self) -> None:
        if (job := self._cases.models.job()) and job.store == self._cases.store.where:
            self._enqueue(job)

    def start(self, job: LearningJob) -> JobStatus:
        with self._lock:
            if self.status.is_active:
                raise ConflictError("a model is being learned already: wait for it, or cancel it")
            self._cases.models.begin(job)
            self._enqueue(job)
            return self.status

    def cancel(self) -> None:
        """Stop it, and wait until it has let go. A failure is forgotten."""
        with self._lock:
            self._cancelled.set()
            if self.status.state == "waiting":
                self._end(_IDLE)
            elif self.status.state != "running":
                self.status = _IDLE
        while self.status.state == "running":
            time.sleep(0.02)

    def _enqueue(self, job: LearningJob) -> None:
        self.status, self._cancelled = WAITING, threading.Event()
        self._queue.in_turn(partial(self._run, job, self._cancelled))

    def _run(self, job: LearningJob, cancelled: threading.Event) -> None:
        def show(stage: str, done: int, total: int) -> None:
            self.status = JobStatus("running", stage, done, total)

        with self._lock:
            if cancelled.is_set():
                return
            show("Starting", 0, 0)
        outcome = self._queue.outcome(learn, (self._address, job), show, cancelled)
        with self._lock:
            if self._queue.is_closed:  # its job stays, for the next start
                self.status = JobStatus("interrupted")
            else:
                self._end(_IDLE if outcome.state == "cancelled" else outcome)

    def _end(self, status: JobStatus) -> None:
        self._cases.models.end()
        self.status = status
