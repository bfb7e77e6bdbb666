"""Trains the shipped slide models with `lobule train`, as docs/model-card.md describes.

    python scripts/make_slide_models.py IMAGES BREAKHIS SQUARES WORK [STEP...]

IMAGES holds idc/, idc-splits.csv, fields/ and cells/. BREAKHIS holds the pictures that
fields/breakhis.csv and fields/breakhis-more.csv list, and SQUARES is what cut_atlas_squares.py
wrote. The steps are first, close, ship and fingerprints; by default, all. The last needs no
training: it writes into the shipped cards who trained them.
"""

import csv
import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from lobule.datasets.idc import LIMITS as PUBLIC_SET_LIMITS
from lobule.datasets.idc import NAME as PUBLIC_SET
from lobule.datasets.splits import read_roles
from lobule.inference.card import SHIPPED
from lobule.inference.model import SHIPPED_CLOSE_LOOK, SHIPPED_MODEL
from lobule.training.fingerprints import card_entry, of_file
from lobule.training.patches import choose_geometry, find_pictures, load_patches

# The published pixel sizes do not fit the pictures; these follow from the size of nuclei.
BREAKHIS_MPP = {"40X": 2.4, "100X": 1.0, "200X": 0.5, "400X": 0.25}
Row = tuple[Path, int, str, float, str]

MODEL_LABELLED = ("model-labelled other tissue", "model-labelled carcinoma")
TNBC_FIELDS = (
    "01_3 01_4 01_5 01_6 02_1 03_3 03_4 04_2 04_3 04_5 04_7 07_3 08_1 09_4 09_6",
    "01_2 02_2 02_3 03_2 04_1 04_4 04_8 05_1 05_2 05_3 07_1 08_2 08_3 08_4 09_1 09_2 09_3 09_5",
)
"""Those that plainly hold no carcinoma, and those that plainly do: model-labelled."""
TEACHER = "3c6521c:src/lobule/models/first-look"
"""The first look of version 0.2.0, which this script made at that commit."""

FIELDS = (
    "BreakHis (Spanhol et al. 2016); the UCSB fields (Drelie Gelasca et al. 2008); "
    "the Pathology Atlas (MIT licence)"
)
TERMS = (
    "It learned from BreakHis, which catalogues give as CC BY 4.0, and whose makers ask for "
    "non-commercial research use with credit."
)
# The thresholds, the weight and the rule are the operating point of docs/model-card.md.
FIRST_LOOK = {
    "source": f"{PUBLIC_SET}; {FIELDS}",
    "limits": [PUBLIC_SET_LIMITS[1], TERMS],
    "threshold": 0.27,
    "close_look": SHIPPED,
    "rule": {
        "least_mm2": 0.1, "focus_mm2": 0.3, "needed": 1.75, "per_log_shortfall": 1.0,
        "per_log_search": 0.1, "per_log_smallness": 0.25, "slope": 0.7,
    },
}  # fmt: skip
CLOSE_LOOK = {
    "source": f"{FIELDS}; BRCA-M2C (Abousamra et al. 2021); TNBC (Naylor et al. 2019)",
    "limits": ["Its benign tissue comes from few patients.", TERMS],
    "threshold": 0.54,
    "weight": 4.2,
}


def idc(images: Path) -> Iterator[Row]:
    for path in sorted(images.glob("idc/*/*/*.png")):
        yield path, int(path.parent.name), path.parts[-3], 8, "IDC"


def breakhis(images: Path, folder: Path, most: dict[str, int]) -> Iterator[Row]:
    """Up to `most` pictures of each patient, by magnification."""
    taken = Counter()
    for name in ("breakhis.csv", "breakhis-more.csv"):
        for row in csv.DictReader((images / "fields" / name).read_text("utf-8").splitlines()):
            path, power = folder / Path(row["path"]).name, row["magnification"]
            if taken[row["patient"], power] < most.get(power, 0) and path.exists():
                taken[row["patient"], power] += 1
                mpp = BREAKHIS_MPP[power] * 700 / int(row.get("width", 700))
                yield path, int(row["label"] == "malignant"), row["patient"], mpp, "BreakHis"


def biopsy(squares: Path) -> Iterator[Row]:
    """A source of one class teaches, but no fold is scored on it. These labels are a model's."""
    for label, kind in enumerate(("stroma", "carcinoma")):
        for path in sorted((squares / kind).iterdir()):
            yield path, label, "atlas", 2, MODEL_LABELLED[label]


def tnbc(images: Path) -> Iterator[Row]:
    for label, names in enumerate(TNBC_FIELDS):
        for name in names.split():
            path = images / "cells" / "tnbc" / f"{name}.jpg"
            yield path, label, f"tnbc-{name[:2]}", 0.25, MODEL_LABELLED[label]


