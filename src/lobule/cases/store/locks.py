"""Locks that die with their process, which tell work under way from what a kill left behind."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from lobule.cases.ids import new_id

if TYPE_CHECKING:
    from filelock import BaseFileLock

_ANY_ID = "?????-?????"


@contextmanager
def held(lock: Path) -> Iterator[None]:
    """Hold the lock for the block, and then remove its file."""
    try:
        with _file_lock(lock):
            yield
    finally:
        with suppress(OSError):  # on Windows, another process may have it open
            lock.unlink()


def is_held(lock: Path) -> bool:
    """Whether a live process holds the lock. Another user's counts as held."""
    if not lock.exists():
        return False
    try:
        with _file_lock(lock).acquire(blocking=False):
            return False
    except OSError:  # filelock's Timeout is one
        return True


def _file_lock(lock: Path) -> "BaseFileLock":
    from filelock import FileLock  # slow to import, and most commands take no lock

    # A web request may release on another thread than the one that acquired.
    return FileLock(lock, mode=0o600, thread_local=False)


@contextmanager
def guarded(folder: Path) -> Iterator[Path]:
    """Make a private folder, which `is_guarded` while the block runs."""
    with held(_lock_of(folder)):
        folder.mkdir(0o700)
        yield folder


def is_guarded(folder: Path) -> bool:
    return is_held(_lock_of(folder))


def clear(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):  # it may be another user's
        _lock_of(folder).unlink()


@contextmanager
def scratch_folder(case_id: str = "") -> Iterator[Path]:
    """A private temporary folder. After a kill, the next opening of a store removes it."""
    name = f"lobule-{case_id or new_id()}-{new_id()}"
    with guarded(Path(tempfile.gettempdir(), name)) as folder:
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def clear_scratch(of_case: str = "") -> None:
    """All of a case's temporary folders, or else those of any case that nobody is using."""
    for folder in Path(tempfile.gettempdir()).glob(f"lobule-{of_case or _ANY_ID}-*"):
        if folder.is_dir() and not is_guarded(folder):
            clear(folder)
        elif of_case:
            shutil.rmtree(folder, ignore_errors=True)


def _lock_of(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.lock")
