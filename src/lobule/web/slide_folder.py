"""A folder of slides that may be opened by name, and that no name or link leads out of."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import openslide

from lobule.cases.attachments.intake import names_a_table, slides_in
from lobule.cases.case import Case, NotFoundError
from lobule.cases.service import MAX_PAGE, MAX_SEARCH, Cases
from lobule.cases.store.files import broken_links
from lobule.core.errors import InputError, MissingFileError
from lobule.datasets.manifest import is_table
from lobule.slides.formats import SUFFIXES, is_tiff
from lobule.slides.opening import open_slide
from lobule.slides.readers.parts import named_in
from lobule.slides.slide import printable


@dataclass(frozen=True)
class FolderEntry:
    name: str
    path: str
    size_bytes: int | None  # None for a folder


class SlideFolder:
    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise MissingFileError(f"{root} is not a folder")
        self.root = root.resolve()

    def entries(self, name: str = "", tables: bool = False) -> list[FolderEntry]:
        """The folders, then the slides or else the tables, that lie directly in a folder."""
        folder = self.located(name)
        if not folder.is_dir():
            raise NotFoundError("that is not a folder")
        found = [
            path
            for path in sorted(folder.iterdir(), key=lambda path: path.name.casefold())
            if not path.name.startswith(".") and self.holds(path)
        ]
        slides = [path for path in found if path.suffix.lower() in SUFFIXES and path.is_file()]
        data = {path.with_suffix("") for path in slides if path.suffix.lower() == ".mrxs"}
        files = [*filter(is_table, found)] if tables else slides
        return [
            FolderEntry(
                printable(path.name),
                printable(path.relative_to(self.root).as_posix()),
                None if path.is_dir() else path.stat().st_size,
            )
            for path in (*(one for one in found if one.is_dir() and one not in data), *files)
        ]

    def slides_below(self, name: str) -> list[str]:
        """The slides in and below a folder, by the names that `slide` takes."""
        folder = self.located(name)
        if not folder.is_dir():
            raise NotFoundError("that is not a folder")
        inside = filter(self.holds, slides_in(folder))
        return [path.relative_to(self.root).as_posix() for path in inside]

    def slide(self, name: str) -> Path:
        """A file to open, once it is certain that all its parts lie inside too."""
        path = self.located(name)
        if not path.is_file():
            raise NotFoundError("that is not a file")
        index, parts = _index_and_parts(path)
        if not all(map(self.holds, parts)):
            raise InputError(f"{path.name} may draw on files outside its folder, so it stays shut")
        if index and index.is_file():
            named_in(index)  # it refuses a name that leads elsewhere
        return path

    def located(self, name: str) -> Path:
        parts = [part for part in re.split(r"[/\\]", name) if part]
        is_plain = "\0" not in name and not any(part[0] == "." or ":" in part[:2] for part in parts)
        path = self.root.joinpath(*parts)
        # The same answer whether or not something of that name exists outside.
        if not (is_plain and self.holds(path) and path.exists()):
            raise NotFoundError("the slide folder has nothing of that name")
        return path.resolve()

    def holds(self, path: Path) -> bool:
        try:
            return path.resolve().is_relative_to(self.root)
        except (OSError, RuntimeError):  # a loop of links
            return False


def tried(folder: SlideFolder, name: str) -> Path:
    path = folder.slide(name)
    if not names_a_table(name):
        open_slide(path).close()
    return path


def _index_and_parts(path: Path) -> tuple[Path | None, list[Path]]:
    """The text file that names a slide's parts, and every file that OpenSlide may open for it."""
    if path.suffix.lower() == ".mrxs":
        data = path.with_suffix("")
        return data / "Slidedat.ini", [data, *data.glob("*")]
    vendor = openslide.OpenSlide.detect_format(path)  # it goes by content, whatever the suffix
    with path.open("rb") as file:
        is_index = vendor == "hamamatsu" and not is_tiff(file.read(4))
    beside = list(path.parent.iterdir()) if is_index or vendor in ("dicom", "trestle") else []
    return (path if is_index else None), beside


def title_of(file_name: str) -> str:
    """The accession number of a case that is made for a slide alone."""
    return Path(file_name).stem.strip()[:100] or "Slide"


def linked_case(cases: Cases, path: Path) -> tuple[Case, int]:
    """The case and attachment that this very slide is linked to. The first call makes them.

    One that has moved here from elsewhere is linked to its old case again.
    """
    from lobule.slides.fingerprint import has_checksum

    for summary in cases.list(title_of(path.name)[:MAX_SEARCH], limit=MAX_PAGE).cases:
        case = cases.get(summary.id)
        for one in case.attachments:
            files = [path.parent / name for name in one.files.sizes]
            is_here = one.link == str(path.parent) and path in files
            if is_here and all(map(Path.exists, files)) and has_checksum(files, one.sha256):
                return case, one.number
        for one in broken_links(case):
            with suppress(InputError):  # another slide of that name
                return cases.relink(case, one.number, path), one.number
    return cases.add_with(path, {"patient_id": title_of(path.name)}, link=True), 1
