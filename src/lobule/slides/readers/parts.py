"""The other files that a slide is made of, as the slide itself names them."""

import re
from pathlib import Path

from lobule.core.errors import InputError
from lobule.slides.formats import is_tiff

_MAX_INDEX_BYTES = 16 << 20
# The keys of a VMS, VMU or MRXS index whose values OpenSlide joins to the index's folder.
_NAMED_FILE = re.compile(
    rb"^\s*(?:ImageFile|MapFile|OptimisationFile|MacroImage|INDEXFILE|FILE_\d)[^=\n]*=(.*)", re.M
)


def files_of(path: Path, vendor: str) -> tuple[Path, ...]:
    """Every file of the slide at `path`, whose format OpenSlide calls `vendor`."""
    if vendor == "dicom":
        from lobule.slides.readers.dicom import series_files

        return series_files(path)
    if vendor == "mirax":
        index = path.with_suffix("") / "Slidedat.ini"
        return (path, index, *named_in(index))
    if vendor == "hamamatsu" and path.suffix.lower() != ".ndpi":
        return (path, *named_in(path))
    return (path,)


def named_in(index: Path) -> list[Path]:
    """The files that an index names and that exist. One outside its folder is refused.

    It may be another patient's.
    """
    with index.open("rb") as file:
        text = file.read(_MAX_INDEX_BYTES + 1)
    if is_tiff(text):  # an NDPI file under another name
        return []
    if len(text) > _MAX_INDEX_BYTES:
        raise InputError(f"{index.name} is too large to be a slide's index")
    names = {name.strip().decode(errors="surrogateescape") for name in _NAMED_FILE.findall(text)}
    if any("/" in name or "\\" in name for name in names):
        raise InputError(f"{index.name} may draw on files outside its folder, so it stays shut")
    return [index.parent / name for name in sorted(names) if (index.parent / name).is_file()]
