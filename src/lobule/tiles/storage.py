"""The record of a set of tiles, and `tiles.h5`, in the layout that CLAM and Trident read."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lobule.core.versioned import Format
from lobule.inference.encoder import EncoderFeed
from lobule.results.folder import Layout
from lobule.results.provenance import Provenance
from lobule.tiles.choosing import Choice

_MPP_AT_1X = 10  # as Trident reckons it
_SAME_WIDTH = 0.02


@dataclass(frozen=True, kw_only=True)
class EncoderRecord:
    name: str
    sha256: str
    feed: EncoderFeed
    output: str
    pooling: str
    precision: str | None = None
    """None where 0.2.0 used int8, as it chose that for each slide and tile."""
    source: str | None = field(default=None, compare=False)
    """What `load_encoder` opens it by. The same weights may lie elsewhere on another machine."""
    joined: "EncoderRecord | None" = None
    """The encoder whose features follow this one's in each row."""


@dataclass(frozen=True)
class StoredTiles:
    tiles: int
    level0_px: int
    provenance: Provenance[EncoderRecord | None]
    files: dict[str, str]
    """The SHA-256 of each of the folder's other files."""


def _shared_provenance(old: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had a provenance of its own shape. Its tiles and embeddings still hold."""
    made = old["provenance"]
    del made["settings"]["views"]
    if made["encoder"] and made["runtime"]["precision"] == "float32":
        made["encoder"]["precision"] = "float32"
    mapped = {"analysis": "map", "analysis_version": 1, "model": made["tumour_model"]}
    made |= {
        "analysis": "tiles",
        "analysis_version": 1,
        "model": made["encoder"],
        "settings": made["settings"] | made["tiles"],
        "region_from": made["tumour_model"] and mapped,
    }
    return old


LAYOUT = Layout(
    "tiles",
    Format(StoredTiles, [_shared_provenance]),
    record_file="tiles.json",
    data_file="tiles.h5",
    others=r"tiles\.csv|x\d+_y\d+\.(png|jpg)",
)


def write_hdf5(
    coords: NDArray[np.int64],
    features: NDArray[np.float32] | None,
    made: Provenance[EncoderRecord | None],
    choice: Choice,
    path: Path,
) -> None:
    """Trident finds a tile's area from the ratio of the magnifications, so they are not rounded."""
    import h5py

    slide, name, canvas = made.slide, Path(made.slide.file).stem, choice.windows.canvas
    tile_px, downsample = choice.settings.tile_px, canvas.mpp / slide.mpp_x
    attributes = {
        "name": name,
        "patch_size": tile_px,
        "patch_size_level0": round(tile_px * downsample),
        "level0_magnification": _MPP_AT_1X / slide.mpp_x,
        "target_magnification": _MPP_AT_1X / canvas.mpp,
        "level0_width": slide.width,
        "level0_height": slide.height,
        "overlap": tile_px - choice.settings.stride_px,
        "mpp": canvas.mpp,
    }
    # CLAM cuts `patch_size` pixels of `patch_level`: from a level at another scale, a wrong area.
    if math.isclose(downsample, 1, rel_tol=_SAME_WIDTH):
        attributes["patch_level"] = 0
    # The file is not yet in its place, and cluster file systems often have no locks.
    with h5py.File(path, "w", locking=False) as file:
        file.attrs["format_version"] = LAYOUT.format.version
        file.create_dataset("coords", data=coords).attrs.update(attributes)
        if features is not None and made.model and made.runtime:
            file.create_dataset("features", data=features).attrs.update(
                name=name, encoder=made.model.name, precision=made.runtime["precision"]
            )
