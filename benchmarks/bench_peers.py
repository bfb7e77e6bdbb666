"""`lobule map` against WSInfer 0.6.1 and TIAToolbox 2.1.3, with a user's ResNet34, on all cores.

Each tool runs the same weights on the same 224-pixel tiles of the biopsy at 0.5 µm. The slide
is at 0.2527 µm, with levels of 1, 4, 16 and 64, so every tool must resample. Lobule's time includes
finding the tissue and writing its overlay and regions; the peers are handed its list of tiles.
They run TorchScript in float32, in batches of 64. Start-up is the whole command on a few tiles.

First, on a small slide at exactly 0.5 µm, where all see the same pixels, every tile's probability
must agree within 0.001. That also warms each tool. The timed commands then run once each. As each
tool resamples with its own filter, their worst tile is shown, and 90% of decisions must agree.

LOBULE_BENCHMARK_PEERS_MM is the side of the timed part. LOBULE_BENCHMARK_PEERS and
LOBULE_BENCHMARK_PRECISIONS choose the rows. LOBULE_BENCHMARK_AVX2=1 holds every tool's network to
AVX2 (on Linux, with a C compiler). The first run installs the peers.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from benchmarks.peers import contenders, environments, networks
from benchmarks.peers.contenders import PEERS, ByTile, Race
from benchmarks.pyramid import BIOPSY, NO_BIOPSY, SCANNER_MPP, excerpt
from benchmarks.timing import Row, chosen, duration, faster, setting

_OPTIONS = {"default": (), "float32": ("--precision", "full")}


def rows() -> Iterator[Row]:
    peers, precisions = chosen("PEERS", PEERS), chosen("PRECISIONS", list(_OPTIONS))
    if not BIOPSY:
        yield Row("a user's ResNet34", NO_BIOPSY)
        return
    environments.install()
    contenders.prepare_home()
    network, limit = networks.resnet34(), ""
    if setting("AVX2", 0) == "1":
        contenders.hold_to_avx2()
        limit = ", AVX2 alone"

    exact = Race(excerpt(1.5, networks.MPP), network)
    exact.lobule(*_OPTIONS["float32"])
    exact.hand_over(tiles := exact.lobule_tiles())
    for peer in peers:
        exact.peer(peer)
        work = f"the same pixels{limit}, float32"
        yield _agreement(work, tiles, peer, exact.peer_tiles(peer), most=1e-3)

    few = Race(excerpt(1.5, SCANNER_MPP), network, few_tiles=True)
    few.lobule()  # a network's first use decides its arithmetic
    start_up = {"Lobule": few.lobule().seconds}
    few.hand_over(few.lobule_tiles())
    start_up |= {peer: few.peer(peer).seconds for peer in peers}
    theirs = "; ".join(f"{peer}, {duration(start_up[peer])}" for peer in peers)
    yield Row(f"start-up{limit}", duration(start_up["Lobule"]), theirs)

    race = Race(excerpt(float(setting("PEERS_MM", 6)), SCANNER_MPP), network)
    yield from _timed_rows(race, peers, precisions, start_up, limit)


def _timed_rows(
    race: Race, peers: list[str], precisions: list[str], start_up: dict[str, float], limit: str
) -> Iterator[Row]:
    runs, answers = {}, {}
    for precision in precisions:
        run, tiles = race.lobule(*_OPTIONS[precision]), race.lobule_tiles()
        used = race.lobule_record()["provenance"]["runtime"]["precision"]
        how = f"defaults ({used})" if precision == "default" else "float32"
        runs[f"{len(tiles):,} tiles{limit}, {how}"] = run, tiles
    for work, (run, _) in runs.items():
        yield Row(f"{work}, peak memory", f"{run.peak_mb:.0f} MB")
    race.hand_over(tiles)
    for peer in peers:
        theirs, name = race.peer(peer).seconds, f"{peer} (float32)"
        for work, (run, _) in runs.items():
            net = run.seconds - start_up["Lobule"], theirs - start_up[peer]
            yield faster(f"{work}, net of start-up", net[0], name, net[1])
        answers[peer] = race.peer_tiles(peer)
    for (work, (_, tiles)), peer in product(runs.items(), peers):
        yield _agreement(work, tiles, peer, answers[peer])


def _agreement(work: str, ours: ByTile, peer: str, theirs: ByTile, most: float = 1) -> Row:
    assert ours.keys() == theirs.keys(), f"{len(ours.keys() ^ theirs.keys())} tiles differ"
    mine, other = np.array([(ours[tile], theirs[tile]) for tile in ours]).T
    worst, alike = np.abs(mine - other).max(), np.mean((mine >= 0.5) == (other >= 0.5))
    assert np.ptp(other) > 0.5, "the tiles are too much alike to show a difference"
    found = f"{worst:.1g} on the worst of {len(ours):,} tiles; {alike:.1%} of decisions agree"
    assert worst <= most and alike >= 0.9, f"{work}, against {peer}: {found}"
    return Row(f"{work}, difference in probability", found, peer)
