"""Draw the manual's pictures from synthetic tissue: `python -m scripts.draw_pictures [NAME]...`.

Each is a real output. The pages need Chromium, and the report needs pdftoppm.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from io import BytesIO
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Page, sync_playwright

import lobule
from benchmarks.served import serving
from lobule.demo.tour import demo_immunostain, demo_slide
from lobule.learning.learn import Learning
from lobule.results.result import Result
from lobule.slides.phantom import write_phantom
from lobule.slides.phantom.textures import TEXTURE_MPP, TEXTURE_PX, draw_textures

IMAGES = Path(__file__).parents[1] / "docs" / "images"
_WIDEST_PX = 1400
_GAP_PX = 12
_PATIENTS_OF_A_CLASS = 20
_FIELD_PX = 1400
_WIDE_FIELD_PX = 5400
_EXCISION = {
    **{"conclusion": "malignant", "type": "nst", "grade": 2, "size_mm": 23, "whole_size_mm": 30},
    **{"dcis": "present", "nodes": "1/3", "m": "M0", "hormone_years": 5},
    **{"invasive_margin_posterior_mm": 3, "dcis_margin_posterior_mm": "<1"},
}


def overlay(work: Path) -> Image.Image:
    return _overlay_of(lobule.analyse_slide(demo_slide(work)), work / "overlay")


def nuclei(work: Path) -> Image.Image:
    slide = write_phantom(work / "synthetic-phantom-small.svs", 4000, 3000)
    return _overlay_of(lobule.find_cells(slide), work / "nuclei")


def immunostain(work: Path) -> Image.Image:
    return _overlay_of(lobule.score_ihc(demo_immunostain(work), "ki67"), work / "immunostain")


def classes(work: Path) -> Image.Image:
    random, picture = np.random.default_rng(1), work / "synthetic-lesions.png"
    rgb = _spread(_tissues()["normal"], _WIDE_FIELD_PX)
    for label in ("benign", "invasive"):
        is_lesion = _patches(_WIDE_FIELD_PX, 0.3, random)
        rgb = np.where(is_lesion, _spread(_tissues()[label], _WIDE_FIELD_PX), rgb)
    Image.fromarray(rgb).save(picture, compress_level=1)
    result = lobule.analyse_slide(picture, mpp=TEXTURE_MPP, model=_learned(work).path)
    return _overlay_of(result, work / "classes")


def evaluation(work: Path) -> Image.Image:
    lobule.map_slides(_diagnosed_fields(work), work / "synthetic-fields")
    lobule.evaluate_results(work / "synthetic-fields", positive=["invasive"]).save(
        work / "evaluation"
    )
    return _top_of(work / "evaluation" / "evaluation.html")


def learning(work: Path) -> Image.Image:
    return _top_of(_learned(work).page)


def report(work: Path) -> Image.Image:
    slides = work / "slides"
    slides.mkdir()
    for seed, name in enumerate(["A1 tumour", "A2 tumour", "A3 tumour", "C1 node"]):
        write_phantom(slides / f"{name}.svs", 8000, 6000, seed=seed)
    write_phantom(slides / "A2 Ki-67.svs", 3000, 2400, brown_share=0.25)
    with lobule.open_cases(work / "cases.db", "Dr Example") as cases:
        receptors = {"er": "90%", "pr": "60%", "her2": "2+"}
        core = cases.add(
            name="Synthetic example", age=57, side="left", specimen="core", **receptors
        )
        excision = cases.add_specimen(core, side="left", specimen="WLE", **_EXCISION)
        excision = cases.assess(cases.attach(excision, slides))
        excision = cases.sign(cases.accept(excision, *excision.assessment.offers))
        pdf = lobule.write_report(cases, excision, work / "report.pdf")
    subprocess.run(["pdftoppm", "-r", "110", "-l", "2", "-png", pdf, work / "page"], check=True)
    pages = [Image.open(path) for path in sorted(work.glob("page*.png"))]
    step, height = pages[0].width + _GAP_PX, pages[0].height + 2 * _GAP_PX
    sheet = Image.new("RGB", (step * len(pages) + _GAP_PX, height), "#ddd8e2")
    for number, page in enumerate(pages):
        sheet.paste(page, (_GAP_PX + number * step, _GAP_PX))
    return sheet


def workbench(work: Path) -> Image.Image:
    with serving("--store", work / "workbench.db") as served, _browser(1400, 800) as page:
        page.goto(served.address)
        page.get_by_role("button", name="Try the demo").click()
        page.wait_for_selector(".region")
        page.mouse.move(0, 0)
        page.wait_for_timeout(3000)  # the last tiles fade in
        return Image.open(BytesIO(page.screenshot()))


def scoring(work: Path) -> Image.Image:
    slide = write_phantom(work / "synthetic A1 Ki-67.svs", 3000, 2400, brown_share=0.25)
    with lobule.open_cases(work / "scoring.db") as cases:
        case = cases.assess(cases.attach(cases.add(name="Synthetic example"), slide))
        cases.rescore(case, 1, leave_out=[(300, 300), (1100, 250), (1000, 900), (350, 1000)])
    with serving("--store", work / "scoring.db") as served, _browser(1400, 800) as page:
        page.goto(served.address.replace("/?", f"/cases/{case.id}/slides/1?"))
        page.wait_for_selector(".index")
        page.wait_for_timeout(3000)
        return Image.open(BytesIO(page.screenshot()))


def _overlay_of(result: Result, folder: Path) -> Image.Image:
    result.save(folder)
    return Image.open(folder / "overlay.png")


def _top_of(html: Path) -> Image.Image:
    """A page, down to the end of its first plot."""
    with _browser(1100, 800) as page:
        page.goto(html.as_uri())
        bottom = page.locator(".plots > *").first.evaluate(
            "one => one.getBoundingClientRect().bottom"
        )
        top = {"x": 0, "y": 0, "width": 1100, "height": bottom + _GAP_PX}
        return Image.open(BytesIO(page.screenshot(full_page=True, clip=top)))


@contextmanager
def _browser(width: int, height: int) -> Iterator[Page]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(300_000)
        yield page


@cache
def _learned(work: Path) -> Learning:
    return lobule.learn(_diagnosed_fields(work), work / "synthetic-model", tumour="invasive")


@cache
def _diagnosed_fields(work: Path) -> Path:
    """A manifest of fields in stains of several depths, each with patches of one tissue."""
    random, rows = np.random.default_rng(0), ["path,label,patient,mpp"]
    for label, number in product(("normal", "benign", "invasive"), range(_PATIENTS_OF_A_CLASS)):
        name, shift = f"synthetic-{label}-{number}", random.integers(TEXTURE_PX, size=2)
        lesion, stroma = (
            _spread(np.roll(_tissues()[one], shift, (0, 1)), _FIELD_PX) for one in (label, "stroma")
        )
        rgb = np.where(_patches(_FIELD_PX, random.random() ** 0.3, random), lesion, stroma)
        stained = 255 * (np.arange(256) / 255) ** random.uniform(0.9, 1.3)
        Image.fromarray(stained.astype(np.uint8)[rgb]).save(work / f"{name}.jpg", quality=90)
        rows.append(f"{name}.jpg,{label},{name},{TEXTURE_MPP}")
    manifest = work / "synthetic-fields.csv"
    manifest.write_text("\n".join(rows))
    return manifest


@cache
def _tissues() -> dict[str, np.ndarray]:
    """The phantom's textures. The benign one has crowded glands, as adenosis has."""
    drawn = {name: np.asarray(one) for name, one in draw_textures(np.random.default_rng(0)).items()}
    crowded = np.minimum(drawn["lobules"], np.roll(drawn["lobules"], (420, 700), (0, 1)))
    return drawn | {"normal": drawn["fat"], "benign": crowded, "invasive": drawn["mass"]}


def _spread(texture: np.ndarray, side: int) -> np.ndarray:
    return np.pad(texture, ((0, side), (0, side), (0, 0)), "wrap")[:side, :side]


def _patches(side: int, share: float, random: np.random.Generator) -> np.ndarray:
    """A mask of a few large patches, which cover this share of a square."""
    waves = Image.fromarray(random.standard_normal((3, 3), np.float32))
    heights = np.asarray(waves.resize((side, side), Image.Resampling.BICUBIC))
    return (heights < np.quantile(heights[::16, ::16], share))[..., None]


PICTURES = (overlay, nuclei, immunostain, classes, evaluation, learning, report, workbench, scoring)

if __name__ == "__main__":
    by_name = {draw.__name__: draw for draw in PICTURES}
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or by_name:
            picture = by_name[name](Path(scratch)).convert("RGB")
            picture.thumbnail((_WIDEST_PX, 2 * _WIDEST_PX), Image.Resampling.LANCZOS)
            picture.save(IMAGES / f"{name}.webp", quality=75, method=6)
