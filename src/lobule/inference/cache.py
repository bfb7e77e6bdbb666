"""What is worked out once for a network, and kept for the user."""

import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path


def entry(kind: str, key: str) -> Path:
    """In the user's cache or, where that cannot be written, in one for this process alone."""
    import platformdirs

    path = platformdirs.user_cache_path("lobule", appauthor=False) / kind / key
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
    is_usable = os.access(path.parent, os.W_OK) or os.access(path, os.R_OK)
    return path if is_usable else Path(_scratch().name, kind, key)


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="lobule-")


def cached(kind: str, key: str, fill: Callable[[Path], None]) -> Path:
    """A folder that `fill` has filled. One process makes it, and any others wait for that."""
    folder = entry(kind, key)
    if folder.is_dir():
        return folder
    from filelock import FileLock

    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.is_dir():
            scratch = folder.with_suffix(".partial")
            shutil.rmtree(scratch, ignore_errors=True)  # what a killed run left
            scratch.mkdir(0o700)
            try:
                fill(scratch)
                scratch.rename(folder)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    return folder
