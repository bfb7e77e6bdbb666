"""Which store an address names."""

import os
import re
from pathlib import Path

from lobule.cases.store.base import Store, StoreError
from lobule.cases.store.sqlite import SqliteStore
from lobule.core.extras import require

VARIABLE = "LOBULE_STORE"
FILE_NAME = "cases.db"


def open_store(address: str | os.PathLike[str] | None = None, create: bool = True) -> Store:
    text = os.fspath(address or os.environ.get(VARIABLE, "")).strip()
    if not text:
        import platformdirs

        return SqliteStore(
            platformdirs.user_data_path("lobule", appauthor=False) / FILE_NAME, create
        )
    if re.match(r"mongodb(\+srv)?://", text):
        require("mongodb", "A MongoDB store")
        from lobule.cases.store.mongo import MongoStore

        return MongoStore(text, create)
    text = text.removeprefix("sqlite:///")
    # A mistyped address must not become a local file, least of all one named after a password.
    if re.search(r"^\W?[A-Za-z][\w+.-]+:|://|:[^/\\]*@", text):
        raise StoreError(
            "a store is a file, a folder, sqlite:///PATH, mongodb://... or mongodb+srv://..."
        )
    path = Path(text).expanduser()
    is_folder = path.is_dir() or (not path.exists() and (not path.suffix or text[-1] in "/\\"))
    return SqliteStore(path / FILE_NAME if is_folder else path, create)


def place_beside(store: Store, name: str) -> Path:
    """Where a store keeps files such as its tables and its queue.

    For what belongs to no one case. A server's store has it in the user's data folder.
    """
    if isinstance(store, SqliteStore):
        return Path(f"{store.where}-{name}")
    import platformdirs

    return platformdirs.user_data_path("lobule", appauthor=False) / name
