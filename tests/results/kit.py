"""The toy analysis as an installed package, and a picture whose spots are known."""

import os
from pathlib import Path

import numpy as np

from tests.slide_kit import mass, save

SMALL = [(x, y) for x in range(30, 400, 54) for y in (64, 192, 320)]
LARGE = [(x, 256) for x in (100, 192, 300)]


def install_toy(folder):
    """Write the entry point that `pip install` would. Returns the paths to import from."""
    metadata = folder / "toy-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: toy\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(
        "[lobule.analyses]\nspots = toy_analysis:SpotCount\n"
    )
    return [os.fspath(folder), os.fspath(Path(__file__).parent)]


def spotted(path):
    """At 2 µm per pixel, tissue of 0.8 mm a side with 21 small spots and 3 large ones."""
    rgb = mass(400, 400)
    for places, half in ((SMALL, 2), (LARGE, 4)):
        for x, y in places:
            rgb[y - half : y + half, x - half : x + half] = 0
    return save(path, np.ascontiguousarray(rgb))
