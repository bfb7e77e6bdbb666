"""Refusing a TIFF file that was cut short, whether it ends early or in zeros."""

import struct
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from lobule.core.errors import InputError
from lobule.slides.readers.truncation import (
    MIN_ZERO_RUN,
    breaks_off,
    half_copied,
    has_hole,
    mapped,
    zeros_from,
)


def require_whole(path: Path, tiff: tifffile.TiffFile) -> None:
    """Refuse a TIFF file that ends early, or has zeros in place of its data."""
    file, layout = tiff.filehandle, tiff.tiff
    pages: list[Any] = list(tiff.pages)
    links = [offset for page in pages for offset in page.subifds or ()]
    if pages and not tiff.is_ndpi and (last_link := tiff.pages.next_page_offset):
        file.seek(last_link)
        links += struct.unpack(layout.offsetformat, file.read(layout.offsetsize))
    ends = [link + 1 for link in links]
    zeros = zeros_from(path)
    if zeros and max([*links, *(page.offset for page in pages)], default=0) >= zeros:
        raise half_copied(path)
    if pages and max(ends, default=0) <= file.size:
        pages += [sub for page in pages if page.subifds for sub in page.pages]
    ends += [np.add(page.dataoffsets, page.databytecounts).max(initial=0) for page in pages]
    if not pages or max(ends) > file.size:
        raise InputError(f"{path.name} is truncated: copy or export it again")
    if zeros and any(_is_zeroed(path, page.aspage(), zeros) for page in pages):
        raise half_copied(path)
    if any(_has_hole(path, page) for page in pages):
        raise half_copied(path)


def _has_hole(path: Path, page: tifffile.TiffPage | tifffile.TiffFrame) -> bool:
    key = page.keyframe
    if not key or key.compression != tifffile.COMPRESSION.NONE or key.bitspersample < 8:
        return False
    offsets, counts = np.array(page.dataoffsets, np.int64), np.array(page.databytecounts, np.int64)
    offsets, counts = offsets[counts > 0], counts[counts > 0]
    row = (key.tilewidth or key.imagewidth) * key.shaped[-1] * key.bitspersample // 8
    if not (row and len(counts)) or ((offsets - offsets.min()) % row).any():
        return False  # its rows do not follow each other
    pixels = range(int(offsets.min()), int((offsets + counts).max()))
    return has_hole(path, pixels, row * (key.tilelength or 2), row)


def _is_zeroed(path: Path, page: tifffile.TiffPage, zeros: int) -> bool:
    offsets, counts = (np.array(each, np.int64) for each in (page.dataoffsets, page.databytecounts))
    # A table of tiles may end in zeros, for tiles that were never scanned, but then both do.
    is_table_cut = not counts.any() or ((offsets == 0) != (counts == 0)).any()
    for tag in page.tags.values():
        if tag.valueoffset + tag.valuebytecount - zeros >= min(MIN_ZERO_RUN, tag.valuebytecount):
            if tag.code == 270 and tag.valuebytecount > MIN_ZERO_RUN:  # the description
                return True
            if tag.code in (273, 279, 324, 325) and is_table_cut:
                return True
    end = int((offsets + counts).max(initial=0))
    if end - zeros < MIN_ZERO_RUN:
        return False
    if page.compression != tifffile.COMPRESSION.NONE:
        with mapped(path) as data:  # some writers pad a JPEG after its end mark
            return bool(offsets.max() >= zeros or data[zeros - 2 : zeros] != b"\xff\xd9")
    pixels = range(int(offsets[counts > 0].min()), end)
    if page.is_tiled:
        tile = int(counts.max())
        return breaks_off(path, zeros, pixels, tile, tile * -(-page.imagewidth // page.tilewidth))
    row = max(1, int(counts.sum()) // (page.imagelength * page.shaped[0]))
    return breaks_off(path, zeros, pixels, 2 * row, row)
