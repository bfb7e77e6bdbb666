"""What a user may ask of any analysis of a slide."""

import os
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self, TypedDict

from lobule.core.errors import InputError, MissingFileError
from lobule.core.files import file_sha256
from lobule.core.reasons import because
from lobule.inference.card import SHIPPED
from lobule.inference.precision import Precision
from lobule.results.region import RegionFinder
from lobule.tissue.photograph import check_scale_settings

Location = str | os.PathLike[str]
UNRECORDED = {"recorded": False}
"""Metadata of an option that is not among a result's settings, such as where a model lies."""


def absolute(location: Location | None) -> Path | None:
    """A path that means the same file in a worker with another working folder."""
    return None if location is None else Path(location).absolute()


def model_location(location: Location | None) -> Path | None:
    """As `absolute`, but the name of Lobule's own model stays, unless a file has that name."""
    is_name = str(location) == SHIPPED and not Path(SHIPPED).exists()
    return Path(SHIPPED) if is_name else absolute(location)


class Keywords(TypedDict, total=False):
    """The options that every public function on slides takes as keywords."""

    mpp: float | None
    field_width: str | None
    objective: float | None
    field_number: float | None
    mask: Location | None
    precision: Precision


@dataclass(frozen=True, kw_only=True)
class Options:
    """The checked options of an analysis, which adds its own in a subclass.

    None leaves a choice to the slide or the model. Options are sent to other processes.
    """

    mpp: float | None = None
    field_width: str | None = None
    objective: float | None = None
    field_number: float | None = None
    precision: Precision = "auto"
    mask: Any = field(default=None, metadata=UNRECORDED)
    """The path of a picture, or of a file of outlines, of the area to examine."""
    model: Any = field(default=None, metadata=UNRECORDED)
    """A model in place of the analysis's own."""

    def __post_init__(self) -> None:
        if self.mpp is not None:
            object.__setattr__(self, "mpp", float(self.mpp))
        check_scale_settings(self.mpp, self.field_width, self.objective, self.field_number)
        if self.precision not in ("auto", "full"):
            raise InputError("precision must be auto or full")
        if self.mask is not None and not Path(self.mask).is_file():
            missing = because("missing_file", "{path}: no such mask", path=str(self.mask))
            raise MissingFileError(missing)
        object.__setattr__(self, "mask", absolute(self.mask))
        if isinstance(self.model, str | os.PathLike):
            object.__setattr__(self, "model", model_location(self.model))

    def with_scale(self, mpp: float | None) -> Self:
        """The same options with this scale in place of any other. None leaves it to the file."""
        return replace(self, mpp=mpp, field_width=None, objective=None, field_number=None)

    def settings(self) -> dict[str, Any]:
        """The options as a result records them."""
        names = [one.name for one in fields(self) if one.metadata.get("recorded", True)]
        settings = {name: getattr(self, name) for name in names}
        return settings | {"mask_sha256": file_sha256(self.mask) if self.mask else None}

    def region_finder(self, threads: int) -> RegionFinder | None:
        """The earlier analysis that these options ask for, to find the region of interest."""
        return None
