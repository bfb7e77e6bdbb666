"""A data set: labelled pictures or annotated slides, and whose they are."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from lobule.core.errors import InputError
from lobule.core.labels import whole_number


@dataclass(frozen=True, slots=True)
class Item:
    """A picture with a label, or a slide with the file of its annotations."""

    file: str
    """As the user knows it: relative to the folder, or as the manifest spells it."""
    patient: str | None
    label: str | None = None
    annotations: str | None = None
    mpp: float | None = None
    source: str | None = None
    """The laboratory or data set. Like `mpp`, it comes from a manifest."""


@dataclass(frozen=True)
class PatchScale:
    """The size and scale of a set's patches, where its files state no scale."""

    side_px: int
    mpp: float
    is_certain: bool
    """If not, it is assumed only of pictures of just this size, and the user is told."""


@dataclass(frozen=True)
class Dataset:
    folder: Path
    items: tuple[Item, ...]
    notes: tuple[str, ...] = ()
    name: str = "the user's own"
    limits: tuple[str, ...] = ()
    """What a model that learned from a published set cannot be known to do."""
    patch_scale: PatchScale | None = None

    def only(self, roles: dict[str, str], *wanted: str) -> "Dataset":
        """The data set without the patients whose role, by `patient_key`, is not `wanted`."""
        patients = dict.fromkeys(item.patient for item in self.items)
        role = {name: roles.get(patient_key(str(name))) for name in patients}
        items = tuple(item for item in self.items if role[item.patient] in wanted)
        if not items:
            raise InputError(f"the splits name no {wanted[0]} patient of {self.folder}")
        notes = self.notes
        if unused := [name for name in role if role[name] is None]:
            notes += (
                f"{len(unused):,} patient(s) in no split were left out, such as {unused[0]}.",
            )
        return replace(self, items=items, notes=notes)


def patient_key(name: str) -> str:
    """A patient's id as it is compared: `p1` is `P1`, and `007` is a spreadsheet's `7`."""
    return re.sub(r"^0+(?=\d+$)", "", whole_number(name.strip().casefold()))
