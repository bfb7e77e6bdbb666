"""The coordinates in which QuPath shows a slide, for outlines that go to it or come from it."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import shapely
from numpy.typing import NDArray

from lobule.slides.reader import Scene

# By EXIF orientation: which axes of the upright picture run backwards in the stored pixels.
_MIRRORED_X = (2, 3, 6, 7)
_MIRRORED_Y = (3, 4, 7, 8)
_TRANSPOSED = (5, 6, 7, 8)


class SlideGeometry(Protocol):
    """An open slide, or a result's record of one."""

    @property
    def bounds(self) -> tuple[int, int, int, int]: ...

    @property
    def scenes(self) -> tuple[Scene, ...]: ...

    @property
    def exif_orientation(self) -> int: ...


@dataclass(frozen=True)
class QuPathFrame:
    """Converts between a slide's level-0 pixels and QuPath's coordinates.

    QuPath crops a slide to its bounds, opens each scene as an image or a plane of its own, and
    shows a photograph's pixels as they are stored, whatever its EXIF orientation says.
    """

    box: tuple[int, int, int, int]
    """The part of the slide that QuPath shows: x, y, width and height."""
    zoom: tuple[float, float]
    exif_orientation: int
    plane: dict[str, Any]
    """What a GeoJSON geometry needs, to lie in the scene's plane."""

    @classmethod
    def of(cls, slide: SlideGeometry, scene: Scene | None = None) -> "QuPathFrame":
        """The frame of `scene`, or else of the largest scene, which lies at the origin."""
        scene = scene or next((one for one in slide.scenes if one.box[:2] == (0, 0)), None)
        if scene is None:
            return cls(slide.bounds, (1, 1), slide.exif_orientation, {})
        plane = {"plane": {"c": -1, "z": scene.z, "t": scene.t}} if scene.z or scene.t else {}
        return cls(scene.box, (scene.zoom_x, scene.zoom_y), slide.exif_orientation, plane)

    @property
    def size(self) -> tuple[float, float]:
        """The width and height of the image that QuPath shows."""
        width, height = self._transposed(np.divide(self.box[2:], self.zoom)).tolist()
        return width, height

    def to_qupath(self, points: NDArray) -> NDArray[np.float64]:
        """Points of the slide, as (x, y) along the last axis, in QuPath's coordinates."""
        mirrored = self._mirrored(points - self.box[:2]) / self.zoom
        return self._transposed(mirrored)

    def from_qupath(self, shape: shapely.Geometry) -> shapely.Geometry:
        """A shape that was drawn in QuPath, in the slide's level-0 pixels."""
        return shapely.transform(
            shape,
            lambda points: self._mirrored(self._transposed(points) * self.zoom) + self.box[:2],
        )

    def _mirrored(self, points: NDArray) -> NDArray:
        is_mirrored = (self.exif_orientation in _MIRRORED_X, self.exif_orientation in _MIRRORED_Y)
        return np.where(is_mirrored, self.box[2:] - points, points)

    def _transposed(self, points: NDArray) -> NDArray:
        return points[..., ::-1] if self.exif_orientation in _TRANSPOSED else points
