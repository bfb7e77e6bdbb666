"""Cases in one SQLite file, and their files in a private folder beside it.

It uses the rollback journal and not a write-ahead log, which would keep deleted rows for as long
as any reader stayed, and which does not work on a network share.
"""

import os
import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePath
from typing import IO

from lobule.cases.attachment import Bundle
from lobule.cases.case import Case, ConflictError
from lobule.cases.store.base import MissingStoreError, Store, StoreError, check_version, to_row

APPLICATION_ID = 0x4C4F424C  # "LOBL"
WAIT_SECONDS = 60

# Step n takes a store from schema version n to n + 1. Add steps; never change one.
MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        f"PRAGMA application_id = {APPLICATION_ID}",
        """CREATE TABLE cases (
            id TEXT PRIMARY KEY, position TEXT NOT NULL UNIQUE, revision INTEGER NOT NULL,
            search TEXT NOT NULL, summary TEXT NOT NULL, document TEXT NOT NULL)""",
        "CREATE TABLE erasing (id TEXT PRIMARY KEY)",
    ),
    (
        "ALTER TABLE cases ADD COLUMN rules INTEGER NOT NULL DEFAULT 1",
        "CREATE INDEX cases_by_rules ON cases (rules)",
        "CREATE TABLE transfers (id TEXT PRIMARY KEY, document TEXT NOT NULL)",
    ),
)


def _private_folder(folder: Path) -> None:
    for missing in reversed([p for p in (folder, *folder.parents) if not p.exists()]):
        missing.mkdir(0o700, exist_ok=True)
        _sync_folder(missing.parent)


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows neither allows nor needs it
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def _remove(folder: Path) -> None:
    while folder.exists():
        with suppress(FileNotFoundError):  # another process is removing it too
            shutil.rmtree(folder)


