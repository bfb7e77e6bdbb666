"""The diagnoses of slides in the slide folder. No row of a table leads out of that folder."""

from pathlib import Path

from lobule.cases.store.models import DiagnosedFolder
from lobule.core.errors import InputError
from lobule.datasets.labels import NO_TUMOUR
from lobule.datasets.manifest import is_table, read_manifest
from lobule.learning.diagnoses import Diagnoses, read_diagnoses
from lobule.web.slide_folder import SlideFolder


def columns_of(folder: SlideFolder, name: str) -> list[str]:
    """The headings of a table of diagnoses, but for that of its files. A folder has none."""
    if not is_table(path := folder.located(name)):
        return []
    manifest = read_manifest(path)
    for file in manifest.files:
        _require_inside(folder, path.parent / Path(file).expanduser())
    return [name for name in manifest.sheet.cells.columns if name != manifest.file_column]


def diagnoses_in(folder: SlideFolder, asked: DiagnosedFolder) -> Diagnoses:
    """They name no tumour classes, which are the user's to choose."""
    columns_of(folder, asked.path)  # before anything that its rows name is looked for
    found = read_diagnoses(folder.located(asked.path), [NO_TUMOUR], asked.label, asked.group, None)
    if found.embedded is not None:
        raise InputError("that holds embeddings, and no slides: give it to lobule learn")
    for path in (*(one.path for one in found.entries), *found.outlines):
        if path and path.exists():
            _require_inside(folder, path)
    return found


def _require_inside(folder: SlideFolder, path: Path) -> None:
    if not folder.holds(path):
        raise InputError(f"{path.name} lies outside the slide folder, so it stays shut")
