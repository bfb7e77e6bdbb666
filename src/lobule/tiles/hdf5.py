"""`tiles.h5`, in the layout that CLAM and Trident read."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lobule.tiles.provenance import FORMAT, TileProvenance

_MPP_AT_1X = 10  # as Trident reckons it


def write_hdf5(
    coords: NDArray[np.int64],
    features: NDArray[np.float32] | None,
    made: TileProvenance,
    mpp: float,
    path: Path,
) -> None:
    """Trident finds a tile's area from the ratio of the magnifications, so they are not rounded."""
    import h5py

    slide, tile_px, name = made.slide, made.tiles.tile_px, Path(made.slide.file).stem
    level0_px = round(tile_px * mpp / slide.mpp_x)
    attributes = {
        "name": name,
        "patch_size": tile_px,
        "patch_size_level0": level0_px,
        "level0_magnification": _MPP_AT_1X / slide.mpp_x,
        "target_magnification": _MPP_AT_1X / mpp,
        "level0_width": slide.width,
        "level0_height": slide.height,
        "overlap": tile_px - made.tiles.stride_px,
        "mpp": mpp,
    }
    # CLAM cuts `patch_size` pixels of `patch_level`: for any other tile, a wrong area.
    if level0_px == tile_px:
        attributes["patch_level"] = 0
    # The file is not yet in its place, and cluster file systems often have no locks.
    with h5py.File(path, "w", locking=False) as file:
        file.attrs["format_version"] = FORMAT.version
        file.create_dataset("coords", data=coords).attrs.update(attributes)
        if features is not None and made.encoder and made.runtime:
            file.create_dataset("features", data=features).attrs.update(
                name=name, encoder=made.encoder.name, precision=made.runtime.precision
            )
