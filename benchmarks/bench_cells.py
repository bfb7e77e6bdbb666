"""`lobule cells` against HistomicsTK 1.4.0 and InstanSeg 0.1.2, and `lobule ihc`, on all cores.

Lobule's time is the whole command: start-up, reading, the network in int8, outlines,
measurements and files. The peers are handed the tiles that are mostly tissue, decoded, and their
start-up is left out. HistomicsTK runs its classical segmentation with its defaults. InstanSeg's
time is its network alone, in PyTorch in float32, with random weights.

LOBULE_BENCHMARK_CELLS_MM2 is the area of the large slide. The first run installs the peers.
"""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.peers import environments
from benchmarks.pyramid import BIOPSY, FIELD_MPP, NO_BIOPSY, excerpt, fields, patchwork
from benchmarks.timing import (
    LOBULE,
    Row,
    Run,
    chosen,
    costs,
    duration,
    faster,
    measure,
    setting,
    side_by_side,
)
from lobule import find_cells, open_slide
from lobule.slides.phantom import write_phantom
from lobule.slides.slide import blocks

_TILE_PX = 512
_EXCERPT_MM = 4


def rows() -> Iterator[Row]:
    yield from _immunostain()
    if not BIOPSY:
        yield Row("cells", NO_BIOPSY)
        return
    yield from _against_peers(excerpt(_EXCERPT_MM, FIELD_MPP))
    photograph = fields("tumour")[0]
    (library,) = side_by_side(lambda: find_cells(photograph, mpp=FIELD_MPP), repeats=3)
    run, record = _cells(photograph, f"--mpp={FIELD_MPP}")
    yield Row(
        f"cells, a photograph ({record['cells']:,} nuclei)",
        duration(run.seconds),
        f"{duration(library)} in the library",
    )
    large = patchwork(float(setting("CELLS_MM2", 200)))
    for name, slide in (("the biopsy", BIOPSY), ("laid-out tumour", large)):
        run, record = _cells(slide)
        work = f"cells, {name} ({_size(record)})"
        rate = f"{record['examined_mm2'] / run.seconds:.2f} mm² a second"
        yield Row(work, f"{duration(run.seconds)}, {run.peak_mb:.0f} MB", rate)


def _against_peers(slide: Path) -> Iterator[Row]:
    _cells(slide)
    (ours, record), tiles = _cells(slide), _tissue_tiles(slide)
    work = f"cells, part of the biopsy ({_size(record)})"
    in_float = _cells(slide, "--precision=full")[0]
    for peer in chosen("CELL_PEERS", ["HistomicsTK", "InstanSeg"]):
        theirs = _peer(peer, tiles)
        yield faster(work, ours.seconds, peer, theirs)
        yield faster(f"{work}, float32", in_float.seconds, peer, theirs)


def _immunostain() -> Iterator[Row]:
    """On two drawn slides of one layout, as no slide has both stains."""
    with tempfile.TemporaryDirectory() as folder:
        cells, record = _cells(write_phantom(Path(folder, "eosin.svs")))
        brown = write_phantom(Path(folder, "brown.svs"), brown_share=0.25)
        ihc = measure(LOBULE, "ihc", brown, "--marker=ki67", "--out", Path(folder, "out"))
    yield costs(f"ihc, a drawn slide ({_size(record)})", ihc.seconds, "cells", cells.seconds)


def _size(record: dict) -> str:
    return f"{record['examined_mm2']:.3g} mm², {record['cells']:,} nuclei"


def _cells(slide: Path, *options: str) -> tuple[Run, dict]:
    with tempfile.TemporaryDirectory() as out:
        run = measure(LOBULE, "cells", slide, "--out", out, *options)
        return run, json.loads(next(Path(out).glob("*/cells.json")).read_bytes())


def _tissue_tiles(path: Path) -> list[np.ndarray]:
    with open_slide(path) as slide:
        whole = (box for box in blocks(slide.bounds, _TILE_PX) if min(box[2:]) == _TILE_PX)
        tiles = (slide.read(box, box[2:]).rgb for box in whole)
        return [tile for tile in tiles if (tile[..., 1] < 215).mean() > 0.5]


def _peer(name: str, tiles: list[np.ndarray]) -> float:
    environments.install_cell_peers()
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "tiles.npy"), tiles)
        script = Path(environments.__file__).with_name("cell_peers.py")
        words = [environments.program(environments.CELL_PEERS), script, name, path]
        return float(subprocess.run(words, check=True, capture_output=True).stdout.split()[-1])
