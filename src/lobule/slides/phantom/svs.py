"""Writing a pyramid of JPEG tiles in the SVS layout."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import tifffile
from numpy.typing import NDArray

from lobule.core.files import replacing

TILE_PX = 256
JPEG_QUALITY = 80
Size = tuple[int, int]


def write_svs(
    path: Path,
    size: Size,
    factors: Iterable[int],
    tiles: Callable[[Size, int], Iterator[bytes]],
    thumbnail: NDArray[np.uint8],
    properties: str,
) -> Path:
    """Write a level for each of `factors`, and a thumbnail.

    `tiles` gives the encoded tiles, in reading order, of a level of this size and factor.
    """
    # Readers recognise the layout by its first word.
    header = f"Aperio layout\n{size[0]}x{size[1]} ({TILE_PX}x{TILE_PX}) JPEG/YCC Q={JPEG_QUALITY}"
    with replacing(path) as scratch, tifffile.TiffWriter(scratch, bigtiff=True) as tiff:
        for factor in factors:
            width, height = (max(side // factor, 1) for side in size)
            tiff.write(
                tiles((width, height), factor),
                shape=(height, width, 3),
                dtype=np.uint8,
                tile=(TILE_PX, TILE_PX),
                compression="jpeg",
                photometric="ycbcr",
                subsampling=(2, 2),
                description=f"{header}|{properties}" if factor == 1 else header,
                metadata=None,
            )
            if factor == 1:  # the second picture of an SVS file is its thumbnail
                tiff.write(thumbnail, description=header, metadata=None)
    return path
