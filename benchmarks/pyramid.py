"""The slides that the benchmarks share. Each is written once."""

import math
import sys
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image

from benchmarks.timing import WORK, setting
from lobule.slides.phantom import write_phantom
from lobule.slides.phantom.svs import JPEG_QUALITY, TILE_PX, write_svs

TISSUE = Path(setting("TISSUE", WORK / "tissue"))
TISSUE_MPP = float(setting("TISSUE_MPP", 0.42))
SCANNER_MPP = 0.2527
BLOCK_PX = 2048
NO_TISSUE = "not run: it needs pictures in LOBULE_BENCHMARK_TISSUE"
_MOST_FIELDS = 16
_GLASS = (243, 242, 244)

Plan = list[list[Path | None]]
"""The picture that each block of a slide shows, by row and column; None for glass."""


def big_slide(width: int = 80_000, height: int = 60_000) -> Path:
    """A drawn 40x slide (0.25 µm, JPEG, levels 1, 4, 16 and 32)."""
    path = WORK / f"phantom-{width}x{height}" / "phantom.svs"
    return path if path.exists() else write_phantom(path, width, height, mpp=0.25)


def fields(kind: str) -> list[Path]:
    """The user's pictures of real tissue, of "tumour" or of "other"."""
    return sorted(path for path in (TISSUE / kind).glob("*.*"))[:_MOST_FIELDS]


def has_tissue() -> bool:
    return bool(fields("tumour") and fields("other"))


def section(width: int, height: int, tumour_share: float) -> Path:
    """An oval of real tissue over half of a scanner's slide, with tumour at its centre."""
    x, y = (np.arange(BLOCK_PX / 2, side, BLOCK_PX) / side - 0.5 for side in (width, height))
    within = np.pi * (x**2 + y[:, None] ** 2) / 0.5  # the share of the oval that lies further in
    plan = _plan(within < 1, within < tumour_share)
    return _mosaic(f"section-{width}x{height}-{tumour_share:g}", plan, width, height, SCANNER_MPP)


def patchwork(tissue_px: float, mpp: float) -> Path:
    """At least this many pixels of real tissue, a third of it tumour, within a margin of glass."""
    blocks = math.ceil(tissue_px / BLOCK_PX**2)
    side = math.ceil(math.sqrt(blocks))
    order = np.arange(side * math.ceil(blocks / side)).reshape(-1, side)
    plan = _plan(np.pad(order < blocks, 1), np.pad(order % 3 == 0, 1))
    size = len(plan[0]) * BLOCK_PX, len(plan) * BLOCK_PX
    return _mosaic(f"patchwork-{blocks}-{mpp:g}", plan, *size, mpp)


def _plan(is_tissue: np.ndarray, is_tumour: np.ndarray) -> Plan:
    random, pictures = np.random.default_rng(0), [fields("other"), fields("tumour")]
    return [
        [
            random.choice(pictures[tumour]) if tissue else None
            for tissue, tumour in zip(*row, strict=True)
        ]
        for row in zip(is_tissue.tolist(), is_tumour.tolist(), strict=True)
    ]


def _mosaic(name: str, plan: Plan, width: int, height: int, mpp: float) -> Path:
    """In the SVS layout, with levels of 1, 4, 16 and 64."""
    path = WORK / name / "slide.svs"
    if path.exists():
        return path
    print(f"Writing {path}", file=sys.stderr)
    thumbnail = np.block([[[_block(one, mpp, 8)] for one in row] for row in plan])
    tiles = partial(_tiles, plan, mpp=mpp)
    write_svs(path, (width, height), (1, 4, 16, 64), tiles, thumbnail, f"MPP = {mpp:g}")
    _block.cache_clear()
    return path


def _tiles(plan: Plan, size: tuple[int, int], factor: int, mpp: float) -> Iterator[bytes]:
    """Encoded tiles. Those that recur are encoded once."""
    side = BLOCK_PX // factor
    reach = max(TILE_PX // side, 1)
    padded = np.pad(np.array(plan, object), (0, reach), constant_values=None)

    @cache
    def encoded(pictures: tuple[tuple[Path | None, ...], ...], x: int, y: int) -> bytes:
        blocks = [
            [[_block(one, mpp, side)[y:, x:][:TILE_PX, :TILE_PX]] for one in row]
            for row in pictures
        ]
        tile = np.block(blocks)
        return bytes(imagecodecs.jpeg8_encode(tile, level=JPEG_QUALITY, subsampling="420"))

    for y in range(0, size[1], TILE_PX):
        for x in range(0, size[0], TILE_PX):
            pictures = padded[y // side :, x // side :][:reach, :reach]
            yield encoded(tuple(map(tuple, pictures)), x % side, y % side)


@cache
def _block(picture: Path | None, mpp: float, side: int) -> np.ndarray:
    """A picture at its true scale, mirrored where it is smaller than the block."""
    if picture is None:
        return np.full((side, side, 3), _GLASS, np.uint8)
    if side < BLOCK_PX:
        return np.asarray(Image.fromarray(_block(picture, mpp, BLOCK_PX)).reduce(BLOCK_PX // side))
    span = round(BLOCK_PX * mpp / TISSUE_MPP)
    with Image.open(picture) as image:
        pixels = np.asarray(image.convert("RGB"))[:span, :span]
    short = [(0, span - length) for length in pixels.shape[:2]]
    square = Image.fromarray(np.pad(pixels, (*short, (0, 0)), mode="symmetric"))
    return np.asarray(square.resize((side, side), Image.Resampling.BICUBIC))
