"""In TIAToolbox's environment: `pytorch_features.py NAME TILES.npy OUT.npz`, as a card shows it."""

import sys
import time

import numpy as np
import torch
from export_encoders import encoder

_BATCH = 8

if __name__ == "__main__":
    network, tiles = encoder(sys.argv[1]), torch.from_numpy(np.load(sys.argv[2]))
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])

    def embed(batch: torch.Tensor) -> torch.Tensor:
        return network(((batch / 255 - mean) / std).permute(0, 3, 1, 2).contiguous())

    with torch.inference_mode():
        embed(tiles[:_BATCH])
        start = time.perf_counter()
        features = torch.cat([embed(batch) for batch in tiles.split(_BATCH)])
        seconds = time.perf_counter() - start
    np.savez(sys.argv[3], features=features.numpy(), seconds=seconds)
