"""In TIAToolbox's environment: `tiatoolbox_features.py SLIDE MODEL_FOLDER MASK.npy OUT`."""

import sys
from pathlib import Path

import numpy as np
import torch
import zarr
from tiatoolbox.models.engine.deep_feature_extractor import DeepFeatureExtractor
from tiatoolbox.models.engine.io_config import IOPatchPredictorConfig
from tiatoolbox.models.models_abc import ModelABC


class Scripted(ModelABC):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.network = torch.jit.load(path)
        self.mean, self.std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])

    def forward(self, tiles: torch.Tensor) -> torch.Tensor:
        scaled = (tiles / 255 - self.mean) / self.std
        return self.network(scaled.permute(0, 3, 1, 2).contiguous())

    @staticmethod
    def infer_batch(
        model: torch.nn.Module, batch_data: torch.Tensor, *, device: str
    ) -> list[np.ndarray]:
        with torch.inference_mode():
            return [model.eval()(batch_data.to(device).float()).numpy()]


if __name__ == "__main__":
    slide, folder, mask, out = map(Path, sys.argv[1:])
    saved = DeepFeatureExtractor(Scripted(folder / "model.pt"), device="cpu", verbose=False).run(
        images=[slide],
        masks=[np.load(mask)],
        patch_mode=False,
        ioconfig=IOPatchPredictorConfig(
            input_resolutions=[{"units": "mpp", "resolution": 0.5}],
            patch_input_shape=[224, 224],
            stride_shape=[224, 224],
        ),
        save_dir=out,
        output_type="zarr",
    )
    result = zarr.open(saved[slide], mode="r")
    np.savez(out / "tiles.npz", coords=result["coordinates"][:, :2], features=result["features"])
