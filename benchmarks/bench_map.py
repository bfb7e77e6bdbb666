"""`lobule map` as a whole command, start-up and saving included, with the shipped model.

It takes turns with the last release, and with a fresh Python that only decodes, through
OpenSlide, the level that `--look quick` reads. Each command runs once untimed, and then
LOBULE_BENCHMARK_REPEATS times into an empty folder. LOBULE_BENCHMARK_SLIDES chooses among:

- `phantom`: drawn, at 0.25 µm, with a level at exactly 8 µm;
- `section`: real tissue, a fifth of it tumour, at 0.2527 µm with levels of 1, 4, 16 and 64;
- `tumour`: the same, but all tumour.

LOBULE_BENCHMARK_SIZE is their size in pixels.
"""

import json
import shutil
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.pyramid import NO_TISSUE, big_slide, has_tissue, section
from benchmarks.release import RELEASE, released_lobule
from benchmarks.timing import LOBULE, WORK, Row, Run, chosen, costs, faster, measure, setting

DECODE_ONLY = """
import sys, openslide
slide, level = openslide.OpenSlide(sys.argv[1]), int(sys.argv[2])
slide.read_region((0, 0), level, slide.level_dimensions[level])
"""
TUMOUR_SHARES = {"section": 0.2, "tumour": 1}
OUT = WORK / "map"


def rows() -> Iterator[Row]:
    width, height = map(int, setting("SIZE", "80000x60000").split("x"))
    for kind in chosen("SLIDES", ("phantom", *TUMOUR_SHARES)):
        name = f"{kind}, {width:,} x {height:,}"
        if kind == "phantom":
            yield from _slide_rows(name, big_slide(width, height))
        elif has_tissue():
            yield from _slide_rows(name, section(width, height, TUMOUR_SHARES[kind]))
        else:
            yield Row(name, NO_TISSUE)


def _mapped(lobule: object, slide: Path, *options: str) -> tuple[Run, dict]:
    shutil.rmtree(OUT, ignore_errors=True)
    run = measure(lobule, "map", slide, "--out", OUT, *options)
    record = json.loads((OUT / slide.stem / "result.json").read_text("utf-8"))
    assert record["decision"] != "cannot_assess", f"{lobule}: {record['reason']}"
    return run, record


def _slide_rows(name: str, slide: Path) -> Iterator[Row]:
    commands = (LOBULE, slide), (LOBULE, slide, "--look", "quick"), (released_lobule(), slide)
    records = [_mapped(*words)[1] for words in commands]
    decode = sys.executable, "-c", DECODE_ONLY, slide, records[1]["provenance"]["sampling"]["level"]
    measure(*decode)
    rounds = [
        [*(_mapped(*words)[0] for words in commands), measure(*decode)]
        for _ in range(int(setting("REPEATS", 3)))
    ]
    turns = list(zip(*rounds, strict=True))
    default, quick, old, decoding = (statistics.median(r.seconds for r in runs) for runs in turns)
    most, most_quick, most_old, _ = (max(run.peak_mb for run in runs) for runs in turns)

    tumour = f"{records[0]['tumour_area_mm2']:.0f} of {records[0]['tissue_area_mm2']:.0f} mm² found"
    yield faster(f"{name}, defaults ({tumour})", default, RELEASE, old)
    yield costs(f"{name}, `--look quick`", quick, "only decoding its level", decoding)
    memory = f"{most:.0f} MB; quick, {most_quick:.0f} MB"
    yield Row(f"{name}, peak memory", memory, f"{RELEASE}, {most_old:.0f} MB")
