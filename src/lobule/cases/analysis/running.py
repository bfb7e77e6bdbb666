"""Telling an analysis that is under way from one whose process died."""

import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from lobule.cases.case import Case, OpenAnalysis
from lobule.cases.ids import new_id
from lobule.cases.store.locks import held, is_held

State = Literal["idle", "running", "elsewhere", "interrupted"]
NOTICES: dict[State, str] = {
    "idle": "",
    "running": "An analysis is under way.",
    "elsewhere": "An analysis was started on another machine, and has not finished.",
    "interrupted": "The last analysis was interrupted. Assess the case again.",
}


def _lock_file(run: OpenAnalysis) -> Path:
    return Path(tempfile.gettempdir(), f"lobule-run-{run.id}")


@contextmanager
def started() -> Iterator[OpenAnalysis]:
    run = OpenAnalysis(new_id(), socket.gethostname())
    with held(_lock_file(run)):
        yield run


def state(case: Case) -> State:
    if case.run is None:
        return "idle"
    if case.run.host != socket.gethostname():
        return "elsewhere"
    return "running" if is_held(_lock_file(case.run)) else "interrupted"
