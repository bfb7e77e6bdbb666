"""Trains the shipped nucleus model with `lobule train`, as docs/cell-model.md describes.

    python scripts/make_nucleus_model.py IMAGES WORK [STEP...]

IMAGES holds cells/m2c/train/ and cells/tnbc/. The steps are train and ship; by default, both.
"""

import sys
from pathlib import Path

from make_slide_models import ship, table, train

from lobule.cells.model import SHIPPED_NUCLEI

CARD = {
    "source": "BRCA-M2C (Abousamra et al. 2021); TNBC (Naylor et al. 2019)",
    "limits": ["It learned on sections of breast carcinoma, and is untested on smears."],
}
LEFT_OUT_OF_TNBC = ("TNBC-03", "TNBC-08")


def main(images: Path, work: Path, steps: list[str]) -> None:
    work.mkdir(parents=True, exist_ok=True)
    dotted = [(path, path.name[:12], 0.5) for path in sorted(images.glob("cells/m2c/train/*.jpg"))]
    outlined = [(p, f"TNBC-{p.name[:2]}", 0.25) for p in sorted(images.glob("cells/tnbc/*.jpg"))]
    data = table(work / "fields.csv", "path patient mpp", dotted + outlined)
    held = {*sorted({row[1] for row in dotted})[2::6], *LEFT_OUT_OF_TNBC}
    patients = sorted({row[1] for row in dotted + outlined})
    roles = [(name, "validation" if name in held else "train") for name in patients]
    usual = "--method", "nuclei", "--splits", table(work / "splits.csv", "patient split", roles)
    if "train" in steps:
        train(data, work / "nuclei", *usual)
    if "ship" in steps:
        ship(work / "nuclei", SHIPPED_NUCLEI, CARD)


if __name__ == "__main__":
    folders = (Path(name).resolve() for name in sys.argv[1:3])
    main(*folders, sys.argv[3:] or ["train", "ship"])
