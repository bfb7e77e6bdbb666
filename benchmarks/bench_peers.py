"""`lobule map` against WSInfer 0.6.1 and TIAToolbox 2.1.3: whole commands, on all cores.

Each tool runs the same weights on the same tiles of a synthetic slide, without overlap. Lobule's
time includes finding the tissue and writing its overlay and regions; the peers are handed its
list of tiles. Their networks are TorchScript, in batches of 64. Every probability is compared.

- The shipped model, on a 40x pyramid. WSInfer always reads level 0, here 1,024 times the pixels
  that the network needs.
- A ResNet34 at 224 pixels (ImageNet weights under a fitted head), on a slide whose level 0 is at
  the network's scale. LOBULE_BENCHMARK_TILES sets about how many tiles it has. Checking int8
  costs the same on any slide, so it weighs more on a small one. LOBULE_BENCHMARK_AVX2=1 holds
  every tool's network to AVX2 (on Linux, with a C compiler).

Long commands are timed once, after their imports are warm. The first run installs the peers.
"""

import math
import os
from collections.abc import Iterator

import numpy as np

from benchmarks.peers import contenders, environments, networks
from benchmarks.peers.contenders import ByTile, Race
from benchmarks.pyramid import big_slide
from benchmarks.timing import WORK, Row, duration, faster, side_by_side
from lobule.slides.phantom import write_phantom

TILES = int(os.environ.get("LOBULE_BENCHMARK_TILES", 1500))
AVX2_ONLY = os.environ.get("LOBULE_BENCHMARK_AVX2") == "1"
_TISSUE_SHARE = 0.5


def rows() -> Iterator[Row]:
    environments.install()
    contenders.prepare_home()
    yield from start_up_rows()
    if AVX2_ONLY:
        contenders.hold_to_avx2()
    else:
        yield from shipped_rows()
    yield from resnet34_rows()


def start_up_rows() -> Iterator[Row]:
    starts = contenders.start_lobule, contenders.start_wsinfer, contenders.start_tiatoolbox
    ours, wsinfer, tiatoolbox = side_by_side(*starts, repeats=1)
    against = f"WSInfer, {duration(wsinfer)}; TIAToolbox, {duration(tiatoolbox)}"
    yield Row("start-up alone (help, or the import)", duration(ours), against)


def shipped_rows() -> Iterator[Row]:
    race = Race(big_slide(), networks.shipped(), ("--overlap", 0, "--views", 1))
    race.lobule()
    tiles = race.lobule_tiles()
    race.hand_over(tiles)
    ours, tiatoolbox = side_by_side(race.lobule, race.tiatoolbox, repeats=3, warm=False)
    [wsinfer] = side_by_side(race.wsinfer, repeats=1, warm=False)
    work = f"shipped model, 80,000 x 60,000, {len(tiles):,} tiles"
    yield faster(work, ours, "TIAToolbox", tiatoolbox, "5x")
    yield faster(work, ours, "WSInfer (reads level 0)", wsinfer, "20x")
    # WSInfer shrinks level 0 itself, and so sees slightly other pixels.
    for theirs, tolerance in ((race.tiatoolbox_tiles(), 1e-3), (race.wsinfer_tiles(), 0.05)):
        difference = np.median(np.abs(np.subtract(*_paired(tiles, theirs))))
        assert difference < tolerance, f"a peer's probabilities differ by {difference}"


def resnet34_rows() -> Iterator[Row]:
    rows = round(math.sqrt(TILES / _TISSUE_SHARE * 3 / 4))
    width, height = (tiles * networks.RESNET34_PX for tiles in (rows * 4 // 3, rows))
    slide = WORK / "peers" / f"phantom-{width}x{height}" / "phantom.svs"
    if not slide.exists():
        write_phantom(slide, width, height, mpp=networks.RESNET34_MPP)
    network = networks.resnet34()
    race = Race(slide, network, ("--model", network / "config.json"))

    [full] = side_by_side(lambda: race.lobule("--precision", "full"), repeats=1, warm=False)
    exact = race.lobule_tiles()
    race.hand_over(exact)
    peak_mb: list[float] = []
    jobs = lambda: peak_mb.append(race.lobule()), race.wsinfer, race.tiatoolbox
    ours, *theirs = side_by_side(*jobs, repeats=1, warm=False)
    precision = race.lobule_record()["provenance"]["runtime"]["precision"]
    work = f"ResNet34, {len(exact):,} tiles" + ", AVX2 only" * AVX2_ONLY
    for peer, seconds in zip(("WSInfer", "TIAToolbox"), theirs, strict=True):
        yield faster(
            f"{work}, defaults ({precision})", ours, peer, seconds, "2x" if AVX2_ONLY else "3x"
        )
    yield faster(f"{work}, full precision", full, "the faster peer", min(theirs))

    pytorch = race.wsinfer_tiles(), race.tiatoolbox_tiles()
    largest = max(np.abs(np.subtract(*_paired(exact, peer))).max() for peer in pytorch)
    yield Row(
        f"{work}, full precision, largest difference", f"{largest:.0e}", "PyTorch", "", "1e-3"
    )
    reduced, expected = _paired(race.lobule_tiles(), exact)
    agreement = np.mean((reduced >= 0.5) == (expected >= 0.5))
    against = f"full precision, by which {np.mean(expected >= 0.5):.0%} are tumour"
    yield Row(f"{work}, defaults, decisions that agree", f"{agreement:.2%}", against, "", "99.5%")
    yield Row(f"{work}, defaults, peak memory", f"{peak_mb[0]:.0f} MB", target="under 1.5 GB")


def _paired(ours: ByTile, theirs: ByTile) -> np.ndarray:
    assert ours.keys() == theirs.keys(), f"{len(ours.keys() ^ theirs.keys())} tiles differ"
    return np.array([(ours[tile], theirs[tile]) for tile in ours]).T
