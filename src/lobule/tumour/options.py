"""What a user may ask of a slide's analysis."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Literal

from lobule.core.errors import InputError, MissingFileError
from lobule.core.files import file_sha256
from lobule.core.reasons import because
from lobule.inference.precision import Precision
from lobule.tissue.photograph import check_scale_settings

Within = Literal["tissue", "tumour"]
MAX_OVERLAP = 0.875


def check_threshold(threshold: float) -> None:
    if not 0 < threshold < 1:
        raise InputError("the threshold must lie between 0 and 1")


@dataclass(frozen=True, kw_only=True)
class _Choices:
    """None leaves the choice to the slide and the model's card."""

    mpp: float | None = None
    field_width: str | None = None
    objective: float | None = None
    field_number: float | None = None
    threshold: float | None = None
    look: Literal["full", "quick"] = "full"
    overlap: float | None = None
    views: int | None = None
    precision: Precision = "auto"

    def __post_init__(self) -> None:
        if self.mpp is not None:
            object.__setattr__(self, "mpp", float(self.mpp))
        check_scale_settings(self.mpp, self.field_width, self.objective, self.field_number)
        if self.threshold is not None:
            check_threshold(self.threshold)
        if self.look not in ("full", "quick"):
            raise InputError("the look must be full or quick")
        if self.overlap is not None and not 0 <= self.overlap <= MAX_OVERLAP:
            raise InputError(f"the overlap must be from 0 to {MAX_OVERLAP}, such as 0.5 for half")
        if self.views not in (None, 1, 2, 4, 8):
            raise InputError("views must be 1, 2, 4 or 8")
        if self.precision not in ("auto", "full"):
            raise InputError("precision must be auto or full")


@dataclass(frozen=True, kw_only=True)
class Settings(_Choices):
    """The options as a result keeps them."""

    mask_sha256: str | None = None


@dataclass(frozen=True, kw_only=True)
class SlideOptions(_Choices):
    mask: Path | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.mask is not None:
            if not Path(self.mask).is_file():
                missing = because("missing_file", "{path}: no such mask", path=str(self.mask))
                raise MissingFileError(missing)
            object.__setattr__(self, "mask", Path(self.mask).absolute())

    def at_scale(self, mpp: float | None) -> "SlideOptions":
        """With one slide's own scale, if it has one, in place of the scale given for all."""
        return self if mpp is None else self.with_scale(mpp)

    def with_scale(self, mpp: float | None) -> "SlideOptions":
        """None leaves the scale to the file."""
        return replace(self, mpp=mpp, field_width=None, objective=None, field_number=None)

    def settings(self) -> Settings:
        chosen = {one.name: getattr(self, one.name) for one in fields(_Choices)}
        return Settings(**chosen, mask_sha256=file_sha256(self.mask) if self.mask else None)