def ucsb(images: Path) -> Iterator[Row]:
    """Patients are not stated, so a batch stands for one."""
    for path in sorted(images.glob("fields/ucsb/*/*/*.jpg")):
        yield path, int(path.parent.name == "malignant"), path.parts[-3], 0.4, "UCSB"


def m2c(images: Path) -> Iterator[Row]:
    for path in sorted(images.glob("cells/m2c/train/*.jpg")):
        yield path, 1, path.name[:12], 0.5, "BRCA-M2C"


def table(path: Path, header: str, rows: list) -> Path:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header.split(), *rows])
    return path


def manifest(path: Path, rows: list[Row]) -> Path:
    return table(path, "path label patient mpp source", rows)


def train(data: Path, out: Path, *options: object) -> None:
    words = (sys.executable, "-m", "lobule", "train", data, "--out", out, *options)
    subprocess.run([str(word) for word in words], check=True)


def ship(trained: Path, home: Path, entries: dict) -> None:
    """The card's scores stay those at the threshold that `lobule train` chose, which they state."""
    home.mkdir(exist_ok=True)
    for name in ("model.onnx", "model.int8"):
        shutil.copyfile(trained / name, home / name)
    card, entries = json.loads((trained / "card.json").read_text("utf-8")), dict(entries)
    card["data"]["source"] = entries.pop("source")
    card["limits"] += entries.pop("limits")
    write_card(home, card | entries)


def write_card(home: Path, card: dict) -> None:
    (home / "card.json").write_text(json.dumps(card, indent=2, ensure_ascii=False) + "\n", "utf-8")


def write_fingerprints(images: Path, pictures: Path, squares: Path) -> None:
    """Of every picture here of each patient who trained or calibrated a look, used or not."""
    paths = (*pictures.iterdir(), *squares.glob("*/*.png"), *(row[0] for row in ucsb(images)))
    fields = [of_file(path) for path in paths]
    roles = read_roles(images / "idc-splits.csv")
    public = find_pictures(images / "idc").only(roles, "train", "validation")
    with load_patches(
        public, choose_geometry(public, None), Path(tempfile.gettempdir())
    ) as patches:
        first = [*fields, *patches.fingerprints.values()]
    close = [*fields, *(of_file(row[0]) for row in (*m2c(images), *tnbc(images)))]
    for home, fingerprints in ((SHIPPED_MODEL, first), (SHIPPED_CLOSE_LOOK, close)):
        card = json.loads((home / "card.json").read_text("utf-8"))
        write_card(home, card | {"data": card["data"] | card_entry(fingerprints)})


def main(images: Path, pictures: Path, squares: Path, work: Path, steps: list[str]) -> None:
    work.mkdir(parents=True, exist_ok=True)
    if "first" in steps:
        (teacher := work / "teacher").mkdir(exist_ok=True)
        for name in ("card.json", "model.onnx", "model.int8"):
            shown = subprocess.check_output(["git", "show", f"{TEACHER}/{name}"])
            (teacher / name).write_bytes(shown)
        fields = [
            *ucsb(images),
            *breakhis(images, pictures, {"40X": 3, "100X": 12}),
            *biopsy(squares),
        ]
        with (images / "idc-splits.csv").open() as file:
            roles = [(row["patient"], row["split"]) for row in csv.DictReader(file)]
        roles += [(patient, "train") for patient in sorted({row[2] for row in fields})]
        train(
            manifest(work / "first.csv", [*idc(images), *fields]), work / "first-look",
            "--splits", table(work / "splits.csv", "patient split", roles), "--method", "dense",
            "--teacher", teacher, "--finds", "carcinoma",
        )  # fmt: skip
    if "close" in steps:
        fields = [
            *ucsb(images),
            *m2c(images),
            *breakhis(images, pictures, dict.fromkeys(BREAKHIS_MPP, 100)),
            *biopsy(squares),
            *tnbc(images),
        ]
        train(
            manifest(work / "close.csv", fields), work / "close-look", "--method", "close",
            "--model-mpp", 2, "--tile-px", 96, "--folds", "source", "--finds", "carcinoma",
        )  # fmt: skip
    if "ship" in steps:
        ship(work / "first-look", SHIPPED_MODEL, FIRST_LOOK)
        ship(work / "close-look", SHIPPED_CLOSE_LOOK, CLOSE_LOOK)
    if "fingerprints" in steps:
        write_fingerprints(images, pictures, squares)


if __name__ == "__main__":
    folders = (Path(name).resolve() for name in sys.argv[1:5])
    main(*folders, sys.argv[5:] or ["first", "close", "ship", "fingerprints"])
