"""Telling an analysis that is under way from one whose process died."""

import socket
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal

from lobule.cases.case import Case, Run, new_id

State = Literal["idle", "running", "elsewhere", "interrupted"]
NOTICES: dict[State, str] = {
    "idle": "",
    "running": "An analysis is under way.",
    "elsewhere": "An analysis was started on another machine, and has not finished.",
    "interrupted": "The last analysis was interrupted. Assess the case again.",
}


def _lock_file(run: Run) -> Path:
    return Path(tempfile.gettempdir(), f"lobule-run-{run.id}")


@contextmanager
def started() -> Iterator[Run]:
    # SQLite's lock is the standard library's one portable lock that dies with its process.
    run = Run(new_id(), socket.gethostname())
    _lock_file(run).touch(0o600, exist_ok=False)
    try:
        with closing(sqlite3.connect(_lock_file(run), isolation_level=None)) as lock:
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN EXCLUSIVE")
            yield run
    finally:
        _lock_file(run).unlink(missing_ok=True)


def state(case: Case) -> State:
    if case.run is None:
        return "idle"
    if case.run.host != socket.gethostname():
        return "elsewhere"
    address = f"{_lock_file(case.run).as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(address, timeout=0, uri=True)) as probe:
            probe.execute("PRAGMA user_version")
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            return "running"
    return "interrupted"
