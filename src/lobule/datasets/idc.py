"""The public patch set "Breast Histopathology Images", which is known by its files' names."""

import re
from dataclasses import replace
from pathlib import Path

from lobule.datasets.dataset import Dataset, Item, PatchScale
from lobule.datasets.splits import ROLE_NAMES

NAME = "Breast Histopathology Images (Cruz-Roa et al. 2014; Janowczyk and Madabhushi 2016)"
LIMITS = (
    "Every training slide came from a woman with invasive ductal carcinoma. How often a wholly "
    "benign biopsy is flagged, and how other tumour types score, cannot be read from them.",
    "The scale of 8 µm per pixel is inferred from the public files, which do not state it.",
)
_SCALE = PatchScale(side_px=50, mpp=8.0, is_certain=True)
_FILE_NAME = re.compile(r"(?P<patient>[^_]+)_idx5_x\d+_y\d+_class(?P<label>[01])\.", re.IGNORECASE)
_PATIENTS = range(8863, 16897)


def _parsed(file: str) -> re.Match[str] | None:
    return _FILE_NAME.match(file.rpartition("/")[2])


def public_patient(file: str) -> str | None:
    """The number under which a patch's patient was published, if the file is one of the set's."""
    named = _parsed(file)
    is_public = named and named["patient"].isdecimal() and int(named["patient"]) in _PATIENTS
    return named["patient"] if named and is_public else None


def from_download(folder: Path, files: list[str]) -> Dataset | None:
    """The patches, if all the files are the set's. The download holds each twice."""
    if not files or not all(map(_parsed, files)):
        return None
    paths = [file.split("/") for file in files]
    once = {path[-1]: path for path in sorted(paths, key=len, reverse=True)}
    # A class folder outranks the label in a name: a patch that was moved has been labelled anew.
    by_folder = all(map(_is_in_class_folder, paths))
    items = [
        Item("/".join(path), named["patient"], path[-2] if by_folder else named["label"])
        for name, path in once.items()
        if (named := _parsed(name))
    ]
    copies = len(paths) - len(once)
    notes = (f"{copies:,} second copies of patches were left out.",) if copies else ()
    return Dataset(folder, tuple(sorted(items, key=lambda item: item.file)), notes)


def described(dataset: Dataset) -> Dataset:
    """The data set, with this set's name, limits and scale if it is it, or may be it."""
    if all(_parsed(item.file) for item in dataset.items):
        return replace(dataset, name=NAME, limits=LIMITS, patch_scale=_SCALE)
    if {item.label for item in dataset.items} <= {"0", "1"}:
        return replace(dataset, patch_scale=replace(_SCALE, is_certain=False))
    return dataset


def _is_in_class_folder(path: list[str]) -> bool:
    folder = path[-2].lower() if len(path) > 1 else None
    return folder in ("0", "1") or folder not in (None, path[-1].split("_")[0], *ROLE_NAMES)
