"""Measure the rates in docs/pictures.md, on sources that the picture check was not fitted to.

    python scripts/measure_picture_checks.py IMAGES BACH BREAKHIS IMMUNOSTAINS PHOTOGRAPH...

IMAGES holds `sections/`, and `idc/` with `idc-splits.csv`. BACH and BREAKHIS are folders of those
sets' fields, and IMMUNOSTAINS one of real ones.
Round views, lamps, pen and blur are simulated on the real pictures.
"""

import argparse
import csv
import io
import itertools
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter, ImageOps
from scipy.stats import binomtest

from lobule.slides.reader import Level, Reader
from lobule.slides.scale import Scale
from lobule.slides.slide import Slide
from lobule.tissue.focus import focus_of
from lobule.tissue.status import Status
from lobule.tissue.tissue import find_tissue

BACH_MPP = 1.68
CELL_UM = 64
WARM, BLUE = (1, 0.86, 0.62), (0.72, 0.85, 1)
PENS = {
    "green": (20, 130, 80),
    "blue": (30, 60, 170),
    "black": (20, 20, 25),
    "red": (220, 30, 40),
    "orange": (250, 140, 20),
    "violet": (90, 30, 140),
}
random = np.random.default_rng(0)


class InMemory(Reader):
    format, files = "png", ()

    def __init__(self, picture):
        self.picture, self.levels = picture, (Level(*picture.size, 1),)

    def read(self, level, box):
        return self.picture.crop((box.x, box.y, box.x + box.width, box.y + box.height))

    def close(self):
        pass


def tissue_of(picture, mpp):
    return find_tissue(Slide(Path("picture"), InMemory(picture), Scale(mpp, mpp, "known")), 2)


def status_of(picture, mpp):
    edges = (np.append(np.arange(0, side - 1, CELL_UM / mpp), side) for side in picture.size)
    return tissue_of(picture, mpp).status(mpp, *edges)


def report(name, outcomes, note=""):
    outcomes = list(outcomes)
    count, total = int(sum(outcomes)), len(outcomes)
    low, high = binomtest(count, total).proportion_ci(method="wilson")
    print(f"| {name} | {count} of {total} | {count / total:.0%} ({low:.0%} to {high:.0%}) | {note}")


def report_refusals(name, pictures, wanted):
    refusals = [tissue_of(*each).why_unsuitable() for each in pictures]
    codes = Counter(refusal.code for refusal in refusals if refusal)
    report(name, (bool(refusal) == wanted for refusal in refusals), dict(codes))


def read(path, size=None):
    picture = Image.open(path)
    picture.draft("RGB", size)
    return picture.convert("RGB").resize(size or picture.size, Image.LANCZOS)


def as_jpeg(rgb):
    picture = Image.fromarray(np.clip(rgb, 0, 255).astype(np.uint8))
    picture.save(file := io.BytesIO(), "JPEG", quality=85)
    return Image.open(file).convert("RGB")


def scaled(picture, factor):
    return picture.resize([round(side * factor) for side in picture.size], Image.LANCZOS)


def blurred(picture, sigma_px):
    return as_jpeg(np.asarray(picture.filter(ImageFilter.GaussianBlur(sigma_px))))


def cropped(picture, width, height):
    x, y = (random.integers(spare + 1) for spare in np.subtract(picture.size, (width, height)))
    return picture.crop([int(side) for side in (x, y, x + width, y + height)])


def through_camera(picture, lamp=(1, 1, 1), fall=0.0, circle=None):
    """`circle` is the diameter of an eyepiece's view, as a share of the picture's height."""
    y, x = np.mgrid[: picture.height, : picture.width] + 0.5
    radius = circle * picture.height / 2 if circle else np.hypot(*picture.size) / 2
    out = np.hypot(x - picture.width / 2, y - picture.height / 2)[..., None] / radius
    rgb = np.asarray(picture) * np.array(lamp) * (1 - fall * out.clip(0, 1) ** 2)
    lit = ((1 - out) * 50).clip(0, 1) if circle else 1
    return as_jpeg(rgb * lit + (1 - lit) * random.normal(random.uniform(3, 30), 2, out.shape))


