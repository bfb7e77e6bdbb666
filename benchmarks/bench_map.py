"""`lobule map` as a whole command, start-up and saving included, with the shipped model.

It takes turns with a fresh Python that only decodes, through OpenSlide, the level that
`--look quick` reads. Each command runs once untimed, and then three times into an empty folder.
"""

import json
import shutil
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.pyramid import BIOPSY, NO_BIOPSY, big_slide, patchwork
from benchmarks.timing import LOBULE, WORK, Row, Run, costs, measure

DECODE_ONLY = """
import sys, openslide
slide, level = openslide.OpenSlide(sys.argv[1]), int(sys.argv[2])
slide.read_region((0, 0), level, slide.level_dimensions[level])
"""
OUT = WORK / "map"
REPEATS, LARGE_MM2 = 3, 480


def rows() -> Iterator[Row]:
    if not BIOPSY:
        yield Row("map, the biopsy", NO_BIOPSY)
        yield from _slide_rows("a drawn slide", big_slide())
        return
    yield from _slide_rows("the biopsy", BIOPSY)
    yield from _slide_rows("laid-out tumour", patchwork(LARGE_MM2))


def _mapped(slide: Path, *options: str) -> tuple[Run, dict]:
    shutil.rmtree(OUT, ignore_errors=True)
    run = measure(LOBULE, "map", slide, "--out", OUT, *options)
    record = json.loads((OUT / slide.stem / "result.json").read_text("utf-8"))
    assert record["decision"] != "cannot_assess", record["reason"]
    return run, record


def _slide_rows(name: str, slide: Path) -> Iterator[Row]:
    commands = (slide,), (slide, "--look", "quick")
    records = [_mapped(*words)[1] for words in commands]
    decode = sys.executable, "-c", DECODE_ONLY, slide, records[1]["provenance"]["sampling"]["level"]
    measure(*decode)
    rounds = [
        [*(_mapped(*words)[0] for words in commands), measure(*decode)] for _ in range(REPEATS)
    ]
    turns = list(zip(*rounds, strict=True))
    default, quick, decoding = (statistics.median(run.seconds for run in runs) for runs in turns)
    work = f"map, {name} ({records[0]['tissue_area_mm2']:.0f} mm²)"
    yield costs(work, default, "only decoding one level", decoding)
    yield costs(f"{work}, `--look quick`", quick, "only decoding one level", decoding)
    yield Row(f"{work}, peak memory", f"{max(run.peak_mb for run in turns[0]):.0f} MB")
