"""In TIAToolbox's environment: `tiatoolbox_map.py SLIDE MODEL_FOLDER MASK.npy OUT`."""

import json
import sys
from pathlib import Path

import numpy as np
import torch
import zarr
from tiatoolbox.models.engine.io_config import IOPatchPredictorConfig
from tiatoolbox.models.engine.patch_predictor import PatchPredictor
from tiatoolbox.models.models_abc import ModelABC


class Scripted(ModelABC):
    def __init__(self, path: Path, mean: list[float], std: list[float]) -> None:
        super().__init__()
        self.network = torch.jit.load(path)
        self.mean, self.std = torch.tensor(mean), torch.tensor(std)
        self.postproc_func = lambda probabilities: probabilities.argmax(axis=-1)

    def forward(self, tiles: torch.Tensor) -> torch.Tensor:
        scaled = (tiles / 255 - self.mean) / self.std
        return self.network(scaled.permute(0, 3, 1, 2).contiguous()).softmax(1)

    @staticmethod
    def infer_batch(model: torch.nn.Module, batch_data: torch.Tensor, *, device: str) -> np.ndarray:
        with torch.inference_mode():
            return model.eval()(batch_data.to(device).float()).numpy()


if __name__ == "__main__":
    slide, folder, mask, out = map(Path, sys.argv[1:])
    config = json.loads((folder / "config.json").read_text())
    shape = [config["patch_size_pixels"]] * 2
    model = Scripted(folder / "model.pt", **config["transform"][-1]["arguments"])
    saved = PatchPredictor(model, batch_size=64, device="cpu", verbose=False).run(
        images=[slide],
        masks=[np.load(mask)],
        patch_mode=False,
        ioconfig=IOPatchPredictorConfig(
            input_resolutions=[{"units": "mpp", "resolution": config["spacing_um_px"]}],
            patch_input_shape=shape,
            stride_shape=shape,
        ),
        save_dir=out,
        output_type="zarr",
        return_probabilities=True,
    )
    result = zarr.open(saved[slide], mode="r")
    table = np.column_stack([result["coordinates"][:, :2], result["probabilities"][:, 1]])
    np.save(out / "tiles.npy", table)
