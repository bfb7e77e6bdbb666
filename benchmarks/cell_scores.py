"""The accuracy of `lobule cells`, through the whole pipeline, as docs/cell-model.md reports it.

    python -m benchmarks.cell_scores IMAGES [MODEL]

IMAGES holds cells/m2c/test/ and cells/tnbc/.
"""

import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from lobule import find_cells
from lobule.cells.nuclei import CLASSES
from lobule.datasets.dataset import Item
from lobule.evaluation.estimate import Estimate
from lobule.results.layers import looked_up
from lobule.tissue.status import Status
from lobule.training.nuclei.fields import MPP, read_fields
from lobule.training.nuclei.scoring import Found, scores_of, tally

LEFT_OUT_OF_TNBC = ("03", "08")
# Ruifrok and Johnston's haematoxylin and eosin, and the direction that neither explains.
_STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [-0.33, -0.08, 0.94]])
_SHIFT_PX = 13


def dotted(folder: Path) -> list[Item]:
    paths = sorted(folder.glob("*.jpg"))
    return [
        Item(str(p), p.name[:12], annotations=str(p.with_suffix(".csv")), mpp=0.5) for p in paths
    ]


def outlined(folder: Path) -> list[Item]:
    paths = [path for name in LEFT_OUT_OF_TNBC for path in sorted(folder.glob(f"{name}_*.jpg"))]
    return [
        Item(str(p), p.name[:2], annotations=f"{p.with_suffix('')}-mask.png", mpp=0.25)
        for p in paths
    ]


def scores(items: Iterable[Item], model: str | None = None) -> dict[str, Estimate]:
    """A field that is refused counts as one in which nothing was found."""
    tallies = []
    for item in items:
        (field,) = read_fields(Path(), item, None)
        result, zoom = (
            find_cells(item.file, mpp=item.mpp, model=model),
            item.mpp / MPP,
        )
        found = Found(result.cells.centres * zoom, result.cells.classes, result.outlines() * zoom)
        tallies.append(tally(field, found))
    return scores_of(tallies)


def restained(haematoxylin: float, eosin: float) -> Callable[[Image.Image], Image.Image]:
    def change(image: Image.Image) -> Image.Image:
        amounts = -np.log(np.maximum(image, 1) / 255) @ np.linalg.inv(_STAINS)
        rgb = 255 * np.exp(-amounts * (haematoxylin, eosin, 1) @ _STAINS)
        return Image.fromarray(rgb.clip(0, 255).astype(np.uint8))

    return change


def shifted(image: Image.Image) -> Image.Image:
    margins = ((_SHIFT_PX, 0), (_SHIFT_PX, 0), (0, 0))
    return Image.fromarray(np.pad(np.asarray(image), margins, constant_values=255))


CHANGES = {
    "both stains 25% paler": (restained(0.75, 0.75), "png"),
    "both stains 30% deeper": (restained(1.3, 1.3), "png"),
    "haematoxylin +25%, eosin -30%": (restained(1.25, 0.7), "png"),
    "haematoxylin -20%, eosin +30%": (restained(0.8, 1.3), "png"),
    "a blur of 1 µm": (lambda image: image.filter(ImageFilter.GaussianBlur(1 / MPP)), "png"),
    "JPEG at 70": (Image.Image.copy, "jpg"),
    f"a shift of {_SHIFT_PX} pixels": (shifted, "png"),
}


def counts(items: Iterable[Item], model: str | None) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each change, the counts before and after it, by field and class.

    Tissue that is left out as blurred after the change is in neither.
    """
    rows = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for item in items:
            usual = find_cells(item.file, mpp=item.mpp, model=model).cells
            for name, (change, suffix) in CHANGES.items():
                path = Path(folder, f"field.{suffix}")
                change(Image.open(item.file)).save(path, quality=70, compress_level=1)
                result = find_cells(path, mpp=item.mpp, model=model)
                squares = result.coverage
                status = looked_up(squares.status, squares.x_edges, squares.y_edges, usual.centres)
                before = usual[(status != Status.BLUR) & (result.refusal is None)]
                rows[name].append([[*one.by_class().values()] for one in (before, result.cells)])
    return {name: tuple(np.swapaxes(own, 0, 1)) for name, own in rows.items()}


def main(images: Path, model: str | None) -> None:
    test = dotted(images / "cells/m2c/test")
    for name, items in (("BRCA-M2C", test), ("TNBC", outlined(images / "cells/tnbc"))):
        for score, value in scores(items, model).items():
            print(f"| {name}, {len(items)} fields | {score} | {value} | {value.n:,} |", flush=True)
    print(f"| change | nuclei compared | all | worst field | {' | '.join(CLASSES)} |")
    for name, (usual, new) in counts(test, model).items():
        seen = usual.sum(1) > 0
        worst = max(new[seen].sum(1) / usual[seen].sum(1) - 1, key=abs)
        shares = new.sum() / usual.sum() - 1, worst, *(new.sum(0) / usual.sum(0) - 1)
        print(f"| {name} | {usual.sum():,} | {' | '.join(f'{share:+.1%}' for share in shares)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]), next(iter(sys.argv[2:]), None))