def with_dab(picture):
    stains = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])
    amounts = (-np.log((np.asarray(picture) + 1.0) / 256) @ np.linalg.inv(stains)).clip(0)
    return as_jpeg(245 * np.exp(-(amounts[..., :2] * [0.7, 1.5]) @ stains[[0, 2]]))


def noise(number):
    per_px = np.hypot(*np.meshgrid(np.fft.fftfreq(200), np.fft.fftfreq(200))).clip(0.005)
    white = np.fft.fft2(random.normal(size=(1 + number % 2 * 2, 200, 200)))
    field = np.moveaxis(np.fft.ifft2(white / per_px ** (number % 3 / 2)).real, 0, 2)
    mean = random.uniform((160, 100, 160), (230, 160, 210))
    return as_jpeg(mean + random.uniform(10, 40) * field / field.std())


def laid_out(fields):
    width, height = fields[0].size
    slide = Image.new("RGB", (6 * width + 80, 4 * height + 80), (243, 243, 243))
    for place, number in enumerate(random.permutation(len(fields))[:24]):
        slide.paste(fields[number], (40 + place % 6 * width, 40 + place // 6 * height))
    return slide


def measure_assessed(bach, breakhis, sections, patches):
    half = bach[::2]
    kinds = {
        "BACH fields": bach,
        "cut to 0.28 x 0.21 mm": (cropped(field, 167, 125) for field in half),
        "cut to 0.14 x 0.11 mm": (cropped(field, 84, 64) for field in half),
        "round view": (through_camera(field, circle=0.95) for field in half),
        "cropped circle, warm, vignetted": (through_camera(f, WARM, 0.4, 1.25) for f in half),
        "small round view, blue, vignetted": (
            through_camera(cropped(field, 200, 160), BLUE, 0.4, 0.95) for field in half
        ),
        "warm lamp": (through_camera(field, WARM) for field in half),
        "blue lamp": (through_camera(field, BLUE) for field in half),
        "vignetting": (through_camera(field, fall=0.55) for field in half),
        "near-black surround": (ImageOps.expand(field, 60, (18, 16, 20)) for field in half),
    }
    for name, pictures in kinds.items():
        report_refusals(name, ((picture, BACH_MPP) for picture in pictures), wanted=False)
    report_refusals("BreakHis fields", breakhis, wanted=False)
    report_refusals("sections", ((section, 8) for section in sections), wanted=False)
    report_refusals("single patches", ((patch, 8) for patch in patches), wanted=False)


def measure_refused(bach, immunostains, photographs):
    some, pink = bach[::4], (220, 110, 200)
    kinds = {
        "photographs": itertools.product(photographs, (0.5, 2, 8)),
        "photographs under pink": (
            (Image.blend(each, Image.new("RGB", each.size, pink), 0.6), 8) for each in photographs
        ),
        "photographs redrawn in purple and pink": (
            (ImageOps.colorize(each.convert("L"), "indigo", "pink"), 8) for each in photographs
        ),
        "real immunostains": itertools.product(immunostains, (0.25, 1, 4)),
        "BACH redrawn with DAB": ((with_dab(field), BACH_MPP) for field in some),
        "BACH in grey": ((field.convert("L").convert("RGB"), BACH_MPP) for field in some),
        "noise": ((noise(number), (8, 2)[number // 30]) for number in range(60)),
    }
    for um in (12, 16, 32):
        kinds[f"BACH blurred by {um} µm"] = [(blurred(f, um / BACH_MPP), BACH_MPP) for f in some]
    for name, pictures in kinds.items():
        report_refusals(name, pictures, wanted=True)


def measure_unseen(bach, normal, sections):
    def unseen_mm2(picture, mpp):
        return np.isin(status_of(picture, mpp), (Status.INK, Status.BLUR)).sum() * CELL_UM**2 / 1e6

    small = [scaled(field, BACH_MPP / 8) for field in normal]
    slides = [laid_out(small) for _ in range(20)]
    for name, pictures, mpp in (
        ("BACH fields", bach, BACH_MPP),
        ("slides of 24 normal fields", slides, 8),
        ("sections", sections, 8),
    ):
        areas = [unseen_mm2(picture, mpp) for picture in pictures]
        report(f"{name} with no ink or blur", (not area for area in areas), f"{max(areas):.2f} mm²")

    grounds = slides[:8] + [densest_part(section) for section in sections]
    y, x = np.mgrid[:400, :400] - 199.5
    disc = (np.hypot(x, y) < 70.5)[..., None]

    def found(spoil):
        for ground in grounds:
            part = ground.crop((0, 0, 400, 400))
            yield unseen_mm2(as_jpeg(np.where(disc, spoil(part), part)), 8) >= 0.5

    for um in (12, 16, 32, 100):
        report(f"1 mm² blurred by {um} µm", found(lambda part, um=um: blurred(part, um / 8)))
    for name, pen in PENS.items():
        for how, spoil in (
            ("opaque", lambda part, pen=pen: np.array(pen)),
            ("clear", lambda part, pen=pen: np.asarray(part) * np.array(pen) / 255),
            ("70% cover", lambda part, pen=pen: 0.3 * np.asarray(part) + 0.7 * np.array(pen)),
        ):
            report(f"1 mm² under {how} {name} pen", found(spoil))


def densest_part(section):
    green = section.getchannel("G").point(lambda value: 255 * (30 < value < 200)).reduce(8)
    cover = np.asarray(green.filter(ImageFilter.BoxBlur(15)))
    y, x = 8 * np.array(np.unravel_index(cover.argmax(), cover.shape))
    return section.crop([int(side) for side in (x - 200, y - 200, x + 200, y + 200)])


def measure_focus(bach, breakhis):
    def sharp(pictures, mpp=BACH_MPP):
        return focus_of(np.stack([cropped(each, 96, 96) for each in pictures]), mpp).is_sharp

    report("BACH tiles in focus", sharp(bach))
    fine = [scaled(field, mpp / BACH_MPP) for field, mpp in breakhis if mpp in (0.5, 1)]
    report("BreakHis tiles at 100X and 200X in focus", sharp(fine))
    report("BreakHis tiles at 40X in focus", sharp([f for f, mpp in breakhis if mpp > 2], 2.4))
    for um in (2, 4):
        report(f"blurred by {um} µm, in focus", sharp(blurred(f, um / BACH_MPP) for f in bach))
    coarse = [scaled(field, BACH_MPP / 4) for field in bach]
    for how in (Image.LANCZOS, Image.BILINEAR, Image.NEAREST):
        enlarged = (field.resize(bach[0].size, how) for field in coarse)
        report(f"enlarged from 4 µm by {Image.Resampling(how).name}, in focus", sharp(enlarged))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("images", "bach", "breakhis", "immunostains"):
        parser.add_argument(name, type=Path)
    parser.add_argument("photographs", type=Path, nargs="+")
    given = parser.parse_args()
    fields = {path.name: read(path, (512, 384)) for path in sorted(given.bach.iterdir())}
    bach, normal = list(fields.values()), [fields[name] for name in fields if name[0] == "n"]
    powers = {"40": 2.4, "100": 1, "200": 0.5, "400": 0.25}
    paths = sorted(given.breakhis.iterdir())[::4]
    breakhis = [(read(path), powers[path.name.split("-")[-2]]) for path in paths]
    sections = [read(path) for path in sorted((given.images / "sections").iterdir())]
    with (given.images / "idc-splits.csv").open() as file:
        patients = [given.images / "idc" / row[0] for row in csv.reader(file) if "val" in row]
    patches = map(read, sorted(path for each in patients for path in each.glob("*/*.png"))[::6])
    photographs = [ImageOps.contain(read(path), (640, 640)) for path in given.photographs]
    measure_assessed(bach, breakhis, sections, [each for each in patches if each.size == (50, 50)])
    measure_refused(
        bach, [read(path) for path in sorted(given.immunostains.iterdir())], photographs
    )
    measure_unseen(bach, normal, sections)
    measure_focus(bach, breakhis)


if __name__ == "__main__":
    main()
