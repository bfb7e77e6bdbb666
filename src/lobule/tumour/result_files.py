"""Telling a result's files from slides and annotations, in a folder that may hold both."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from lobule.core.errors import MissingFileError
from lobule.core.reasons import because
from lobule.core.versioned import Format

_Stored = TypeVar("_Stored")
RESULT_FILE = "result.json"
GUIDE_FILE = "dissection.pdf"


@dataclass(frozen=True)
class ResultKind:
    command: str
    record_file: str
    """A folder counts as finished when, and only when, it holds this."""
    data_file: str
    """A file that every such result has, and no folder of a user's is likely to."""
    others: str
    """A pattern for the names of the rest."""

    def owns(self, name: str) -> bool:
        return name in (self.record_file, self.data_file) or bool(re.fullmatch(self.others, name))

    def read(self, folder: Path, stored_as: Format[_Stored]) -> _Stored:
        path = folder / self.record_file
        if not path.is_file():
            template = f"{{folder}} holds no finished result of lobule {self.command}"
            raise MissingFileError(because("missing_file", template, folder=str(folder)))
        return stored_as.read(path.read_bytes(), str(path))


MAP = ResultKind(
    "map",
    RESULT_FILE,
    "map.npz",
    r"(overlay|mask)\.png|(thumbnail|closeups)\.jpg|(tiles|pieces)\.csv|regions(-scene-\d+)?\.geojson"
    r"|dissection\.(pdf|geojson)",
)
CELLS = ResultKind(
    "cells",
    "cells.json",
    "cells.npz",
    r"overlay\.png|(cells|regions)\.csv|(cells|regions)(-scene-\d+)?\.geojson",
)
TILES = ResultKind(
    "tiles", "tiles.json", "tiles.h5", r"overlay\.png|tiles\.csv|x\d+_y\d+\.(png|jpg)"
)


def result_files(names: Collection[str]) -> set[str]:
    """Of the names of a folder's files, those of a result, even one that has lost a file."""
    return {
        name
        for kind in (MAP, CELLS, TILES)
        if len({kind.record_file, kind.data_file, "overlay.png"}.intersection(names)) >= 2
        for name in filter(kind.owns, names)
    }
