"""The decisions that users see, through the whole pipeline, on tissue that trained no model.

    python -m benchmarks.outside_scores PATIENT_FOLDER BACH_FOLDER [PART...] [--model M] [--look L]

PATIENT_FOLDER holds all of one patient's public patches, which are pasted on white as a slide.
BACH_FOLDER has the folders normal, benign, insitu and invasive, of fields at 0.42 µm per pixel.
The parts are dice, fields, small, eyepiece, pieces, fragments, slides, soft, size and focus; by
default, all.
"""

import argparse
import re
import tempfile
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice, product
from pathlib import Path

import numpy as np
import shapely
from PIL import Image, ImageDraw, ImageFilter

import lobule
from lobule.evaluation.counts import proportion
from lobule.evaluation.scores import score
from lobule.inference.model import load_model
from lobule.tumour.result import SlideResult

BACH_MPP = 0.42
KINDS = ("invasive", "insitu", "benign", "normal")
SLIDES = 30
SMALL_PX = (640, 480)
FOCI_MM = (0.5, 0.75, 1.0)
FOCI = 20
DIAMETERS_MM = (0.1, 0.15, 0.2, 0.3, 0.4, 0.6, 1.0)
FIELD_NUMBER = 20
_SHRINK = 2  # fields are laid out at 0.84 µm, finer than any model looks
_GLASS = (243, 242, 244)
_SURROUND = (8, 8, 8)
_MPP = BACH_MPP * _SHRINK


def analysed(picture: Image.Image, mpp: float | None, **options) -> SlideResult:
    with tempfile.TemporaryDirectory() as scratch:
        picture.save(path := Path(scratch, "picture.bmp"))
        return lobule.analyse_slide(path, mpp=mpp, **options)


def pasted_patient(folder: Path) -> tuple[Image.Image, np.ndarray]:
    """The slide, and each pixel's class, or -1 where no patch lies."""
    patches = [
        (*map(int, re.findall(r"_(?:x|y|class)(\d+)", path.name)), Image.open(path).convert("RGB"))
        for path in sorted(folder.glob("*/*.png"))
    ]
    width, height = (max(patch[axis] for patch in patches) + 100 for axis in (0, 1))
    slide, truth = Image.new("RGB", (width, height), "white"), np.full((height, width), -1)
    for x, y, label, picture in patches:
        slide.paste(picture, (x, y))
        truth[y : y + picture.height, x : x + picture.width] = label
    return slide, truth


def dice(folder: Path, **options) -> float:
    """Over the pixels that have a label; what was not examined counts as not tumour."""
    slide, truth = pasted_patient(folder)
    result = analysed(slide, 8, **options)
    called = (result.map.values[result.map.cells_at(slide.size)] >= result.threshold) & (truth >= 0)
    return 2 * (called & (truth == 1)).sum() / (called.sum() + (truth == 1).sum())


def share(results: list[SlideResult], decision: str):
    return proportion(sum(one.decision == decision for one in results), len(results))


def field_lines(bach: Path, crop: tuple[int, int] | None = None, **options) -> Iterator[str]:
    """With `crop`, of the middle of each field."""
    scores = {}
    for kind in KINDS:
        results = []
        for path in sorted((bach / kind).iterdir()):
            with Image.open(path) as field:
                corner = np.subtract(field.size, crop or field.size) // 2
                part = field.crop(np.append(corner, corner + (crop or field.size)).tolist())
            results.append(analysed(part, BACH_MPP, **options))
        assessed = [one for one in results if one.decision != "cannot_assess"]
        scores[kind] = [one.score for one in assessed]
        flagged = share(assessed, "suspicious")
        yield f"{kind}: {len(assessed)} of {len(results)} assessed, suspicious {flagged}"
    others = scores["benign"] + scores["normal"]
    for name, kinds in (("invasive", KINDS[:1]), ("all carcinoma", KINDS[:2])):
        found = [value for kind in kinds for value in scores[kind]]
        scored = score([True] * len(found) + [False] * len(others), found + others)
        yield f"{name} against benign and normal: AUC {scored.auc}, Brier {scored.brier}"


@cache
def shrunk(path: Path) -> Image.Image:
    return Image.open(path).convert("RGB").reduce(_SHRINK)


