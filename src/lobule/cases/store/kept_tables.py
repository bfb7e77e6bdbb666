"""Uploaded tables of many patients, which belong to no one case. Each is a folder of its own."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import IO, TYPE_CHECKING

import msgspec

from lobule.cases.case import NotFoundError, now
from lobule.cases.details import one_line
from lobule.cases.ids import ID_PATTERN, Id, new_id
from lobule.cases.store.locks import clear, guarded, is_guarded
from lobule.core.errors import InputError
from lobule.core.files import write_whole
from lobule.core.versioned import Format

if TYPE_CHECKING:
    from lobule.tables.table import Table

RECORD, CONTENT = "table.json", "content"


@dataclass(frozen=True)
class KeptTable:
    id: Id
    name: str
    rows: int
    added: datetime
    sheet: str | None = None
    columns: str | None = None
    """How the user named them, as for `read_table`."""
    accept_error: float | None = None
    """The choice that the page opens its results with, as for `classify`."""
    format_version: int = 4


# Version 2 may name a sheet, 3 the columns, and 4 the accepted error.
_FORMAT = Format(KeptTable, [dict, dict, dict])


def read_record(content: bytes) -> KeptTable:
    return _FORMAT.read(content, "a kept table's record")


def _read(kept: KeptTable, content: Path) -> "Table":
    from lobule.cytology.reading import read_table

    return read_table(content, name=kept.name, columns=kept.columns, sheet=kept.sheet)


def _recorded(kept: KeptTable, content: Path, columns: str | None) -> KeptTable:
    """Nothing is recorded unless the table can be read that way."""
    kept = replace(kept, columns=one_line(columns or "") or None)
    kept = replace(kept, rows=len(_read(kept, content)))
    write_whole(content.with_name(RECORD), msgspec.json.encode(kept))
    return kept


class KeptTables:
    """A folder counts once it holds its record, which is written last and removed first."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def __contains__(self, table_id: str) -> bool:
        return bool(re.match(ID_PATTERN, table_id)) and (self._folder / table_id / RECORD).exists()

    @contextmanager
    def arriving(self, table_id: str = "") -> Iterator[Path]:
        """A private path to write a table to, and then to `keep`. Otherwise it is removed."""
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        with guarded(self._folder / (table_id or new_id())) as folder:
            try:
                (folder / CONTENT).touch(0o600)
                yield folder / CONTENT
            finally:
                if not (folder / RECORD).exists():
                    shutil.rmtree(folder)

    def keep(
        self, arrived: Path, name: str, sheet: str | None = None, columns: str | None = None
    ) -> KeptTable:
        name = one_line(name)[:255] or "table"
        return _recorded(KeptTable(arrived.parent.name, name, 0, now(), sheet), arrived, columns)

    def name_columns(self, table_id: str, columns: str | None) -> KeptTable:
        """Keep these names for a table's columns. A blank goes back to the file's own header."""
        return _recorded(self.get(table_id), self.content(table_id), columns)

    def accept_error(self, table_id: str, error: float | None) -> KeptTable:
        """Keep this choice with a table. None stands for the model's own thresholds."""
        kept = replace(self.get(table_id), accept_error=error)
        write_whole(self._home(table_id) / RECORD, msgspec.json.encode(kept))
        return kept

    def restore(self, table: KeptTable, content: IO[bytes]) -> None:
        with self.arriving(table.id) as path:
            with path.open("wb") as file:
                shutil.copyfileobj(content, file)
            write_whole(path.with_name(RECORD), msgspec.json.encode(table))

    def list(self) -> tuple[KeptTable, ...]:
        found = []
        for record in self._folder.glob(f"*/{RECORD}"):
            with suppress(InputError):  # one that cannot be read must not hide the others
                found.append(self.get(record.parent.name))
        return tuple(sorted(found, key=lambda table: table.added, reverse=True))

    def get(self, table_id: str) -> KeptTable:
        return read_record((self._home(table_id) / RECORD).read_bytes())

    def content(self, table_id: str) -> Path:
        return self._home(table_id) / CONTENT

    def read(self, table_id: str, columns: str | None = None) -> "Table":
        """Read a kept table.

        `columns` holds for this reading alone, and builds on the names that are kept.
        """
        from lobule.cytology.reading import with_columns

        table = _read(self.get(table_id), self.content(table_id))
        return with_columns(table, columns) if columns else table

    def delete(self, table_id: str) -> None:
        home = self._home(table_id)
        (home / RECORD).unlink()
        shutil.rmtree(home)

    def sweep(self) -> None:
        """Remove what a kill left of an upload or a deletion."""
        for folder in self._folder.glob("?????-?????"):
            # In this order: an upload writes its record before it lets go of its folder.
            if not is_guarded(folder) and folder.name not in self:
                clear(folder)

    def _home(self, table_id: str) -> Path:
        if table_id not in self:
            raise NotFoundError("there is no such table")
        return self._folder / table_id
