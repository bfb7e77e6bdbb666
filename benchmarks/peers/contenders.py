"""Each tool's whole command on one slide, and the probabilities that it gives."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from benchmarks.bench_map import PEAK_MEMORY
from benchmarks.peers.environments import TIATOOLBOX, WSINFER, program
from benchmarks.timing import LOBULE, WORK, command
from lobule import open_slide
from lobule.inference.threads import usable_cores

SCRIPTS = Path(__file__).parent
OUT = WORK / "peers" / "out"
_HOME = WORK / "peers" / "home"
_MASK_PX_PER_TILE = 8
_EVERY_TOOL = {"OMP_NUM_THREADS": str(usable_cores()), "PYTHONDONTWRITEBYTECODE": ""}
_LOBULE = dict(_EVERY_TOOL)
_PEERS = _EVERY_TOOL | {
    "HOME": str(_HOME),
    "USERPROFILE": str(_HOME),
    "HF_HUB_OFFLINE": "1",
    "NO_ALBUMENTATIONS_UPDATE": "1",
    "WSINFER_FORCE_CPU": "1",
}

ByTile = dict[tuple[int, int], float]
"""Tumour probabilities by a tile's column and row."""

start_lobule = command(LOBULE, "map", "--help", env=_LOBULE)
start_wsinfer = command(program(WSINFER, "wsinfer"), "run", "--help", env=_PEERS)
start_tiatoolbox = command(
    program(TIATOOLBOX), "-c", "import tiatoolbox.models.engine.patch_predictor", env=_PEERS
)


def prepare_home() -> None:
    """An empty list of models keeps WSInfer from fetching one."""
    registry = _HOME / ".wsinfer-zoo" / "wsinfer-zoo-registry.json"
    registry.parent.mkdir(parents=True, exist_ok=True)
    registry.write_text('{"models":{}}')


def hold_to_avx2() -> None:
    """PyTorch has switches for this. ONNX Runtime has none, so it is shown an older processor."""
    library = WORK / "peers" / "avx2_only.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, SCRIPTS / "avx2_only.c"], check=True)
    _LOBULE["LD_PRELOAD"] = str(library)
    _PEERS.update(
        ATEN_CPU_CAPABILITY="avx2", ONEDNN_MAX_CPU_ISA="AVX2", MKL_ENABLE_INSTRUCTIONS="AVX2"
    )


@dataclass(frozen=True)
class Race:
    """`network` is the peers' model folder, and `options` make Lobule run the same network."""

    slide: Path
    network: Path
    options: tuple[object, ...]

    def lobule(self, *options: object) -> float:
        """Returns its peak memory in MB."""
        words = (LOBULE, "map", self.slide, "--out", _fresh("lobule"), *self.options, *options)
        measured = [sys.executable, "-c", PEAK_MEMORY, *map(str, words)]
        return float(subprocess.check_output(measured, env=os.environ | _LOBULE))

    def lobule_record(self) -> dict:
        return json.loads((OUT / "lobule" / self.slide.stem / "result.json").read_text())

    def lobule_tiles(self) -> ByTile:
        table = np.loadtxt(
            OUT / "lobule" / self.slide.stem / "tiles.csv", delimiter=",", skiprows=1
        )
        return _by_tile(table[:, [0, 1, 4]], self._side)

    def hand_over(self, tiles: ByTile) -> None:
        """Tell the peers which tiles to score, which spares them the search for tissue."""
        places = np.array(list(tiles))
        np.save(OUT / "corners.npy", places * self._side)
        listing = [SCRIPTS / "wsinfer_tiles.py", OUT / "corners.npy", str(self._side)]
        listing += [str(self._config["spacing_um_px"]), OUT / "tiles.h5"]
        subprocess.run([program(WSINFER), *listing], check=True)
        with open_slide(self.slide) as slide:
            shape = np.array([slide.height, slide.width]) * _MASK_PX_PER_TILE // self._side
        mask, centres = np.zeros(shape, np.uint8), (places + 0.5) * _MASK_PX_PER_TILE
        columns, rows = centres.astype(int).T
        mask[rows, columns] = 1
        np.save(OUT / "mask.npy", mask)

    def wsinfer(self) -> None:
        out = _fresh("wsinfer")
        for folder in ("patches", "masks"):
            (out / folder).mkdir(parents=True)
        shutil.copy(OUT / "tiles.h5", out / "patches" / f"{self.slide.stem}.h5")
        (out / "masks" / f"{self.slide.stem}.jpg").touch()
        command(
            *(program(WSINFER, "wsinfer"), "run", "-i", self.slide.parent, "-o", out),
            *("-c", self.network / "config.json", "-p", self.network / "model.pt"),
            *("-b", 64, "-n", 1),
            env=_PEERS,
        )()

    def wsinfer_tiles(self) -> ByTile:
        path = OUT / "wsinfer" / "model-outputs-csv" / f"{self.slide.stem}.csv"
        return _by_tile(np.loadtxt(path, delimiter=",", skiprows=1)[:, [0, 1, 5]], self._side)

    def tiatoolbox(self) -> None:
        files = (self.slide, self.network, OUT / "mask.npy", _fresh("tiatoolbox"))
        command(program(TIATOOLBOX), SCRIPTS / "tiatoolbox_map.py", *files, env=_PEERS)()

    def tiatoolbox_tiles(self) -> ByTile:
        table = np.load(OUT / "tiatoolbox" / "tiles.npy")
        return _by_tile(table, self._config["patch_size_pixels"])

    @cached_property
    def _config(self) -> dict:
        return json.loads((self.network / "config.json").read_text())

    @cached_property
    def _side(self) -> int:
        """Of a tile, in level-0 pixels."""
        with open_slide(self.slide) as slide:
            side_um = self._config["patch_size_pixels"] * self._config["spacing_um_px"]
            return round(side_um / slide.require_scale().mpp)


def _fresh(name: str) -> Path:
    """Both Lobule and WSInfer would skip a slide whose result is already there."""
    shutil.rmtree(OUT / name, ignore_errors=True)
    OUT.mkdir(parents=True, exist_ok=True)
    return OUT / name


def _by_tile(table: np.ndarray, side: int) -> ByTile:
    return {(int(x // side), int(y // side)): probability for x, y, probability in table}
