"""Small labelled data sets whose classes a network can tell apart at once."""

import numpy as np
from PIL import Image

COLOURS = {"0": (235, 170, 200), "1": (110, 60, 150), "fat": (245, 225, 235)}


def tissue(label, height, width, random):
    """Tumour is darker, and also striped, so that it shows in grey and normalised too."""
    pixels = np.array(COLOURS[label]) + random.normal(0, 8, (height, width, 3))
    if label == "1":
        pixels[np.arange(height) % 4 < 2] -= 40
    return pixels.clip(0, 255).astype(np.uint8)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def public_set(folder, patients=6, each=6, side=32, seed=0):
    random = np.random.default_rng(seed)
    for patient in range(100, 100 + patients):
        for label in "01":
            for i in range(each):
                name = f"{patient}_idx5_x{i * 50 + 1}_y1_class{label}.png"
                save(folder / str(patient) / label / name, tissue(label, side, side, random))
    return folder


def tiny_densenet(folder):
    from safetensors.torch import save_file

    from lobule.training.networks.densenet import DenseNet

    folder.mkdir()
    save_file(DenseNet(2, (1, 1)).state_dict(), folder / "model.safetensors")
    return folder
