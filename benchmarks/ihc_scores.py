"""The accuracy of `lobule ihc` beside QuPath's recipe, as docs/ihc.md reports it.

    python -m benchmarks.ihc_scores KI67 [MODEL]

KI67 holds BCData/ and SHIDC/, in which each picture has its dots in NAME.json. Settings were chosen
on every second picture, from the first; the rest are the "other half".
"""

import json
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from lobule import score_ihc
from lobule.training.nuclei.scoring import MATCH_PX, matches

SCALES = {"BCData": 0.25, "SHIDC": 0.17}
_MATCH_UM = 4
_FEWEST_DOTS = 30
_HAEMATOXYLIN_DAB = np.array([[0.651, 0.701, 0.290], [0.269, 0.568, 0.778], [0.633, -0.713, 0.302]])

Calls = tuple[np.ndarray, np.ndarray]
"""Centres in the picture's pixels, and whether each is positive."""


def dotted(folder: Path) -> Iterator[tuple[Path, Calls]]:
    for path in sorted(path for path in folder.iterdir() if path.suffix != ".json"):
        dots = json.loads(path.with_suffix(".json").read_text())
        rows = np.array([(one["x"], one["y"], one["label_id"]) for one in dots]).reshape(-1, 3)
        rows = rows[rows[:, 2] < 3]
        yield path, (rows[:, :2], rows[:, 2] == 1)


def by_lobule(path: Path, mpp: float, model: str | None = None) -> Calls:
    nuclei = score_ihc(path, "ki67", mpp=mpp, model=model).detections
    return nuclei.centres[nuclei.is_counted], nuclei.is_positive[nuclei.is_counted]


def by_recipe(path: Path, mpp: float) -> Calls:
    """QuPath's positive cell detection on the sum of optical densities, at its default settings."""
    from skimage.morphology import reconstruction
    from skimage.segmentation import watershed

    image = Image.open(path).convert("RGB")
    image = image.resize([round(side * mpp / 0.5) for side in image.size], Image.Resampling.BOX)
    density = -np.log10(np.maximum(image, 1) / 255)
    total = density.sum(axis=2)
    total -= reconstruction(ndimage.minimum_filter(total, 33), total)  # a background of 8 µm
    blobs = -ndimage.gaussian_laplace(total, 3)  # a sigma of 1.5 µm
    parts = watershed(-blobs, mask=blobs > 0)
    means = np.append(0, ndimage.mean(total, parts, np.arange(1, parts.max() + 1)))
    kept = ndimage.binary_fill_holes(means[parts] > 0.1)
    depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(kept), 1)
    nuclei = watershed(-depth, mask=kept)
    areas = np.bincount(nuclei.ravel()) * 0.25
    chosen = 1 + np.flatnonzero((areas[1:] >= 10) & (areas[1:] <= 400))
    centres = np.reshape(ndimage.center_of_mass(kept, nuclei, chosen), (-1, 2))[:, ::-1] + 0.5
    dab = (density @ np.linalg.inv(_HAEMATOXYLIN_DAB))[..., 1]
    return centres * 0.5 / mpp, ndimage.mean(dab, nuclei, chosen) >= 0.2


def tally(found: Calls, marked: Calls, mpp: float) -> list[float]:
    """Matched, found and marked nuclei, and the index found and marked. Finding none scores 0."""
    zoom = mpp / _MATCH_UM * MATCH_PX
    indices = (100 * calls[1].sum() / max(len(calls[1]), 1) for calls in (found, marked))
    return [*matches(found[0] * zoom, marked[0] * zoom), *indices]


def detection_f(rows: np.ndarray) -> float:
    return 2 * rows[:, 0].sum() / rows[:, 1:3].sum()


def index_error(rows: np.ndarray) -> float:
    return np.abs(rows[:, 3] - rows[:, 4]).mean()


def with_interval(score: Callable[[np.ndarray], float], rows: np.ndarray, digits: int) -> str:
    drawn = np.random.default_rng(0).integers(len(rows), size=(2000, len(rows)))
    low, high = np.quantile([score(rows[each]) for each in drawn], [0.025, 0.975])
    return f"{score(rows):.{digits}f} ({low:.{digits}f} to {high:.{digits}f}), n = {len(rows)}"


def main(folder: Path, model: str | None) -> None:
    print("| set | method | fields | detection F | mean error of the index | bias |")
    for name, mpp in SCALES.items():
        fields = list(dotted(folder / name))
        for method, find in (("Lobule", partial(by_lobule, model=model)), ("recipe", by_recipe)):
            rows = np.array([tally(find(path, mpp), marked, mpp) for path, marked in fields])
            for part, own in (("all", rows), ("other half", rows[1::2])):
                full = own[own[:, 2] >= _FEWEST_DOTS]
                scores = with_interval(detection_f, own, 3), with_interval(index_error, full, 1)
                bias = (full[:, 3] - full[:, 4]).mean()
                print(f"| {name} | {method} | {part} | {' | '.join(scores)} | {bias:+.1f} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]), next(iter(sys.argv[2:]), None))
