"""The large slide that the mapping benchmarks share."""

from pathlib import Path

from benchmarks.timing import WORK
from lobule.slides.phantom import write_phantom


def big_slide(width: int = 80_000, height: int = 60_000) -> Path:
    """A synthetic 40x slide (0.25 µm, JPEG, levels 1, 4, 16 and 32), written once."""
    path = WORK / f"phantom-{width}x{height}" / "phantom.svs"
    return path if path.exists() else write_phantom(path, width, height, mpp=0.25)
