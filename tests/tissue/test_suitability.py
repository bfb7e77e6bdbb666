import csv

import numpy as np
import pytest
from PIL import Image, ImageOps

from lobule import analyse_slide, open_slide
from lobule.inference.model import load_model
from lobule.tissue.suitability import Stain
from tests.slide_kit import darkness_model, mass, save, scene, section, stroma
from tests.tissue.pictures import blurred, photograph, tissue_of


def noise(channels, slope):
    frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(200), np.fft.fftfreq(200))).clip(0.005)
    white = np.random.default_rng(0).normal(size=(channels, 200, 200))
    field = np.fft.ifft2(np.fft.fft2(white) / frequency**slope).real.transpose(1, 2, 0)
    return (np.array([205, 140, 190]) + 15 * field / field.std()).clip(0, 255)


def immunostain():
    red, green, _ = np.moveaxis(-np.log((scene() + 1.0) / 256), 2, 0)[..., None]
    return 255 * np.exp(-1.5 * red * [0.45, 0.75, 1] - 0.3 * green * [1, 0.8, 0.4])


def faint_immunostain():
    """Haematoxylin as it was, and a little DAB for the eosin: no pixel is plainly brown."""
    stains = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])
    amounts = (-np.log((scene() + 1.0) / 256) @ np.linalg.inv(stains)).clip(0)
    return 255 * np.exp(-(amounts[..., :2] * [1, 0.3] + [0.2, 0]) @ stains[[0, 2]])[50:350, 50:450]


PINK = Image.new("RGB", (640, 427), (220, 110, 200))
REFUSED = {
    "landscape": (photograph, {"photograph"}),
    "flower": (lambda: photograph("flower.jpg"), {"photograph"}),
    "pink landscape": (lambda: Image.blend(photograph(), PINK, 0.6), {"photograph"}),
    "purple flower": (
        lambda: ImageOps.colorize(photograph("flower.jpg").convert("L"), "indigo", "pink"),
        {"photograph", "blurred"},
    ),
    "immunostain": (immunostain, {"immunostain"}),
    "faint immunostain": (faint_immunostain, {"immunostain"}),
    "greyscale": (lambda: Image.fromarray(scene()).convert("L").convert("RGB"), {"greyscale"}),
    "white": (lambda: np.full((200, 200, 3), 255), {"blank"}),
    "black": (lambda: np.zeros((200, 200, 3)), {"blank"}),
    "one pixel": (lambda: np.full((1, 1, 3), 150), {"blank"}),
    "tinted glass": (lambda: np.full((200, 200, 3), (226, 204, 228)), {"blank"}),
    "glass under a warm lamp": (lambda: np.full((200, 200, 3), (235, 200, 140)), {"blank"}),
    "plain pink": (lambda: PINK, {"blurred"}),
    "noise": (lambda: np.random.default_rng(0).integers(0, 256, (200, 200, 3)), {"noise"}),
    "pink-coloured noise": (lambda: noise(3, 0), {"noise"}),
    "1/f noise": (lambda: noise(1, 1), {"noise"}),
    "blur": (lambda: blurred(scene()), {"blurred"}),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_not_sharp_h_and_e_is_refused(tmp_path, name):
    make, codes = REFUSED[name]
    assert tissue_of(tmp_path, make()).why_unsuitable().code in codes


@pytest.mark.parametrize(
    ("picture", "mpp", "reason"),
    [
        (photograph, 8, "not H&E"),
        (lambda: scene()[100:130, 100:400], 8, "too small"),
        (lambda: np.pad(mass(25, 25), ((50,), (50,), (0,)), constant_values=243), 8, "too little"),
        (scene, 20, "too coarse"),
    ],
)
def test_a_refused_picture_gets_no_number(tmp_path, picture, mpp, reason):
    path = save(tmp_path / "a.bmp", np.asarray(picture()))
    result = analyse_slide(path, mpp=mpp, model=load_model(darkness_model(tmp_path / "model")))
    assert result.decision == "cannot_assess" and reason in str(result.reason)
    assert result.mean_probability is result.tumour_area_mm2 is result.largest_extent_mm is None
    assert np.isnan(result.map.values).all()


def test_drawn_tissue_is_assessed(tmp_path):
    pale = 255 - (255 - section()) * 0.35
    for picture in (section(), pale, scene(), mass(50, 50), stroma(50, 50), stroma(300, 200)):
        assert tissue_of(tmp_path, picture).why_unsuitable() is None


def test_the_softness_of_a_scanners_own_pyramid_is_not_blur(shared, tmp_path):
    with open_slide(shared / "images/formats/tcga-cr-7395-01a-01-ts1.svs") as slide:
        sharp = slide.display(slide.bounds, (277, 223))
    soft = sharp.resize((1108, 892), Image.BILINEAR).resize(sharp.size, Image.BILINEAR)
    soft.save(tmp_path / "level.jpg", quality=70)
    tissue = tissue_of(tmp_path, Image.open(tmp_path / "level.jpg"))
    assert tissue.why_unsuitable() is None and not tissue.dots.blurred.any()


def test_soft_real_sections_are_assessed(shared, tmp_path):
    paths = sorted((shared / "images/sections").iterdir())[::3]
    for path, mpp in zip(paths, (8, 15) * 3, strict=True):
        tissue = tissue_of(tmp_path, Image.open(path), mpp)
        assert tissue.why_unsuitable() is None and not tissue.dots.blurred.any(), path.name


def test_real_patches_are_assessed(shared, tmp_path):
    with (shared / "images" / "idc-splits.csv").open() as file:
        patients = [row[0] for row in csv.reader(file) if "val" in row]
    paths = sorted(p for name in patients for p in (shared / "images/idc" / name).glob("*/*.png"))
    patches = [np.asarray(Image.open(path)) for path in paths[::15]]
    found = [tissue_of(tmp_path, patch) for patch in patches if patch.shape == (50, 50, 3)]
    assert len(found) > 150 and sum(bool(each.why_unsuitable()) for each in found) <= 0.04 * len(
        found
    )


def test_an_even_sheet_of_lobular_carcinoma_is_not_taken_for_noise(shared, tmp_path):
    part = np.asarray(Image.open(shared / "faults/microarray.jpg"))[300:560, 900:1160]
    sheet = np.pad(part, ((0, 260), (0, 260), (0, 0)), "symmetric")
    assert tissue_of(tmp_path, sheet, 1.011).stain is Stain.H_AND_E


def test_an_analysis_of_another_stain_refuses_h_and_e(tmp_path):
    tissue = tissue_of(tmp_path, scene())
    assert tissue.stain is Stain.H_AND_E and tissue.why_unsuitable() is None
    assert str(tissue.why_unsuitable([Stain.IMMUNOSTAIN])).startswith("not an immunostain: it has")
