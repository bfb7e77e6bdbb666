"""A whole analysis, as another package would write it: dark spots, classed by their size.

`test_toy_analysis.py` registers it, and follows it into every part of Lobule.
"""

from dataclasses import dataclass
from types import MappingProxyType

import numpy as np
from scipy import ndimage

from lobule.core.errors import InputError
from lobule.core.versioned import Format
from lobule.results.detection import DetectionAnalysis, DetectionResult
from lobule.results.figures import Quantity, Wording
from lobule.results.folder import Layout, StoredRecord
from lobule.results.layers import Detections
from lobule.tissue.status import Status
from lobule.tumour.within import WithinOptions

RAYS = 12
LARGE_FROM_UM2 = 150


@dataclass(frozen=True, kw_only=True)
class SpotOptions(WithinOptions):
    """The scale, a mask and `within="tumour"` come with the base class."""

    darker_than: int = 40

    def __post_init__(self):
        super().__post_init__()
        if not 0 < self.darker_than < 255:
            raise InputError("darker_than must be from 1 to 254")


class Spots(Detections):
    colours = MappingProxyType({"small": (0, 200, 255), "large": (255, 230, 0)})
    measurement_names = ("area_um2",)

    @classmethod
    def discs(cls, centres, areas_um2):
        count, radii = len(centres), np.sqrt(areas_um2 / np.pi)
        return cls(
            centres,
            (areas_um2 >= LARGE_FROM_UM2).astype(np.uint8),
            np.ones(count, np.float32),
            areas_um2[:, None].astype(np.float32),
            np.zeros((count, 2), np.float16),
            np.repeat(radii[:, None], RAYS, axis=1).astype(np.float16),
        )


class SpotResult(DetectionResult):
    detections_type = Spots
    layout = Layout(
        "spots",
        Format(StoredRecord),
        record_file="spots.json",
        data_file="spots.npz",
        others=r"spots\.csv|(spots|regions)(-scene-\d+)?\.geojson",
    )
    columns = ("reason", "small_count", "large_count", "large_share", "spots_in_tumour", "notes")
    wording = Wording(
        title="Spots",
        action="Count the spots",
        quantities=(
            Quantity("large_share", "Share of large spots", "%", factor=100),
            Quantity("examined_mm2", "Searched for spots", "mm2"),
            Quantity("spots_in_tumour", "Spots within tumour"),
        ),
        caveats="Spots mean nothing.",
    )

    def figures(self):
        figures, count = super().figures(), len(self.detections)
        has_tumour = not (self.refusal or self.region.tumour.is_empty)
        return figures | {
            "large_share": round(figures["large_count"] / count, 4) if count else None,
            "spots_in_tumour": int(np.count_nonzero(self.region_ids)) if has_tumour else None,
        }


class SpotCount(DetectionAnalysis):
    name = "spots"
    version = 1
    options_type = SpotOptions
    result_type = SpotResult
    mpp = 2

    def detect(self, tiler, coverage, progress):
        parts = tiler.map(
            self._in_block,
            coverage.examined,
            block_squares=3,
            margin_px=16,
            threads=self.threads,
            progress=progress,
            stage="Finding spots",
        )
        found = np.concatenate([np.zeros((0, 3)), *parts])
        spots = Spots.discs(tiler.to_level0(found[:, :2]), found[:, 2] * self.mpp**2)
        return spots[coverage.at(spots.centres) == Status.TISSUE], coverage

    def _in_block(self, block):
        """x, y and area, in the canvas's pixels, of the spots whose centres lie in the block."""
        labels, count = ndimage.label(block.pixels.rgb.max(axis=2) < self.options.darker_than)
        middles = ndimage.center_of_mass(labels > 0, labels, range(1, count + 1))
        centres = np.reshape(middles, (-1, 2))[:, ::-1] + 0.5
        from_corner = centres - block.core[:2]
        is_own = ((from_corner >= 0) & (from_corner < block.core[2:])).all(axis=1)
        return np.c_[centres + block.corner, np.bincount(labels.ravel())[1:]][is_own]