def laid_out(fields: list[Image.Image], columns: int, gap_px: int) -> Image.Image:
    width, height = (side + gap_px for side in fields[0].size)
    rows = -(-len(fields) // columns)
    slide = Image.new("RGB", (columns * width + gap_px, rows * height + gap_px), _GLASS)
    for number, field in enumerate(fields):
        row, column = divmod(number, columns)
        slide.paste(field, (column * width + gap_px, row * height + gap_px))
    return slide


def fields_of(bach: Path, *kinds: str) -> list[Path]:
    return [path for kind in kinds for path in sorted((bach / kind).iterdir())]


def middle(field: Path, width_mm: float) -> Image.Image:
    """A square. A field is 0.65 mm high, so a larger one repeats its edge in a mirror."""
    side = round(width_mm * 1000 / _MPP)
    padded = np.pad(shrunk(field), ((side // 2,), (side // 2,), (0,)), "symmetric")
    top, left = (np.array(padded.shape[:2]) - side) // 2
    return Image.fromarray(padded[top : top + side, left : left + side])


def paste(piece: Image.Image, onto: Image.Image, centre=None, is_round=True) -> Image.Image:
    shape = Image.new("L", piece.size, 0 if is_round else 255)
    ImageDraw.Draw(shape).ellipse((0, 0, piece.width - 1, piece.height - 1), 255)
    x, y = centre or (onto.width // 2, onto.height // 2)
    onto.paste(piece, (x - piece.width // 2, y - piece.height // 2), shape)
    return onto


def glass(width_mm: float, height_mm: float, colour=_GLASS) -> Image.Image:
    return Image.new("RGB", [round(side * 1000 / _MPP) for side in (width_mm, height_mm)], colour)


def tally(results: Iterable[SlideResult]) -> str:
    """Of all of them, those that cannot be assessed included."""
    results = list(results)
    unassessed = sum(one.decision == "cannot_assess" for one in results)
    return f"suspicious {share(results, 'suspicious')}; {unassessed} not assessed"


def eyepiece_lines(bach: Path, **options) -> Iterator[str]:
    for objective, kind in product((40, 60), KINDS):
        width = FIELD_NUMBER / objective
        views = (
            paste(middle(field, width), glass(1.5 * width, 1.2 * width, _SURROUND))
            for field in fields_of(bach, kind)
        )
        optics = {"objective": objective, "field_number": FIELD_NUMBER}
        results = (analysed(view, None, **optics, **options) for view in views)
        yield f"{objective}x, {kind}: {tally(results)}"


def piece_lines(bach: Path, **options) -> Iterator[str]:
    """One piece on glass; or a disc of a field within a 1 mm core of a normal one."""
    normal = fields_of(bach, "normal")
    shapes = {
        "disc": lambda piece, _: paste(piece, glass(1.3, 1.3)),
        "square": lambda piece, _: paste(piece, glass(1.3, 1.3), is_round=False),
        "in a core": lambda piece, n: paste(piece, paste(middle(normal[-n], 1), glass(1.3, 1.3))),
    }
    for kind, (name, shape), width in product(("invasive", "normal"), shapes.items(), DIAMETERS_MM):
        fields = enumerate(fields_of(bach, kind), 1)
        pictures = (shape(middle(field, width), number) for number, field in fields)
        results = (analysed(one, _MPP, **options) for one in pictures)
        yield f"{kind}, {name}, {width:g} mm: {tally(results)}"


def fragment_lines(bach: Path, **options) -> Iterator[str]:
    """Pieces of 0.25 mm from the middles of different fields."""
    random = np.random.default_rng(3)

    def scattered(kind: str, count: int) -> Image.Image:
        slide, step = glass(3.2, 0.6 * -(-count // 5) + 0.2), round(600 / _MPP)
        for number, field in enumerate(random.permutation(fields_of(bach, kind))[:count]):
            row, column = divmod(number, 5)
            x, y = (np.array([column, row]) + 0.65) * step + random.integers(-60, 60, 2)
            paste(middle(field, 0.25), slide, (int(x), int(y)))
        return slide

    for kind, count in product(("invasive", "normal"), (3, 10, 30)):
        results = (analysed(scattered(kind, count), _MPP, **options) for _ in range(FOCI))
        yield f"{count} {kind} pieces: {tally(results)}"


def slides(
    bach: Path, kinds: tuple[str, ...], with_invasive: bool, blur_um: float = 0
) -> Iterator[Image.Image]:
    """Of 24 different fields. They touch in every second slide; glass parts them in the rest."""
    random = np.random.default_rng(int(with_invasive))
    for number, tumour in enumerate(random.permutation(fields_of(bach, "invasive"))[:SLIDES]):
        fields = list(map(shrunk, random.choice(fields_of(bach, *kinds), 24, replace=False)))
        if with_invasive:
            fields[random.integers(24)] = softened(shrunk(tumour), blur_um)
        yield laid_out(fields, 6, 120 * (number % 2))


def softened(picture: Image.Image, blur_um: float) -> Image.Image:
    return picture.filter(ImageFilter.GaussianBlur(blur_um / _MPP)) if blur_um else picture


def slide_lines(bach: Path, **options) -> Iterator[str]:
    for kinds, with_invasive in ((("normal",), 0), (("normal",), 1), (("normal", "benign"), 0)):
        results = (analysed(one, _MPP, **options) for one in slides(bach, kinds, with_invasive))
        yield f"24 {' and '.join(kinds)} fields, {with_invasive} invasive: {tally(results)}"


def soft_lines(bach: Path, **options) -> Iterator[str]:
    """Blur is a Gaussian with a standard deviation of 3 µm."""
    results = (analysed(one, _MPP, **options) for one in slides(bach, ("normal",), True, 3))
    yield f"one soft invasive field among 23 normal: {tally(results)}"
    soft = (softened(one, 3) for one in islice(slides(bach, ("normal",), False), 10))
    yield f"24 soft normal fields: {tally(analysed(one, _MPP, **options) for one in soft)}"


def size_lines(bach: Path, **options) -> Iterator[str]:
    """The same benign fields, once and several times over."""
    fields = list(map(shrunk, fields_of(bach, "benign")))
    for times in (1, 2, 4):
        result = analysed(laid_out(fields * times, 10, 0), _MPP, **options)
        flagged = result.map.cell_areas_mm2[result.map.values >= result.threshold].sum()
        area = result.tissue_area_mm2
        yield f"{area:.0f} mm² of benign fields: {flagged / area:.0%} reaches the threshold"


def focus_lines(bach: Path, **options) -> Iterator[str]:
    """A disc of carcinoma in 100 mm² of normal fields is found if a suspicious region meets it."""
    for diameter_mm in FOCI_MM:
        random, found = np.random.default_rng(2), 0
        for tumour in random.permutation(fields_of(bach, "invasive"))[:FOCI]:
            normal = map(shrunk, random.choice(fields_of(bach, "normal"), 180))
            slide, piece = laid_out(list(normal), 12, 0), middle(tumour, diameter_mm)
            radius = piece.width // 2
            centre = [int(random.integers(radius, side - radius)) for side in slide.size]
            regions = analysed(paste(piece, slide, centre), _MPP, **options).regions
            disc = shapely.Point(centre).buffer(radius)
            found += any(one.is_suspicious and one.outline.intersects(disc) for one in regions)
        yield f"a focus of {diameter_mm:g} mm: found {proportion(found, FOCI)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patient", type=Path)
    parser.add_argument("bach", type=Path)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--model")
    parser.add_argument("--look", default="full")
    given = parser.parse_args()
    options = {"model": load_model(given.model), "look": given.look}
    parts = {
        "dice": lambda: [f"Dice {dice(given.patient, **options):.3f}"],
        "fields": lambda: field_lines(given.bach, **options),
        "small": lambda: field_lines(given.bach, SMALL_PX, **options),
        "eyepiece": lambda: eyepiece_lines(given.bach, **options),
        "pieces": lambda: piece_lines(given.bach, **options),
        "fragments": lambda: fragment_lines(given.bach, **options),
        "slides": lambda: slide_lines(given.bach, **options),
        "soft": lambda: soft_lines(given.bach, **options),
        "size": lambda: size_lines(given.bach, **options),
        "focus": lambda: focus_lines(given.bach, **options),
    }
    for name in given.parts or parts:
        for line in parts[name]():
            print(f"{name}: {line}", flush=True)


if __name__ == "__main__":
    main()