class SqliteStore(Store):
    def __init__(self, path: Path, create: bool = True) -> None:
        self._path = path.resolve()
        self._files = self._path.with_name(f"{self._path.name}-files")
        self.where = str(self._path)
        if not (create or (self._path.is_file() and self._path.stat().st_size)):
            raise MissingStoreError(self.where)
        if not self._path.exists():
            _private_folder(self._path.parent)
            self._path.touch(0o600)
        self._migrate()
        self.finish_erasures()

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        """One per operation, so that threads share nothing."""
        address = sqlite_uri(self._path, "rw")
        try:
            with closing(
                sqlite3.connect(address, WAIT_SECONDS, isolation_level=None, uri=True)
            ) as db:
                yield db
        except sqlite3.Error as error:
            raise StoreError(f"the store at {self.where} cannot be used: {error}") from error

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._connection() as db:
            db.execute("PRAGMA synchronous = EXTRA")
            db.execute("PRAGMA secure_delete = ON")
            db.execute("BEGIN IMMEDIATE")
            yield db
            db.execute("COMMIT")

    def _version(self, db: sqlite3.Connection) -> int:
        owner, version, tables = db.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if owner != APPLICATION_ID and (owner or tables):
            raise StoreError(f"{self.where} is another program's database, not a store of cases")
        check_version(version, len(MIGRATIONS), self.where)
        return version

    def _migrate(self) -> None:
        with self._connection() as db:
            if self._version(db) == len(MIGRATIONS):
                return
        self._path.chmod(0o600)  # it may have been made, empty, by something else
        with self._writing() as db:
            for step in MIGRATIONS[self._version(db) :]:
                for statement in step:
                    db.execute(statement)
            db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def insert(self, cases: Iterable[Case]) -> None:
        with self._writing() as db:
            try:
                db.executemany(
                    "INSERT INTO cases"
                    " VALUES (:id, :position, :revision, :search, :summary, :document, :rules)",
                    map(to_row, cases),
                )
            except sqlite3.IntegrityError as error:
                raise ConflictError("a case with this id is already in the store") from error

    def replace_all(self, cases: Sequence[tuple[Case, int]]) -> int:
        rows = [to_row(case) | {"expected": revision} for case, revision in cases]
        with self._writing() as db:
            return db.executemany(
                "UPDATE cases SET revision = :revision, search = :search, summary = :summary,"
                " document = :document, rules = :rules WHERE id = :id AND revision = :expected",
                rows,
            ).rowcount

    def assessed_before(self, rules: int) -> list[str]:
        with self._connection() as db:
            return [one for (one,) in db.execute("SELECT id FROM cases WHERE rules < ?", [rules])]

    def _note_transfer(self, transfer_id: str, document: str) -> None:
        with self._writing() as db:
            db.execute("INSERT INTO transfers VALUES (?, ?)", [transfer_id, document])

    def _transfers(self) -> list[str]:
        with self._connection() as db:
            return [one for (one,) in db.execute("SELECT document FROM transfers")]

    def forget_transfer(self, transfer_id: str) -> None:
        with self._writing() as db:
            db.execute("DELETE FROM transfers WHERE id = ?", [transfer_id])

    def _document(self, case_id: str) -> str | None:
        with self._connection() as db:
            row = db.execute("SELECT document FROM cases WHERE id = ?", [case_id]).fetchone()
        return row and row[0]

    def _summaries(
        self, words: list[str], marks: Sequence[str], after: str, limit: int, skip: int
    ) -> list[str]:
        has_a_mark = " OR ".join(["instr(summary, ?)"] * len(marks)) or "TRUE"
        with self._connection() as db:
            rows = db.execute(
                f"SELECT summary FROM cases WHERE position < ? AND ({has_a_mark})"
                f" {'AND instr(search, ?) ' * len(words)}"
                "ORDER BY position DESC LIMIT ? OFFSET ?",
                [after, *marks, *words, limit, skip],
            )
            return [summary for (summary,) in rows]

    def put_file(self, case_id: str, bundle_id: str, name: str, chunks: Iterable[bytes]) -> None:
        path = self._files / case_id / bundle_id / name
        _private_folder(path.parent)
        path.touch(0o600)
        with path.open("wb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        _sync_folder(path.parent)

    def open_file(self, case_id: str, bundle_id: str, name: str) -> IO[bytes]:
        return (self._files / case_id / bundle_id / name).open("rb")

    @contextmanager
    def folder(self, case_id: str, bundle: Bundle) -> Iterator[Path]:
        yield self._files / case_id / bundle.id

    def drop_files(self, case_id: str, bundle_id: str) -> None:
        _remove(self._files / case_id / bundle_id)
        with suppress(OSError):  # unless it holds more
            (self._files / case_id).rmdir()

    def _mark_for_erasure(self, case_id: str) -> None:
        with self._writing() as db:
            db.execute("INSERT OR IGNORE INTO erasing VALUES (?)", [case_id])
            db.execute("DELETE FROM cases WHERE id = ?", [case_id])

    def finish_erasures(self) -> None:
        with self._connection() as db:
            pending = db.execute("SELECT id FROM erasing").fetchall()
        if not pending:
            return
        for (case_id,) in pending:
            if self._document(case_id) is None:  # it may have been imported again meanwhile
                _remove(self._files / case_id)
        try:
            with self._connection() as db:
                # `secure_delete` misses the copies of a row that stay behind when a page is split.
                db.execute("VACUUM")
            with self._writing() as db:
                db.executemany("DELETE FROM erasing WHERE id = ?", pending)
            self.awaits_rewriting = False
        except StoreError:  # it needs the store's size in free space; the next opening tries again
            self.awaits_rewriting = True

    def close(self) -> None:
        """Nothing is held open between operations."""


def sqlite_uri(path: PurePath, mode: str) -> str:
    """SQLite refuses a host in a URI, so a Windows share's server goes into the path."""
    place = path.as_uri().removeprefix("file://")
    return f"file://{'' if place.startswith('/') else '//'}{place}?mode={mode}"
