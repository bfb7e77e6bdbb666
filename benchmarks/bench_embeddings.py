"""`lobule tiles --model` against TIAToolbox 2.1.3's feature extraction, on all cores.

Both run the same weights on the same 224-pixel tiles of real tissue. The slide is at exactly
0.5 µm, so both see the same pixels, and TIAToolbox's embeddings, from PyTorch in float32, are the
full precision that every one of Lobule's must match with a cosine of 0.99. Lobule's time includes
finding the tissue and its check of int8; TIAToolbox is handed the list of tiles, and runs in its
default batches of 8. Start-up is the whole command on one tile.

LOBULE_BENCHMARK_ENCODERS chooses the networks, and LOBULE_BENCHMARK_EMBEDDINGS is about how many
tiles there are. The first run installs TIAToolbox and downloads the networks.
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
from benchmarks.pyramid import BLOCK_PX, NO_TISSUE, has_tissue, patchwork
from benchmarks.timing import LOBULE, Row, Run, chosen, duration, faster, measure, setting
from lobule.inference.encoder import cosines

ENCODERS = {"resnet50": "timm/resnet50.a1_in1k", "dinov2-small": "facebook/dinov2-small"}
_PEER = "TIAToolbox (float32)"


def rows() -> Iterator[Row]:
    if not has_tissue():
        yield Row("embeddings", NO_TISSUE)
        return
    environments.install()
    contenders.prepare_home()
    slide = patchwork(int(setting("EMBEDDINGS", 750)) * TILE_PX**2, MPP)
    worst = {}
    for name in chosen("ENCODERS", list(ENCODERS)):
        worst[name] = yield from _race(name, slide, networks.encoder(ENCODERS[name]))
    assert min(worst.values()) >= 0.99, f"the worst tiles' cosines: {worst}"


def _race(name: str, slide: Path, network: Path) -> Generator[Row, None, float]:
    """Returns the worst tile's cosine."""
    corner = TILE_PX * (BLOCK_PX // TILE_PX + 2)
    one_tile = fresh("one-tile").with_suffix(".geojson")
    one_tile.write_text(shapely.to_geojson(shapely.box(*[corner] * 2, *[corner + TILE_PX] * 2)))
    for _run in range(2):  # the first run compiles modules and reads files from disk
        our_start, coords, _ = _lobule(slide, network, "--mask", one_tile)
        their_start, _ = _tiatoolbox(slide, network, coords)
    yield Row(
        f"{name}, start-up",
        duration(our_start.seconds),
        f"{_PEER}, {duration(their_start.seconds)}",
    )

    ours, coords, features = _lobule(slide, network)
    record = json.loads((OUT / "lobule" / slide.stem / "tiles.json").read_bytes())
    theirs, exact = _tiatoolbox(slide, network, coords)
    work = f"{name}, {len(coords):,} tiles ({record['precision']})"
    yield faster(f"{work}, whole command", ours.seconds, _PEER, theirs.seconds)
    net = ours.seconds - our_start.seconds, theirs.seconds - their_start.seconds
    yield faster(f"{work}, net of start-up", net[0], _PEER, net[1])
    net = ours.cpu_seconds - our_start.cpu_seconds, theirs.cpu_seconds - their_start.cpu_seconds
    yield faster(f"{work}, processor time net of start-up", net[0], _PEER, net[1])
    yield Row(f"{work}, peak memory", f"{ours.peak_mb:.0f} MB", f"{_PEER}, {theirs.peak_mb:.0f} MB")
    alike = cosines(features, exact)
    found = f"{alike.min():.4f} on the worst tile, {np.median(alike):.4f} on the median"
    yield Row(f"{work}, cosine", found, _PEER)
    assert np.median(cosines(features, np.roll(exact, 1, axis=0))) < 0.99, "the tiles are all alike"
    return float(alike.min())


def _lobule(slide: Path, network: Path, *options: object) -> tuple[Run, np.ndarray, np.ndarray]:
    out = fresh("lobule")
    run = measure(
        *(LOBULE, "tiles", slide, "--out", out, "--model", network, "--normalise", "imagenet"),
        *options,
        env=LOBULE_ENV,
    )
    with h5py.File(out / "h5_files" / f"{slide.stem}.h5") as file:
        return run, file["coords"][:], file["features"][:]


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
