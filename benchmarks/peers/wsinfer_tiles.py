"""In WSInfer's environment: `wsinfer_tiles.py CORNERS.npy SIDE MPP OUT.h5` lists its tiles."""

import sys

import h5py
import numpy as np

if __name__ == "__main__":
    corners, side, mpp, out = sys.argv[1:]
    with h5py.File(out, "w") as file:
        listed = file.create_dataset("/coords", data=np.load(corners))
        listed.attrs.update(patch_size=int(side), patch_level=0, patch_spacing_um_px=float(mpp))
