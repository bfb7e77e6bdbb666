"""Choosing a reader for a file, and what the file says about itself."""

import struct
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lobule.core.errors import InputError, MissingFileError, describe
from lobule.core.reasons import because
from lobule.slides import formats
from lobule.slides.finding import find_slides, is_folder
from lobule.slides.reader import Box, Reader, Scene, UnreadableAreaError
from lobule.slides.readers.picture import PictureReader, scale_of_picture
from lobule.slides.readers.truncation import zeros_from
from lobule.slides.scale import Scale, given_scale, why_unusable
from lobule.slides.slide import Slide

MAX_SIDE_PX = 1_000_000
_PICTURE_STARTS = (b"\x89PNG", b"\xff\xd8\xff")
# What the readers' libraries raise on a damaged header.
_DAMAGE = (
    UnreadableAreaError,
    ArithmeticError,
    AttributeError,
    LookupError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
    struct.error,
)


def open_slide(path: Path | str, mpp: float | None = None) -> Slide:
    """Open a slide or a picture. `mpp`, in microns per pixel, overrides what the file states."""
    path = Path(path)
    given = None if mpp is None else given_scale(mpp)
    if is_folder(path):
        next(path.iterdir(), None)  # one that cannot be listed says why
        found = find_slides([path])
        if len(found) > 1:
            raise InputError(f"{path} holds {len(found)} slides: name one of them")
        path = found[0]
    if not path.exists():
        what = "is a link that leads nowhere" if path.is_symlink() else "does not exist"
        raise MissingFileError(because("missing_file", "{path} " + what, path=str(path)))
    formats.refuse_foreign(path)
    try:
        reader = _reader(path)
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{path.name} is damaged or truncated: {describe(error)}") from error
    width, height, _ = reader.levels[0]
    if not 0 < min(width, height) <= max(width, height) <= MAX_SIDE_PX:
        reader.close()
        raise InputError(
            f"{path.name} is {width:,} x {height:,} pixels; a side may have 1 to {MAX_SIDE_PX:,}"
        )
    return Slide(path, reader, given)


def usable_scale(path: Path) -> Scale | None:
    """The scale that a file states, if it can be true. A plain picture is not decoded for it."""
    if path.suffix.lower() in (".png", ".jpg", ".jpeg"):
        with suppress(InputError, OSError):  # it may be another format under that name
            stated = scale_of_picture(path)
            return stated if stated and stated.is_plausible else None
    with open_slide(path) as slide:
        return slide.scale


def _reader(path: Path) -> Reader:
    with path.open("rb") as file:
        header = file.read(formats.HEADER_BYTES)
    if not header:
        raise InputError(f"{path.name} is empty")
    is_mirax = path.suffix.lower() == ".mrxs"  # the file itself is only a JPEG preview
    if header.startswith(_PICTURE_STARTS) and not is_mirax:
        return _picture(path)
    if is_tiff := formats.is_tiff(header):
        formats.refuse_renamed(path, header)
    if is_tiff and path.suffix.lower() == ".svs":
        from lobule.slides.readers.tiff_opening import open_plain_aperio

        if reader := open_plain_aperio(path):
            return reader
    from lobule.slides.readers.scanners import open_scanners

    if reader := open_scanners(path):
        if is_tiff and (zeros_from(path) or not _ends_are_readable(reader)):
            _refuse_if_truncated(path)
        if len({level[:2] for level in reader.levels}) == len(reader.levels) or not is_tiff:
            return reader
        reader.close()  # it took focal planes or scenes for levels
    if is_tiff:
        from lobule.slides.readers.tiff_opening import open_tiff

        return open_tiff(path)
    if is_mirax:
        raise InputError(f"{path.name} needs its data folder, {path.stem}, beside it")
    if formats.is_dicom(header):
        raise InputError(f"{path.name} is a DICOM file that is damaged or holds no whole slide")
    return _picture(path)


def _picture(path: Path) -> Reader:
    first = PictureReader(path)
    if first.frames == 1:
        return first
    from lobule.slides.readers.scenes import Part, as_one, require_few

    require_few(path, first.frames)
    frames = [first, *(PictureReader(path, frame) for frame in range(1, first.frames))]
    return as_one([Part(frame, 1, t=number) for number, frame in enumerate(frames)])


def _ends_are_readable(reader: Reader) -> bool:
    try:
        for number, level in enumerate(reader.levels):
            reader.read(number, Box(level.width - 1, level.height - 1, 1, 1))
    except UnreadableAreaError:
        return False
    return True


def _refuse_if_truncated(path: Path) -> None:
    import tifffile

    from lobule.slides.readers.tiff_truncation import require_whole

    with tifffile.TiffFile(path) as tiff:
        require_whole(path, tiff)


@dataclass(frozen=True, kw_only=True)
class SlideFacts:
    """Without any of the file's text fields, which may name a patient."""

    file: str
    format: str
    files: int
    width: int
    height: int
    bounds: tuple[int, ...]
    levels: tuple[dict[str, float], ...]
    mpp: float | None
    mpp_x: float | None
    mpp_y: float | None
    scale_source: str | None
    scale_problem: str | None
    colour_profile: bool
    synthetic: bool
    scenes: tuple[Scene, ...]
    notes: tuple[str, ...]


def inspect_slide(path: Path | str, mpp: float | None = None) -> SlideFacts:
    """The format, size, levels, scenes and scale of a slide or picture."""
    with open_slide(path, mpp) as slide:
        scale = slide.scale
        return SlideFacts(
            file=slide.name,
            format=slide.format,
            files=len(slide.files),
            width=slide.width,
            height=slide.height,
            bounds=tuple(slide.bounds),
            levels=tuple(level._asdict() for level in slide.levels),
            mpp=scale.mpp if scale else None,
            mpp_x=scale.mpp_x if scale else None,
            mpp_y=scale.mpp_y if scale else None,
            scale_source=scale.source if scale else None,
            scale_problem=None if scale else str(why_unusable(slide.stated_scale)),
            colour_profile=slide.has_colour_profile,
            synthetic=slide.synthetic,
            scenes=slide.scenes,
            notes=tuple(map(str, slide.notes)),
        )
