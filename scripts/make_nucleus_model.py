"""Trains the shipped nucleus model, as docs/cell-model.md describes.

    python scripts/make_nucleus_model.py IMAGES BIOPSY WORK [STEP...]

IMAGES holds cells/m2c/train/, cells/tnbc/ and fields/ucsb/. BIOPSY is the Pathology Atlas's
breast-lobular-carcinoma as a pyramidal TIFF. The steps are teacher, student and ship; by default,
all three.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from make_slide_models import ship, table, train
from PIL import Image

from lobule import open_slide, train_nuclei
from lobule.cells.cells import EPITHELIAL, LYMPHOCYTE
from lobule.cells.geometry import area_and_centroid
from lobule.cells.model import SHIPPED_NUCLEI, SIDE_UNIT_PX, NucleusModel, load_nucleus_model
from lobule.slides.reader import Box
from lobule.tissue.canvas import Canvas
from lobule.training.nuclei.fields import MPP, AnnotatedField
from lobule.training.nuclei.teaching import model_labelled

CARD = {
    "source": (
        "BRCA-M2C (Abousamra et al. 2021); TNBC (Naylor et al. 2019); model-labelled: UCSB "
        "(Drelie Gelasca et al. 2008) and a core biopsy of the Pathology Atlas"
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


def ucsb(images: Path, teacher: NucleusModel) -> Iterator[AnnotatedField]:
    for path in sorted(images.glob("fields/ucsb/*/*/*.jpg")):
        with open_slide(path, 0.4) as slide:
            canvas = Canvas(slide, MPP)
            box = Box(0, 0, *(side - side % SIDE_UNIT_PX for side in canvas.box[2:]))
            yield model_labelled(path.name, canvas.read(box).rgb, teacher)


def biopsy(path: Path, teacher: NucleusModel) -> list[AnnotatedField]:
    """Of its left section, the hundred squares with most nuclei, and a tenth of the others."""
    fields = []
    with open_slide(path) as slide:
        canvas, overview = Canvas(slide, MPP), Canvas(slide, MPP * SQUARE_PX / 10)
        green = np.asarray(Image.fromarray(overview.read(overview.box).rgb).reduce(10))[..., 1]
        for y, x in (np.argwhere(green[:, : overview.width // 20] < 205) * SQUARE_PX).tolist():
            rgb = canvas.read(Box(x, y, SQUARE_PX, SQUARE_PX)).rgb
            field = model_labelled(f"{x},{y}", rgb, teacher)
            (left, right), (top, bottom) = CARCINOMA_PX
            fields.append(as_lobular(field) if left < x < right and top < y < bottom else field)
    fields.sort(key=lambda field: -field.strengths.sum())
    return fields[:100] + fields[100::10]


def as_lobular(field: AnnotatedField) -> AnnotatedField:
    """The teacher takes this carcinoma's small, dark, single nuclei for lymphocytes."""
    is_large = area_and_centroid(field.outlines)[0] * MPP**2 > SMALLEST_LOBULAR_UM2
    shares = field.shares.copy()
    shares[is_large, EPITHELIAL] += shares[is_large, LYMPHOCYTE]
    shares[is_large, LYMPHOCYTE] = 0
    return replace(field, shares=shares, classes=shares.argmax(axis=1))


def main(images: Path, slide: Path, work: Path, steps: list[str]) -> None:
    work.mkdir(parents=True, exist_ok=True)
    dotted = [(path, path.name[:12], 0.5) for path in sorted(images.glob("cells/m2c/train/*.jpg"))]
    outlined = [(p, f"TNBC-{p.name[:2]}", 0.25) for p in sorted(images.glob("cells/tnbc/*.jpg"))]
    data = table(work / "fields.csv", "path patient mpp", dotted + outlined)
    held = {*sorted({row[1] for row in dotted})[2::6], *LEFT_OUT_OF_TNBC}
    patients = sorted({row[1] for row in dotted + outlined})
    roles = [(name, "validation" if name in held else "train") for name in patients]
    splits = table(work / "splits.csv", "patient split", roles)
    if "teacher" in steps:
        train(data, work / "teacher", "--method", "nuclei", "--splits", splits)
    if "student" in steps:
        teacher = load_nucleus_model(work / "teacher")
        unmarked = [*ucsb(images, teacher), *biopsy(slide, teacher)]
        options = {"splits": splits, "teacher": work / "teacher", "unmarked": unmarked}
        train_nuclei(data, work / "nuclei", on_epoch=print, **options)
    if "ship" in steps:
        ship(work / "nuclei", SHIPPED_NUCLEI, CARD)


if __name__ == "__main__":
    paths = (Path(name).resolve() for name in sys.argv[1:4])
    main(*paths, sys.argv[4:] or ["teacher", "student", "ship"])
