"""Telling a file that has lost data from a whole one.

An interrupted copy often has its full length, with zeros where the rest should be.
"""

import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import simplejpeg

from lobule.core.errors import InputError
from lobule.core.reasons import because

MIN_ZERO_RUN = 64
"""No compressed data ends in as many zeros."""
_STEP = 1 << 20
_BLACK_EDGE = 0.6
_PROBES = 2048
_FEW_PIXELS = 12


ZERO_RUN = bytes(MIN_ZERO_RUN)

_LOST_DATA = re.compile(r"premature end|bad (huffman|arithmetic) code|instead of RST", re.I)
_SEGMENT = re.compile(rb"\xff([\xc0-\xfe])(..)", re.DOTALL)
_START_OF_SCAN, _END_OF_IMAGE = b"\xda", b"\xff\xd9"


def half_copied(path: Path) -> InputError:
    """The refusal of a file that has zeros in place of its data."""
    template = "{name} is damaged or truncated: it has zeros for data, as an interrupted copy does"
    return InputError(because("half_copied", template + "; copy it again", name=path.name))


@contextmanager
def mapped(path: Path) -> Iterator[mmap.mmap]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield data


def zeros_from(path: Path) -> int | None:
    """Where the zeros at the file's end begin, if there are `MIN_ZERO_RUN` of them."""
    with path.open("rb") as file:
        size = end = file.seek(0, 2)
        step = MIN_ZERO_RUN
        while end:
            start = file.seek(max(0, end - step))
            block = file.read(end - start)
            if block != bytes(len(block)):
                end = start + len(block.rstrip(b"\0"))
                break
            end, step = start, _STEP
    return end if size - end >= MIN_ZERO_RUN else None


def breaks_off(path: Path, zeros: int, pixels: range, least: int, row: int) -> bool:
    """Whether uncompressed `pixels` end in `least` bytes of black that is no part of the picture.

    A round view tapers into its black surround, and a black frame is as deep above as below.
    """
    missing = pixels.stop - max(zeros, pixels.start)
    if missing < least:
        return False
    with mapped(path) as data:
        last_row = data[max(pixels.start, zeros - row) : zeros]
        frame = range(pixels.start, pixels.start + missing * 4 // 5)
        is_framed = not any(
            data[at : min(at + _STEP, frame.stop)].strip(b"\0") for at in frame[::_STEP]
        )
    return not last_row or not (is_framed or last_row.count(0) >= _BLACK_EDGE * len(last_row))


def has_hole(path: Path, pixels: range, least: int, row: int) -> bool:
    """Whether `least` bytes or more of uncompressed `pixels` are zeros that no picture would have.

    A black area has an outline. Lost bytes begin or end within a row, beside a row that is whole.
    """

    def is_torn(stretch: bytes) -> bool:
        kept = len(stretch.rstrip(b"\0"))
        is_within_row = kept > row and -kept % row >= _FEW_PIXELS
        is_whole = bytes(_FEW_PIXELS) not in stretch[kept - row : kept]
        return is_within_row and is_whole and len(stretch) - kept >= least

    starts = pixels[:: row * max(1, least // 2 // row, len(pixels) // _PROBES // row)]
    with mapped(path) as data:
        is_black = {
            at: not any(data[at : at + _FEW_PIXELS]) and data[at : at + row] == bytes(row)
            for at in starts
        }
        return any(
            is_torn(data[max(before - row, pixels.start) : min(after + least, pixels.stop)])
            if is_black[after]
            else is_torn(
                data[max(before - least, pixels.start) : min(after + 2 * row, pixels.stop)][::-1]
            )
            for before, after in pairwise(starts)
            if is_black[before] != is_black[after]
        )


def require_whole_picture(path: Path, format: str, height: int) -> None:
    """Refuse a picture that ends in zeros, from which its decoder would make up the rest."""
    if (zeros := zeros_from(path)) is None:
        return
    with mapped(path) as data:
        if format == "bmp":
            size, start = (int.from_bytes(data[at : at + 4], "little") for at in (2, 10))
            pixels = range(start, min(size or len(data), len(data)))
            row = max(1, len(pixels) // height)
            is_whole = not breaks_off(path, zeros, pixels, 2 * row, row)
        elif format == "webp":
            is_whole = int.from_bytes(data[4:8], "little") + 8 - zeros < MIN_ZERO_RUN
        else:
            ends = {"png": b"IEND\xaeB`\x82", "gif": b"\0;", "jpeg2000": b"\xff\xd9"}
            is_whole = data[max(0, zeros - 8) : zeros].endswith(ends[format])
    if not is_whole:
        raise half_copied(path)


def jpeg_damage(data: bytes) -> str | None:
    """The decoder's complaint about a JPEG that has lost some of its picture, or else None.

    Pillow and imagecodecs drop these. Whole files from cameras draw warnings too: of padding, odd
    scan parameters or an unknown JFIF version. libjpeg gives only its first warning, and takes the
    data after a hole for padding, so such a warning counts where the scans have a hole of zeros.
    """
    try:
        simplejpeg.decode_jpeg(data, "GRAY", min_height=1, min_width=1, min_factor=8)
    except ValueError as error:
        if _LOST_DATA.search(str(error)) or ZERO_RUN in _scans(data).rstrip(b"\0"):
            return str(error)
    return None


def _scans(data: bytes) -> bytes:
    """The coded picture, without the metadata and previews before and after it."""
    start = 2
    while (segment := _SEGMENT.search(data, start)) and segment[1] != _START_OF_SCAN:
        start = segment.start(2) + int.from_bytes(segment[2])
    return data[start : data.find(_END_OF_IMAGE, start)]
