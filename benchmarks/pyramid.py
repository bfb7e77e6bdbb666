"""The slides that the benchmarks share. Each is written once.

LOBULE_BENCHMARK_BIOPSY is a scanner's slide of a carcinoma. All real tissue is cut from it.
"""

import math
import shutil
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image
from scipy.ndimage import uniform_filter

from benchmarks.timing import WORK, setting
from lobule import analyse_slide, open_slide
from lobule.slides.phantom import write_phantom
from lobule.slides.phantom.svs import JPEG_QUALITY, TILE_PX, write_svs
from lobule.slides.reader import Box
from lobule.tissue.canvas import Canvas

BIOPSY = Path(name).absolute() if (name := setting("BIOPSY", "")) else None
NO_BIOPSY = "not run: it needs a slide in LOBULE_BENCHMARK_BIOPSY"
FIELD_PX, FIELD_MPP = 1024, 0.5
SCANNER_MPP = 0.2527
_FIELDS = 12
_TILE_UM = 112
_FACTORS = (1, 4, 16, 64)


def big_slide(width: int = 80_000, height: int = 60_000) -> Path:
    """A drawn 40x slide (0.25 µm, JPEG, levels 1, 4, 16 and 32)."""
    path = WORK / f"phantom-{width}x{height}" / "phantom.svs"
    return path if path.exists() else write_phantom(path, width, height, mpp=0.25)


def served_biopsy() -> Path:
    """A copy within `WORK`, which the workbench's benchmarks serve."""
    (path := WORK / "biopsy" / BIOPSY.name).parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        shutil.copy(BIOPSY, path)
    return path


@cache
def _places() -> np.ndarray:
    """The middles of fields that are full of tissue, in µm, from the least suspicious."""
    result = analyse_slide(BIOPSY)
    found, mpp = result.map, result.provenance.slide.mpp_x
    x, y = ((edges[:-1] + edges[1:]) / 2 * mpp for edges in (found.x_edges, found.y_edges))
    side = round(FIELD_PX * FIELD_MPP / (x[1] - x[0]))
    tissue = uniform_filter(found.examined.astype(float), side)
    suspicion = uniform_filter(np.nan_to_num(found.values), side)
    rows, columns = np.nonzero(tissue[:: side // 2, :: side // 2] > 0.9) * np.array(side // 2)
    return np.c_[x[columns], y[rows]][suspicion[rows, columns].argsort()]


def carcinoma_as_shares() -> np.ndarray:
    """Where the most suspicious field lies, as shares of the biopsy's width and height."""
    with open_slide(BIOPSY) as slide:
        return _places()[-1] / slide.require_scale().mpp / (slide.width, slide.height)


def fields(kind: str) -> list[Path]:
    """Pictures of the biopsy that the shipped model labels "tumour", or "other"."""
    if not (folder := WORK / "fields" / kind).exists():
        places = _places()[::-1] if kind == "tumour" else _places()
        folder.mkdir(parents=True)
        with open_slide(BIOPSY) as slide:
            for number, place in enumerate(places[:_FIELDS]):
                left, top = (place / FIELD_MPP - FIELD_PX / 2).astype(int).tolist()
                rgb = Canvas(slide, FIELD_MPP).read(Box(left, top, FIELD_PX, FIELD_PX)).rgb
                Image.fromarray(rgb).save(folder / f"{number}.jpg", quality=92)
    return sorted(folder.iterdir())


def excerpt(side_mm: float, mpp: float) -> Path:
    """A square of the biopsy around its most suspicious field, resampled to `mpp`."""
    if (path := WORK / f"excerpt-{side_mm:g}-{mpp:g}" / "slide.svs").exists():
        return path
    corner_um = (_places()[-1] - 500 * side_mm).clip(0)
    with open_slide(BIOPSY) as slide:

        def tile(factor: int, x: int, y: int) -> bytes:
            left, top = (corner_um / (mpp * factor) + (x, y)).astype(int).tolist()
            return _jpeg(Canvas(slide, mpp * factor).read(Box(left, top, TILE_PX, TILE_PX)).rgb)

        # A whole number of the networks' tiles, as the peers differ on a part of one.
        side_um = round(1000 * side_mm / _TILE_UM) * _TILE_UM
        return _written(path, math.ceil(side_um / mpp), mpp, tile)


def patchwork(mm2: float) -> Path:
    """This much tumour, laid out from the biopsy's fields: far more than it has itself."""
    if (path := WORK / f"patchwork-{mm2:g}" / "slide.svs").exists():
        return path
    across = math.ceil(math.sqrt(mm2) * 1000 / (FIELD_PX * FIELD_MPP))
    pictures = [Image.open(one) for one in fields("tumour")]
    # The last is glass, and makes a margin.
    pictures.append(Image.new("RGB", pictures[0].size, (243, 242, 244)))
    plan = np.random.default_rng(0).integers(len(pictures) - 1, size=(across, across))
    plan = np.pad(plan, (1, max(_FACTORS)), constant_values=-1)

    @cache
    def encoded(factor: int, shown: tuple[tuple[int, ...], ...], x: int, y: int) -> bytes:
        parts = [[[np.asarray(pictures[at].reduce(factor))] for at in row] for row in shown]
        return _jpeg(np.block(parts)[y:, x:][:TILE_PX, :TILE_PX])

    def tile(factor: int, x: int, y: int) -> bytes:
        side = FIELD_PX // factor
        reach = max(TILE_PX // side, 1)
        shown = plan[y // side :, x // side :][:reach, :reach]
        return encoded(factor, tuple(map(tuple, shown)), x % side, y % side)

    return _written(path, (across + 2) * FIELD_PX, FIELD_MPP, tile)


def _written(path: Path, side_px: int, mpp: float, tile: Callable[[int, int, int], bytes]) -> Path:
    """In the SVS layout. `tile` gives a level's tile, from the level's factor and its corner."""

    def tiles(size: tuple[int, int], factor: int) -> Iterator[bytes]:
        for y in range(0, size[1], TILE_PX):
            yield from map(partial(tile, factor, y=y), range(0, size[0], TILE_PX))

    print(f"Writing {path}", file=sys.stderr)
    thumbnail = imagecodecs.jpeg8_decode(tile(_FACTORS[-1], 0, 0))
    return write_svs(path, (side_px, side_px), _FACTORS, tiles, thumbnail, f"MPP = {mpp:g}")


def _jpeg(rgb: np.ndarray) -> bytes:
    pixels = np.ascontiguousarray(rgb)
    return bytes(imagecodecs.jpeg8_encode(pixels, level=JPEG_QUALITY, subsampling="420"))
