"""Cuts model-labelled squares from the Pathology Atlas core biopsy, for both looks to learn from.

    python scripts/cut_atlas_squares.py BIOPSY CELLS_CSV OUT

BIOPSY is breast-lobular-carcinoma as a pyramidal TIFF, and CELLS_CSV what `lobule cells` wrote
for it. A square with almost no epithelial or round nuclei is stroma, fat or an edge of tissue.
One that is full of them, in the plain carcinoma, is tumour.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from lobule.slides.opening import open_slide

STEP_UM = 200
SIDE_PX = 200
CARCINOMA_PX = ((92_000, 10_000), (28_000, 16_500))
CARCINOMA_RADIUS_UM = 1000
MAX_IN_STROMA = 6
MIN_IN_CARCINOMA = 25
"""Both count the nuclei that are not stromal, in each quarter of a square."""
MIN_IN_TISSUE = 8


def main(path: Path, nuclei: pl.DataFrame, out: Path) -> None:
    with open_slide(path) as slide:
        mpp = slide.require_scale().mpp
        step = STEP_UM / mpp
        edges = np.arange(0, slide.height, step), np.arange(0, slide.width, step)

        def by_quarter(some: pl.DataFrame) -> np.ndarray:
            return sliding_window_view(np.histogram2d(some["y"], some["x"], edges)[0], (2, 2))

        plump = by_quarter(nuclei.filter(pl.col("class") != "stromal"))
        for row, column in np.argwhere(by_quarter(nuclei).sum(axis=(2, 3)) >= MIN_IN_TISSUE):
            x, y = column * step, row * step
            distances = np.hypot(*(np.array(CARCINOMA_PX) - (x + step, y + step)).T) * mpp
            if distances.min() < CARCINOMA_RADIUS_UM:
                label = "carcinoma" if plump[row, column].min() >= MIN_IN_CARCINOMA else None
            else:
                label = "stroma" if plump[row, column].max() <= MAX_IN_STROMA else None
            if label:
                (out / label).mkdir(parents=True, exist_ok=True)
                pixels = slide.read((x, y, 2 * step, 2 * step), (SIDE_PX, SIDE_PX))
                Image.fromarray(pixels.rgb).save(out / label / f"{row}-{column}.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]), pl.read_csv(sys.argv[2]), Path(sys.argv[3]))
