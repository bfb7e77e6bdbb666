"""A model's scores through the whole mapping pipeline, on pictures that did not train it.

    python -m benchmarks.outside_scores PATIENT_FOLDER BACH_FOLDER [MODEL]

PATIENT_FOLDER holds all of one patient's public patches, which are pasted on white as a slide.
BACH_FOLDER has the folders normal, benign, insitu and invasive, of fields at 0.42 µm per pixel.
"""

import re
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import lobule
from lobule.evaluation.counts import proportion
from lobule.evaluation.scores import score
from lobule.inference.model import PatchModel, load_model

BACH_MPP = 0.42


def slide_dice(folder: Path, model: PatchModel) -> str:
    """Over the pixels that have a label; what was not examined counts as not tumour."""
    patches = [
        (*map(int, re.findall(r"_(?:x|y|class)(\d+)", path.name)), Image.open(path).convert("RGB"))
        for path in sorted(folder.glob("*/*.png"))
    ]
    width, height = (max(patch[axis] for patch in patches) + 100 for axis in (0, 1))
    slide, truth = Image.new("RGB", (width, height), "white"), np.full((height, width), -1)
    for x, y, label, picture in patches:
        slide.paste(picture, (x, y))
        truth[y : y + picture.height, x : x + picture.width] = label
    with tempfile.TemporaryDirectory() as scratch:
        slide.save(Path(scratch, "slide.png"))
        result = lobule.analyse_slide(Path(scratch, "slide.png"), mpp=8, model=model)
    rows = np.searchsorted(result.map.y_edges, np.arange(height) + 0.5) - 1
    columns = np.searchsorted(result.map.x_edges, np.arange(width) + 0.5) - 1
    called = (result.map.values[np.ix_(rows, columns)] >= result.threshold) & (truth >= 0)
    dice = 2 * (called & (truth == 1)).sum() / (called.sum() + (truth == 1).sum())
    return f"Dice {dice:.3f} on one slide of {len(patches)} patches"


def bach_scores(folder: Path, model: PatchModel) -> list[str]:
    lines, labels, means = [], [], []
    for kind in ("normal", "benign", "insitu", "invasive"):
        paths = sorted((folder / kind).iterdir())
        results = [lobule.analyse_slide(path, mpp=BACH_MPP, model=model) for path in paths]
        assessed = [result for result in results if result.decision != "cannot_assess"]
        flagged = proportion(sum(r.decision == "suspicious" for r in assessed), len(assessed))
        lines.append(f"{kind}: {len(assessed)} of {len(paths)} assessed, suspicious {flagged}")
        if kind != "insitu":
            labels += [kind == "invasive"] * len(assessed)
            means += [result.mean_probability for result in assessed]
    return [*lines, f"invasive against normal and benign: AUC {score(labels, means).auc}"]


if __name__ == "__main__":
    network = load_model(*sys.argv[3:4])
    print(
        slide_dice(Path(sys.argv[1]), network), *bach_scores(Path(sys.argv[2]), network), sep="\n"
    )
