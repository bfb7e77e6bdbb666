"""Each tool's whole command on one slide, and the probabilities that it gives."""

import json
import shutil
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.peers.environments import TIATOOLBOX, WSINFER, program
from benchmarks.peers.networks import MPP, TILE_PX
from benchmarks.timing import LOBULE, WORK, Run, measure
from lobule import open_slide
from lobule.inference.threads import usable_cores

PEERS = ("WSInfer", "TIAToolbox")
SCRIPTS = Path(__file__).parent
OUT = WORK / "peers" / "out"
_HOME = WORK / "peers" / "home"
_MASK_PX_PER_TILE = 8
LOBULE_ENV = {"OMP_NUM_THREADS": str(usable_cores())}
PEERS_ENV = LOBULE_ENV | {
    "HOME": str(_HOME),
    "USERPROFILE": str(_HOME),
    "HF_HUB_OFFLINE": "1",
    "NO_ALBUMENTATIONS_UPDATE": "1",
    "WSINFER_FORCE_CPU": "1",
}
_SEES_AVX2_ALONE = """
from numpy._core._multiarray_umath import __cpu_features__ as has
assert has["AVX2"] and not has["AVX512F"] and not has["AVX512VNNI"], has
"""

ByTile = dict[tuple[int, int], float]
"""Tumour probabilities by a tile's column and row."""


def prepare_home() -> None:
    """An empty list of models keeps WSInfer from fetching one."""
    registry = _HOME / ".wsinfer-zoo" / "wsinfer-zoo-registry.json"
    registry.parent.mkdir(parents=True, exist_ok=True)
    registry.write_text('{"models":{}}')


def hold_to_avx2() -> None:
    """PyTorch has switches for this. ONNX Runtime has none, so it is shown an older processor."""
    library = WORK / "peers" / "avx2_only.so"
    measure("cc", "-shared", "-fPIC", "-o", library, SCRIPTS / "avx2_only.c")
    LOBULE_ENV["LD_PRELOAD"] = str(library)
    PEERS_ENV.update(
        ATEN_CPU_CAPABILITY="avx2", ONEDNN_MAX_CPU_ISA="AVX2", MKL_ENABLE_INSTRUCTIONS="AVX2"
    )
    measure(sys.executable, "-c", _SEES_AVX2_ALONE, env=LOBULE_ENV)


@dataclass(frozen=True)
class Race:
    slide: Path
    network: Path
    few_tiles: bool = False
    """Whether a mask leaves only the middle of the slide, so that a command is all start-up."""

    def lobule(self, *options: object) -> Run:
        out = fresh("lobule")
        if self.few_tiles:
            mask = Image.new("L", (96, 96))
            mask.paste(255, (42, 42, 55, 55))
            mask.save(OUT / "middle.png")
            options = (*options, "--mask", OUT / "middle.png")
        model = self.network / "config.json"
        return measure(
            LOBULE, "map", self.slide, "--out", out, "--model", model, *options, env=LOBULE_ENV
        )

    def lobule_record(self) -> dict:
        return json.loads((OUT / "lobule" / self.slide.stem / "result.json").read_text("utf-8"))

    def lobule_tiles(self) -> ByTile:
        table = _numbers(OUT / "lobule" / self.slide.stem / "tiles.csv")
        return _by_tile(table[:, [0, 1, 4]], self._side)

    def hand_over(self, tiles: ByTile) -> None:
        """Tell the peers which tiles to score, which spares them the search for tissue."""
        places = np.array(list(tiles))
        np.save(OUT / "corners.npy", (places * self._side).round().astype(int))
        listing = OUT / "corners.npy", round(self._side), MPP, OUT / "tiles.h5"
        measure(program(WSINFER), SCRIPTS / "wsinfer_tiles.py", *listing)
        write_mask(self.slide, places, self._side)

    def peer(self, name: str) -> Run:
        out = fresh(name)
        if name == "TIAToolbox":
            files = self.slide, self.network, OUT / "mask.npy", out
            return measure(
                program(TIATOOLBOX), SCRIPTS / "tiatoolbox_map.py", *files, env=PEERS_ENV
            )
        for folder in ("patches", "masks"):
            (out / folder).mkdir(parents=True)
        shutil.copy(OUT / "tiles.h5", out / "patches" / f"{self.slide.stem}.h5")
        (out / "masks" / f"{self.slide.stem}.jpg").touch()
        return measure(
            *(program(WSINFER, "wsinfer"), "run", "-i", self.slide.parent, "-o", out),
            *("-c", self.network / "config.json", "-p", self.network / "model.pt"),
            *("-b", 64, "-n", 1),
            env=PEERS_ENV,
        )

    def peer_tiles(self, name: str) -> ByTile:
        if name == "TIAToolbox":
            return _by_tile(np.load(OUT / name / "tiles.npy"), TILE_PX)
        table = _numbers(OUT / name / "model-outputs-csv" / f"{self.slide.stem}.csv")
        return _by_tile(table[:, [0, 1, 5]], self._side)

    @cached_property
    def _side(self) -> float:
        """Of a tile, in level-0 pixels."""
        with open_slide(self.slide) as slide:
            return TILE_PX * MPP / slide.require_scale().mpp


def write_mask(slide: Path, places: np.ndarray, side: float) -> Path:
    """For TIAToolbox: it selects the tiles of these columns and rows, of `side` level-0 pixels."""
    with open_slide(slide) as opened:
        shape = np.array([opened.height, opened.width]) * _MASK_PX_PER_TILE / side
    mask = np.zeros(shape.round().astype(int), np.uint8)
    columns, rows = ((places + 0.5) * _MASK_PX_PER_TILE).astype(int).T
    mask[rows, columns] = 1
    np.save(OUT / "mask.npy", mask)
    return OUT / "mask.npy"


def fresh(name: str) -> Path:
    """Both Lobule and WSInfer would skip a slide whose result is already there."""
    shutil.rmtree(OUT / name, ignore_errors=True)
    OUT.mkdir(parents=True, exist_ok=True)
    return OUT / name


def _numbers(path: Path) -> np.ndarray:
    return np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2)


def _by_tile(table: np.ndarray, side: float) -> ByTile:
    return {(round(x / side), round(y / side)): probability for x, y, probability in table}
