"""`lobule cells` against HistomicsTK 1.4.0 and InstanSeg 0.1.2, on real tissue, on all cores.

Lobule's time is the whole command: start-up, reading, the network in int8, outlines,
measurements and files. The peers are handed the same tissue decoded, and their start-up is left
out. HistomicsTK runs its classical segmentation with its defaults. InstanSeg's time is its network
alone, in PyTorch in float32, with random weights.

LOBULE_BENCHMARK_CELLS_MM2 is the area of the large slide. The first run installs the peers.
"""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.peers import environments
from benchmarks.pyramid import BLOCK_PX, NO_TISSUE, SCANNER_MPP, fields, has_tissue, patchwork
from benchmarks.release import RELEASE, released_lobule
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
from lobule.cells.model import load_nucleus_model
from lobule.inference.threads import map_on_threads, usable_cores
from lobule.slides.phantom import write_phantom
from lobule.slides.slide import blocks

MPP = 0.5
_TILE_PX = 1024
_BLOCKS = 9


def rows() -> Iterator[Row]:
    yield from _against_the_release()
    yield from _immunostain()
    if not has_tissue():
        yield Row("cells", NO_TISSUE)
        return
    slide = patchwork(_BLOCKS * BLOCK_PX**2, MPP)
    _cells(slide)
    ours, record = _cells(slide)
    work = f"cells, {record['examined_mm2']:.1f} mm² ({record['cells']:,} nuclei)"
    tiles = _tissue_tiles(slide)
    for peer in chosen("CELL_PEERS", ["HistomicsTK", "InstanSeg"]):
        theirs = _peer(peer, tiles)
        yield faster(work, ours.seconds, peer, theirs)
        if peer == "InstanSeg":
            yield faster(
                f"{work}, float32", _cells(slide, "--precision=full")[0].seconds, peer, theirs
            )
    network = load_nucleus_model().network
    (alone,) = side_by_side(
        lambda: map_on_threads(lambda tile: len(network.run(tile[None])), tiles, usable_cores()),
        repeats=1,
    )
    yield costs(work, ours.seconds, "its network alone", alone)

    photograph = fields("tumour")[0]
    (library,) = side_by_side(lambda: find_cells(photograph, mpp=0.42), repeats=3)
    run, record = _cells(photograph, "--mpp=0.42")
    yield Row(
        f"cells, a photograph ({record['cells']:,} nuclei)",
        duration(run.seconds),
        f"{duration(library)} in the library",
    )
    area_mm2 = float(setting("CELLS_MM2", 300))
    for mm2, mpp in ((area_mm2 / 10, SCANNER_MPP), (area_mm2 / 10, MPP), (area_mm2, MPP)):
        run, record = _cells(patchwork(mm2 * 1e6 / mpp**2, mpp))
        work = f"cells, {record['examined_mm2']:.0f} mm² at {mpp} µm ({record['cells']:,} nuclei)"
        rate = f"{record['examined_mm2'] / run.seconds:.2f} mm² a second"
        yield Row(work, f"{duration(run.seconds)}, {run.peak_mb:.0f} MB", rate)


def _against_the_release() -> Iterator[Row]:
    if not (slide := setting("BIOPSY", "")):
        yield Row("cells, a scanner's slide", "not run: it needs LOBULE_BENCHMARK_BIOPSY")
        return
    (ours, record), (old, _) = _cells(Path(slide)), _cells(Path(slide), program=released_lobule())
    work = f"cells, a scanner's slide of {record['examined_mm2']:.0f} mm², processor time"
    yield faster(work, ours.cpu_seconds, f"Lobule {RELEASE}", old.cpu_seconds)


def _immunostain() -> Iterator[Row]:
    """On two drawn slides of one layout, as no slide has both stains."""
    with tempfile.TemporaryDirectory() as folder:
        cells, _ = _cells(write_phantom(Path(folder, "eosin.svs")))
        brown = write_phantom(Path(folder, "brown.svs"), brown_share=0.25)
        ihc = measure(LOBULE, "ihc", brown, "--marker=ki67", "--out", Path(folder, "out"))
    yield costs("ihc, a drawn slide, processor time", ihc.cpu_seconds, "cells", cells.cpu_seconds)


def _cells(slide: Path, *options: str, program: Path | str = LOBULE) -> tuple[Run, dict]:
    with tempfile.TemporaryDirectory() as out:
        run = measure(program, "cells", slide, "--out", out, *options)
        return run, json.loads(next(Path(out).glob("*/cells.json")).read_bytes())


def _tissue_tiles(path: Path) -> list[np.ndarray]:
    with open_slide(path) as slide:
        whole = (box for box in blocks(slide.bounds, _TILE_PX) if min(box[2:]) == _TILE_PX)
        tiles = (slide.read(box, box[2:]).rgb for box in whole)
        return [tile for tile in tiles if tile.std() > 5]


def _peer(name: str, tiles: list[np.ndarray]) -> float:
    environments.install_cell_peers()
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "tiles.npy"), tiles)
        script = Path(environments.__file__).with_name("cell_peers.py")
        words = [environments.program(environments.CELL_PEERS), script, name, path]
        return float(subprocess.run(words, check=True, capture_output=True).stdout.split()[-1])
