"""A result's folder. It counts as finished when, and only when, it holds `result.json`."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from lobule.core.reasons import Reason
from lobule.core.versioned import Format
from lobule.inference.rule import Rule
from lobule.results.folder import Layout, unchanged
from lobule.tumour.decision import Remainder
from lobule.tumour.outputs.close_ups import RegionCloseUp
from lobule.tumour.outputs.migrations import passes_and_rules, weak_regions_as_tumour
from lobule.tumour.passes import Pass, PassRecord
from lobule.tumour.probability_map import MappedTissue, ProbabilityMap
from lobule.tumour.provenance import MapProvenance

GUIDE_FILE = "dissection.pdf"
_MAP_FILE = "map.npz"
_THUMBNAIL_FILE = "thumbnail.jpg"
_CLOSE_UPS_FILE = "closeups.jpg"
_PASS_ARRAYS = ("values", "x_edges", "y_edges")
_MAP_ARRAYS = ("status", *_PASS_ARRAYS)


@dataclass(frozen=True)
class StoredResult:
    """The parts of `result.json` that do not follow from the map."""

    why: Reason
    threshold: float
    dropped_regions: tuple[int, ...]
    accepted_regions: tuple[int, ...]
    tumour_includes_weak: bool
    rule: Rule
    remainder: Remainder
    passes: tuple[PassRecord, ...]
    close_ups: tuple[tuple[int, int, int], ...]
    provenance: MapProvenance
    files: dict[str, str]
    """The SHA-256 of each of the folder's other files."""
    slide_probabilities: tuple[float, ...] | None = None


LAYOUT = Layout(
    "map",
    Format(StoredResult, [passes_and_rules, weak_regions_as_tumour]),
    record_file="result.json",
    data_file=_MAP_FILE,
    others=(
        r"mask\.png|(thumbnail|closeups)\.jpg|(tiles|pieces)\.csv"
        r"|(regions|classes)(-scene-\d+)?\.geojson"
        r"|dissection\.(pdf|geojson)"
    ),
    editable=("mask.png",),
)


def packed(
    probabilities: ProbabilityMap,
    passes: Sequence[Pass],
    thumbnail: Image.Image,
    close_ups: Sequence[RegionCloseUp],
) -> dict[str, bytes]:
    """The files from which a result is measured and drawn again."""
    named = {name: getattr(probabilities, name) for name in _MAP_ARRAYS}
    if tissue := probabilities.tissue:
        outline = np.frombuffer(tissue.outline.wkb, np.uint8)
        named |= {"outline": outline, "shares": tissue.shares, "is_soft": tissue.is_soft}
    for one in passes:
        parts = one.values.astype(np.float32), *one.edges
        named |= {
            f"{one.record.look}_{n}": part for n, part in zip(_PASS_ARRAYS, parts, strict=True)
        }
    arrays = io.BytesIO()
    np.savez_compressed(arrays, **named)
    files = {_MAP_FILE: arrays.getvalue(), _THUMBNAIL_FILE: _jpeg(thumbnail)}
    if close_ups:
        files[_CLOSE_UPS_FILE] = _jpeg(
            Image.fromarray(np.hstack([np.asarray(one.image) for one in close_ups]))
        )
    return files


def unpacked(
    folder: Path, stored: StoredResult
) -> tuple[ProbabilityMap, tuple[Pass, ...], Image.Image, tuple[RegionCloseUp, ...]]:
    def picture(name: str) -> Image.Image:
        with Image.open(unchanged(folder, name, stored), formats=["JPEG"]) as image:
            return image.convert("RGB")

    with np.load(unchanged(folder, _MAP_FILE, stored), allow_pickle=False) as file:
        arrays = dict(file)
    slide = stored.provenance.slide
    tissue = None
    if "outline" in arrays:
        outline = shapely.from_wkb(arrays["outline"].tobytes())
        tissue = MappedTissue(outline, arrays["shares"], arrays["is_soft"])
    grid = {name: arrays[name] for name in _MAP_ARRAYS}
    probabilities = ProbabilityMap(**grid, mpp_x=slide.mpp_x, mpp_y=slide.mpp_y, tissue=tissue)
    # A pass that has no arrays of its own is the map.
    of_map = (
        np.dstack([1 - probabilities.values, probabilities.values]),
        probabilities.x_edges,
        probabilities.y_edges,
    )
    passes = tuple(
        Pass(
            one,
            *(arrays.get(f"{one.look}_{n}", a) for n, a in zip(_PASS_ARRAYS, of_map, strict=True)),
        )
        for one in stored.passes
    )
    close_ups: tuple[RegionCloseUp, ...] = ()
    if stored.close_ups:
        squares = np.array_split(
            np.asarray(picture(_CLOSE_UPS_FILE)), len(stored.close_ups), axis=1
        )
        close_ups = tuple(map(RegionCloseUp, stored.close_ups, map(Image.fromarray, squares)))
    return probabilities, passes, picture(_THUMBNAIL_FILE), close_ups


def _jpeg(image: Image.Image) -> bytes:
    data = io.BytesIO()
    image.save(data, "JPEG", quality=90)
    return data.getvalue()
