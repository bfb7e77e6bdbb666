"""What is still to be analysed, a file for each case, so that a restart forgets nothing."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import msgspec

from lobule.cases.case import Id
from lobule.core.errors import InputError
from lobule.core.files import write_whole
from lobule.core.versioned import Format


@dataclass(frozen=True)
class Order:
    case_id: Id
    asked: datetime
    again: bool = False
    cells: tuple[int, ...] = ()
    """The attachments whose cells are wanted."""
    store: str = ""
    """One folder may serve several MongoDB stores."""
    format_version: int = 1

    def with_later(self, later: "Order") -> "Order":
        cells = tuple(dict.fromkeys(self.cells + later.cells))
        return replace(self, again=self.again or later.again, cells=cells)


class Orders:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def list(self) -> list[Order]:
        """Oldest first."""
        found = []
        for path in self._folder.glob("*.json"):
            with suppress(InputError, OSError):  # its case then offers to be analysed
                found.append(Format(Order).read(path.read_bytes(), path.name))
        return sorted(found, key=lambda order: order.asked)

    def keep(self, order: Order) -> None:
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        write_whole(self._folder / f"{order.case_id}.json", msgspec.json.encode(order))

    def drop(self, case_id: str) -> None:
        with suppress(OSError):  # one that stays finds its work done
            (self._folder / f"{case_id}.json").unlink()
