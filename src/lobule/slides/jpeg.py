"""Asking libjpeg whether a JPEG is whole. Pillow and imagecodecs drop its warnings."""

import re

import simplejpeg

ZERO_RUN = bytes(64)

_LOST_DATA = re.compile(r"premature end|bad (huffman|arithmetic) code|instead of RST", re.I)
_SEGMENT = re.compile(rb"\xff([\xc0-\xfe])(..)", re.DOTALL)
_START_OF_SCAN, _END_OF_IMAGE = b"\xda", b"\xff\xd9"


def jpeg_damage(data: bytes) -> str | None:
    """The decoder's complaint about a JPEG that has lost some of its picture, or else None.

    Whole files from cameras draw warnings too: of padding between segments, odd scan parameters
    or an unknown JFIF version. libjpeg gives only its first warning, and takes the data after a
    hole for padding, so such a warning counts where the scans have a hole of zeros.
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
