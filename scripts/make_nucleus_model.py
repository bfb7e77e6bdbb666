"""Trains the shipped nucleus model, as docs/cell-model.md describes.

    python scripts/make_nucleus_model.py IMAGES BIOPSY ATLAS WORK [STEP...]

IMAGES holds cells/m2c/train/, cells/tnbc/ and fields/ucsb/. BIOPSY is the Pathology Atlas's
breast-lobular-carcinoma, as a pyramidal TIFF. ATLAS holds three more of its slides: HE3 and HE4 of
lung-squamous-cell-carcinoma as lung-HE3.tif and lung-HE4.tif, and necrotisinggranuloma as
granuloma.tif. The steps are teacher, student, necrosis and ship; by default, all four.
"""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from make_slide_models import ship, table, train
from necrotic_fields import necrotic_fields
from PIL import Image

from lobule import open_slide, train_nuclei
from lobule.cells.cells import EPITHELIAL, LYMPHOCYTE
from lobule.cells.geometry import area_and_centroid
from lobule.cells.model import SHIPPED_NUCLEI, SIDE_UNIT_PX, NucleusModel, load_nucleus_model
from lobule.slides.reader import Box
from lobule.slides.slide import Slide
from lobule.tissue.canvas import Canvas
from lobule.training.nuclei.fields import MPP, AnnotatedField
from lobule.training.nuclei.teaching import model_labelled

CARD = {
    "source": (
        "BRCA-M2C (Abousamra et al. 2021); TNBC (Naylor et al. 2019); model-labelled: UCSB "
        "(Drelie Gelasca et al. 2008) and four slides of the Pathology Atlas"
    ),
    "limits": [
        "It learned on sections of breast carcinoma, and is untested on smears.",
        "It saw no real immunostain, but only H&E redrawn as one.",
    ],
}
LEFT_OUT_OF_TNBC = ("TNBC-03", "TNBC-08")
SQUARE_PX = 320
CARCINOMA_PX = ((12_400, 16_000), (7_200, 9_000))
"""Across and down at `MPP`, where the biopsy's left section is plainly lobular carcinoma."""
SMALLEST_LOBULAR_UM2 = 14
UCSB_MPP = 0.4
"""By the size of its nuclei, as it states no scale."""
EPOCHS, EPOCHS_WITH_NECROSIS = 80, 40


def pictures(paths: Iterable[Path], mpp: float, teacher: NucleusModel) -> Iterator[AnnotatedField]:
    for path in paths:
        with open_slide(path, mpp) as slide:
            canvas = Canvas(slide, MPP)
            box = Box(0, 0, *(side - side % SIDE_UNIT_PX for side in canvas.box[2:]))
            yield model_labelled(path.name, canvas.read(box).rgb, teacher)


def squares(slide: Slide, darkest: int, others: int) -> Iterator[tuple[int, int, np.ndarray]]:
    """Of the left half's tissue, the squares with most haematoxylin, and some from all over."""
    canvas, overview = Canvas(slide, MPP), Canvas(slide, MPP * SQUARE_PX / 10)
    small = np.asarray(Image.fromarray(overview.read(overview.box).rgb).reduce(10))
    small = small[:-1, : small.shape[1] // 2]
    places = np.argwhere(small[..., 1] < 205)
    places = places[small[*places.T, 0].argsort(kind="stable")]
    chosen = [*range(darkest), *np.linspace(darkest, len(places) - 1, others).astype(int)]
    for y, x in (places[chosen] * SQUARE_PX).tolist():
        yield x, y, canvas.read(Box(x, y, SQUARE_PX, SQUARE_PX)).rgb


def biopsy(path: Path, teacher: NucleusModel) -> Iterator[AnnotatedField]:
    (left, right), (top, bottom) = CARCINOMA_PX
    with open_slide(path) as slide:
        for x, y, rgb in squares(slide, 70, 130):
            field = model_labelled(f"{x},{y}", rgb, teacher)
            yield as_lobular(field) if left < x < right and top < y < bottom else field


def as_lobular(field: AnnotatedField) -> AnnotatedField:
    """The teacher takes this carcinoma's small, dark, single nuclei for lymphocytes."""
    is_large = area_and_centroid(field.outlines)[0] * MPP**2 > SMALLEST_LOBULAR_UM2
    shares = field.shares.copy()
    shares[is_large, EPITHELIAL] += shares[is_large, LYMPHOCYTE]
    shares[is_large, LYMPHOCYTE] = 0
    return replace(field, shares=shares, classes=shares.argmax(axis=1))


def marked(images: Path, work: Path) -> tuple[Path, Path]:
    """The manifest of the fields with marks, and the split of their patients."""
    work.mkdir(parents=True, exist_ok=True)
    dotted = [(path, path.name[:12], 0.5) for path in sorted(images.glob("cells/m2c/train/*.jpg"))]
    outlined = [(p, f"TNBC-{p.name[:2]}", 0.25) for p in sorted(images.glob("cells/tnbc/*.jpg"))]
    data = table(work / "fields.csv", "path patient mpp", dotted + outlined)
    held = {*sorted({row[1] for row in dotted})[2::6], *LEFT_OUT_OF_TNBC}
    patients = sorted({row[1] for row in dotted + outlined})
    roles = [(name, "validation" if name in held else "train") for name in patients]
    return data, table(work / "splits.csv", "patient split", roles)


def stained_with_eosin(images: Path, slide: Path, teacher: NucleusModel) -> list[AnnotatedField]:
    ucsb = sorted(images.glob("fields/ucsb/*/*/*.jpg"))
    return [*pictures(ucsb, UCSB_MPP, teacher), *biopsy(slide, teacher)]


def main(images: Path, slide: Path, atlas: Path, work: Path, steps: list[str]) -> None:
    data, splits = marked(images, work)
    teacher, student, finished = work / "teacher", work / "student", work / "nuclei"
    if "teacher" in steps:
        train(data, teacher, "--method", "nuclei", "--splits", splits)
    teach = partial(train_nuclei, data, splits=splits, teacher=teacher)
    if "student" in steps or "necrosis" in steps:
        labeller = load_nucleus_model(teacher)
        unmarked = stained_with_eosin(images, slide, labeller)
    if "student" in steps:
        teach(student, unmarked=unmarked, epochs=EPOCHS)
    if "necrosis" in steps:
        both = [*unmarked, *necrotic_fields(atlas, unmarked, labeller)]
        teach(finished, start_from=student, unmarked=both, epochs=EPOCHS_WITH_NECROSIS)
    if "ship" in steps:
        ship(finished, SHIPPED_NUCLEI, CARD)


if __name__ == "__main__":
    paths = (Path(name).resolve() for name in sys.argv[1:5])
    main(*paths, sys.argv[5:] or ["teacher", "student", "necrosis", "ship"])
