"""`lobule map` as a whole command, start-up and saving included, on a synthetic 40x pyramid.

The limit is a fresh Python that only decodes the level which the shipped model needs, through
OpenSlide. Memory is the command's peak resident size, again on a slide of a tenth the pixels.
The last row times the library alone, with the model already loaded.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.pyramid import big_slide
from benchmarks.timing import LOBULE, WORK, Row, command, costs, duration, side_by_side
from lobule import analyse_slide, open_slide
from lobule.inference.model import load_model

DECODE_ONLY = """
import sys, openslide
slide, level = openslide.OpenSlide(sys.argv[1]), int(sys.argv[2])
slide.read_region((0, 0), level, slide.level_dimensions[level])
"""
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024))
"""
OUT = WORK / "map"


def map_words(slide: Path, *options: object) -> list[str]:
    words = (LOBULE, "map", slide, "--again", "--out", OUT / slide.parent.name, *options)
    return [str(word) for word in words]


def peak_mb(slide: Path) -> float:
    return float(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, *map_words(slide)]))


def rows() -> Iterator[Row]:
    large, small = big_slide(), big_slide(25_280, 18_976)
    model = load_model()
    model.warm_up()
    side = model.card.tile_px
    for slide, size in ((large, "80,000 x 60,000"), (small, "25,280 x 18,976")):
        [record] = json.loads(subprocess.check_output(map_words(slide, "--json")))
        assert record["decision"] != "cannot_assess", record["reason"]
        sampling = record["provenance"]["sampling"]
        default, plain, limit = side_by_side(
            command(*map_words(slide)),
            command(*map_words(slide, "--overlap", 0, "--views", 1)),
            command(sys.executable, "-c", DECODE_ONLY, slide, sampling["level"]),
            repeats=3,
            warm=False,
        )
        runs = sampling["windows"] * sampling["views"]
        floor, target = "only decoding the level", "3x at most" * (slide == large)
        yield costs(f"map {size}, defaults ({runs:,} network runs)", default, floor, limit, target)
        yield costs(f"map {size}, no overlap, one view", plain, floor, limit)

        if slide == large:
            tiles = np.random.default_rng(0).integers(0, 256, (runs, side, side, 3), np.uint8)
            [network] = side_by_side(partial(model.predict, tiles), repeats=1, warm=False)
            yield costs(f"{runs:,} network runs alone, in a warm process", network, floor, limit)

    if sys.platform != "win32":
        most, least = peak_mb(large), peak_mb(small)
        against = f"a tenth of the pixels, {least:.0f} MB"
        work = "map 80,000 x 60,000, peak memory"
        yield Row(work, f"{most:.0f} MB", against, f"{most / least:.2f}x", "under 600 MB")

    field = OUT / "field.png"
    with open_slide(large) as slide:
        slide.display((30_000, 26_000, 3441, 2580), (2048, 1536)).save(field)
    [seconds] = side_by_side(lambda: analyse_slide(field, mpp=0.42, model=model))
    yield Row("analyse_slide, one 2048 x 1536 PNG field", duration(seconds))
