"""`python cell_peers.py PEER TILES.npy` prints the seconds that a peer takes over decoded tiles."""

import multiprocessing
import os
import sys
import time
from types import SimpleNamespace

import numpy as np

# The defaults of HistomicsTK's NucleiDetection command.
DEFAULTS = SimpleNamespace(
    reference_mu_lab=[8.63234435, -0.11501964, 0.03868433],
    reference_std_lab=[0.57506023, 0.10403329, 0.01364062],
    stain_1="hematoxylin", stain_2="eosin", stain_3="null",
    stain_1_vector=[-1, -1, -1], stain_2_vector=[-1, -1, -1], stain_3_vector=[-1, -1, -1],
    foreground_threshold=60, min_radius=6, max_radius=20, min_nucleus_area=80,
    local_max_search_radius=10, ignore_border_nuclei=False, nuclei_annotation_format="boundary",
)  # fmt: skip


def segment(tile: np.ndarray) -> int:
    from histomicstk.segmentation.nuclear import detect_tile_nuclei

    side = len(tile)
    place = {"gx": 0, "gy": 0, "gwidth": side, "gheight": side, "width": side, "height": side}
    return len(detect_tile_nuclei({"tile": tile, "tile_overlap": {"left": 0}, **place}, DEFAULTS))


def histomicstk(tiles: np.ndarray) -> float:
    segment(tiles[0, :256, :256])
    with multiprocessing.get_context("fork").Pool(os.cpu_count()) as pool:
        start = time.perf_counter()
        assert sum(pool.map(segment, tiles, chunksize=1))
        return time.perf_counter() - start


def instanseg(tiles: np.ndarray) -> float:
    import torch
    from instanseg.utils.models.InstanSeg_UNet import InstanSeg_UNet

    network = InstanSeg_UNet(3, [[2, 2, 1]]).eval()  # the defaults of its training script
    quarters = torch.from_numpy(tiles).unfold(1, 512, 512).unfold(2, 512, 512).flatten(0, 2)
    with torch.inference_mode():
        network(quarters[:1] / 255)
        start = time.perf_counter()
        for quarter in quarters:
            network(quarter[None] / 255)
        return time.perf_counter() - start


if __name__ == "__main__":
    print({"HistomicsTK": histomicstk, "InstanSeg": instanseg}[sys.argv[1]](np.load(sys.argv[2])))
