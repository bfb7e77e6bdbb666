"""Tiles a second on one thread at full precision, and file size, for models side by side.

python -m benchmarks.model_speed MODEL...
"""

import sys
from functools import partial

import numpy as np

from benchmarks.timing import side_by_side
from lobule.inference.model import load_model

TILES = 256

if __name__ == "__main__":
    models = [load_model(path, threads=1) for path in sys.argv[1:]]
    noise = partial(np.random.default_rng(0).integers, 256, dtype=np.uint8)
    jobs = [
        partial(model.predict, noise(size=(TILES, model.card.tile_px, model.card.tile_px, 3)))
        for model in models
    ]
    for model, seconds in zip(models, side_by_side(*jobs, repeats=3), strict=True):
        megabytes = model.path.stat().st_size / 1e6
        print(f"{model.card.name}: {TILES / seconds:,.0f} tiles a second, {megabytes:.1f} MB")
