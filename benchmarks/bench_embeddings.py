"""`lobule tiles --model NAME` against TIAToolbox 2.1.3 and plain PyTorch, on all cores.

All run the same weights on the same 224-pixel tiles of the biopsy. The slide is at exactly 0.5 µm,
so all see the same pixels, and every one of Lobule's embeddings must match the peers' float32 with
a cosine of 0.99. Lobule's time includes finding the tissue and reading it. TIAToolbox is handed the
list of tiles, and PyTorch their pixels; both run batches of 8. Start-up is the whole command on one
tile, or for PyTorch all but the loop over the tiles.

LOBULE_BENCHMARK_ENCODERS chooses the networks, and LOBULE_BENCHMARK_EMBEDDINGS_MM is the side of
the part that is embedded. LOBULE_BENCHMARK_AVX2=1 holds all three to AVX2. The first run installs
TIAToolbox, and downloads and converts the networks.
"""

import json
from collections.abc import Generator, Iterator
from pathlib import Path

import h5py
import numpy as np
import shapely

from benchmarks.peers import contenders, environments, networks
from benchmarks.peers.contenders import LOBULE_ENV, OUT, PEERS_ENV, SCRIPTS, fresh, write_mask
from benchmarks.peers.networks import MPP, TILE_PX
from benchmarks.pyramid import BIOPSY, NO_BIOPSY, excerpt
from benchmarks.timing import LOBULE, Row, Run, chosen, duration, faster, measure, setting
from lobule import cut_tiles, open_slide
from lobule.inference.encoder import cosines

ENCODERS = {"resnet50": "timm/resnet50.a1_in1k", "dinov2-small": "facebook/dinov2-small"}
_PEER, _PYTORCH = "TIAToolbox (float32)", "PyTorch (float32)"


def rows() -> Iterator[Row]:
    if not BIOPSY:
        yield Row("embeddings", NO_BIOPSY)
        return
    environments.install()
    contenders.prepare_home()
    if setting("AVX2", 0) == "1":
        contenders.hold_to_avx2()
    slide = excerpt(float(setting("EMBEDDINGS_MM", 4)), MPP)
    worst = {}
    for name in chosen("ENCODERS", list(ENCODERS)):
        worst[name] = yield from _race(name, slide, networks.encoder(ENCODERS[name]))
    assert min(worst.values()) >= 0.99, f"the worst tiles' cosines: {worst}"


def _race(name: str, slide: Path, network: Path) -> Generator[Row, None, float]:
    """Returns the worst tile's cosine."""
    with open_slide(slide) as opened:
        corner = opened.width // 2 // TILE_PX * TILE_PX
    one_tile = fresh("one-tile").with_suffix(".geojson")
    one_tile.write_text(shapely.to_geojson(shapely.box(*[corner] * 2, *[corner + TILE_PX] * 2)))
    for _run in range(2):  # the first converts the encoder, and decides its arithmetic
        our_start, coords, _ = _lobule(slide, name, "--mask", one_tile)
    # Modules that were just installed are compiled on their first run.
    for _run in range(1 if (used := network / "used").exists() else 2):
        their_start, _ = _tiatoolbox(slide, network, coords)
    used.touch()
    yield Row(
        f"{name}, start-up",
        duration(our_start.seconds),
        f"{_PEER}, {duration(their_start.seconds)}",
    )

    ours, coords, features = _lobule(slide, name)
    record = json.loads((OUT / "lobule" / slide.stem / "tiles.json").read_bytes())
    theirs, exact = _tiatoolbox(slide, network, coords)
    work = f"{name}, {len(coords):,} tiles ({record['precision']})"
    yield faster(f"{work}, whole command", ours.seconds, _PEER, theirs.seconds)
    plain_seconds, plain = _pytorch(slide, name, coords)
    net, what = ours.seconds - our_start.seconds, f"{work}, net of start-up"
    yield faster(what, net, _PEER, theirs.seconds - their_start.seconds)
    yield faster(what, net, _PYTORCH, plain_seconds)
    yield Row(f"{work}, peak memory", f"{ours.peak_mb:.0f} MB", f"{_PEER}, {theirs.peak_mb:.0f} MB")
    alike = np.minimum(cosines(features, exact), cosines(features, plain))
    found = f"{alike.min():.4f} on the worst tile, {np.median(alike):.4f} on the median"
    yield Row(f"{work}, cosine", found, "both")
    assert np.median(cosines(features, np.roll(exact, 1, axis=0))) < 0.99, "the tiles are all alike"
    return float(alike.min())


def _lobule(slide: Path, name: str, *options: object) -> tuple[Run, np.ndarray, np.ndarray]:
    out = fresh("lobule")
    run = measure(
        *(LOBULE, "tiles", slide, "--out", out, "--model", ENCODERS[name]),
        *options,
        env=LOBULE_ENV,
    )
    with h5py.File(out / "h5_files" / f"{slide.stem}.h5") as file:
        return run, file["coords"][:], file["features"][:]


def _pytorch(slide: Path, name: str, coords: np.ndarray) -> tuple[float, np.ndarray]:
    """The loop's seconds, and its embeddings."""
    cut, out = cut_tiles(slide, tile_px=TILE_PX, tile_mpp=MPP), fresh("PyTorch")
    assert np.array_equal(cut.coords, coords), "the tiles differ"
    pictures = dict(cut.pictures())
    out.mkdir(parents=True, exist_ok=True)
    np.save(out / "tiles.npy", [pictures[index] for index in range(len(cut))])
    python, script = environments.program(environments.TIATOOLBOX), SCRIPTS / "pytorch_features.py"
    at_home = PEERS_ENV | {"HOME": str(Path.home())}  # where the hub's cache is
    measure(python, script, ENCODERS[name], out / "tiles.npy", out / "result.npz", env=at_home)
    with np.load(out / "result.npz") as result:
        return float(result["seconds"]), result["features"]


def _tiatoolbox(slide: Path, network: Path, coords: np.ndarray) -> tuple[Run, np.ndarray]:
    out, mask = fresh("TIAToolbox"), write_mask(slide, coords // TILE_PX, TILE_PX)
    python, script = (
        environments.program(environments.TIATOOLBOX),
        SCRIPTS / "tiatoolbox_features.py",
    )
    run = measure(python, script, slide, network, mask, out, env=PEERS_ENV)
    with np.load(out / "tiles.npz") as result:
        order = np.lexsort(result["coords"].T)
        assert np.array_equal(result["coords"][order], coords), "the tiles differ"
        return run, result["features"][order]
