import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from lobule.tissue import morphology
from lobule.tissue.status import Status
from tests.slide_kit import GLASS, scene, section
from tests.tissue.pictures import area_mm2, blurred, from_centre, tissue_of

PENS = [(20, 130, 80), (30, 60, 170), (25, 25, 30), (0, 0, 0), (220, 30, 40), (250, 140, 20)]
SCENE_MM2 = 3.2 * 2.4


def disc(centre, radius):
    return (from_centre((400, 500), centre) < radius)[..., None]


def unseen_mm2(tissue):
    return area_mm2(tissue, Status.INK) + area_mm2(tissue, Status.BLUR)


def test_fat_and_pale_tissue_are_kept_without_holes(tmp_path):
    usual = tissue_of(tmp_path, section())
    assert area_mm2(usual, Status.TISSUE) == pytest.approx(np.pi * 0.41 * 8 * 0.37 * 6, rel=0.1)
    assert (ndimage.binary_fill_holes(usual.dots.tissue) == usual.dots.tissue).all()
    pale = tissue_of(tmp_path, 255 - (255 - section()) * 0.35)
    assert area_mm2(pale, Status.TISSUE) == pytest.approx(area_mm2(usual, Status.TISSUE), rel=0.03)


@pytest.mark.parametrize("glass", [0, 20, 255, 215, (240, 228, 240), (225, 200, 225)])
def test_any_background_is_neither_tissue_nor_unseen(tmp_path, glass):
    rgb = np.full((400, 500, 3), glass, np.uint8)
    rgb[50:350, 50:450] = scene()[50:350, 50:450]
    tissue = tissue_of(tmp_path, rgb)
    assert area_mm2(tissue, Status.TISSUE) == pytest.approx(SCENE_MM2, rel=0.06)
    assert unseen_mm2(tissue) == 0 and tissue.why_unsuitable() is None


@pytest.mark.parametrize("is_opaque", [True, False])
@pytest.mark.parametrize("pen", PENS)
def test_a_pen_dot_on_tissue_is_ink(tmp_path, pen, is_opaque):
    inked = np.array(pen) * (1 if is_opaque else scene() / 255)
    tissue = tissue_of(tmp_path, np.where(disc((200, 175), 70), inked, scene()))
    assert area_mm2(tissue, Status.INK) == pytest.approx(np.pi * 0.56**2, rel=0.25)


def test_a_dot_on_the_edge_hides_the_half_that_lies_on_the_section(tmp_path):
    tissue = tissue_of(tmp_path, np.where(disc((250, 350), 45), 0, scene()))
    assert area_mm2(tissue, Status.INK) == pytest.approx(np.pi * 0.36**2 / 2, rel=0.35)


def test_a_section_mostly_under_pen_is_mostly_ink(tmp_path):
    rgb = scene()
    rgb[:, :406] = rgb[:, :406] * np.array([60, 170, 120]) / 255
    status = tissue_of(tmp_path, rgb).status(8, np.arange(50, 451, 8), np.arange(50, 351, 8))
    assert (status == Status.INK).mean() == pytest.approx(0.89, abs=0.03)


@pytest.mark.parametrize("pen", PENS)
def test_pen_on_glass_and_dye_on_a_margin_hide_nothing(tmp_path, pen):
    rgb = np.pad(scene(), ((0, 0), (0, 150), (0, 0)), "edge")
    rgb[:, 520:590] = pen
    rgb[44:58, 50:450] = pen
    rgb[380:384] = 90  # a coverslip's edge
    tissue = tissue_of(tmp_path, rgb)
    assert unseen_mm2(tissue) == 0 and tissue.why_unsuitable() is None
    assert area_mm2(tissue, Status.TISSUE) == pytest.approx(SCENE_MM2, rel=0.08)


@pytest.mark.parametrize("colour", [(50, 45, 140), (45, 25, 65), (200, 45, 75)])
def test_dark_nuclei_and_blood_are_not_ink(tmp_path, colour):
    cells = np.random.default_rng(0).normal(0, 16, (400, 500, 1)) + colour
    rgb = np.where(disc((200, 175), 70), cells.clip(0, 255), scene())
    assert unseen_mm2(tissue_of(tmp_path, rgb)) == 0


@pytest.mark.parametrize("radius", [1.5, 3, 10])
def test_a_square_millimetre_of_blur_is_found(tmp_path, radius):
    rgb = np.where(disc((200, 175), 70.5), blurred(scene(), radius), scene())
    tissue = tissue_of(tmp_path, rgb)
    assert area_mm2(tissue, Status.BLUR) == pytest.approx(1, rel=0.3)
    assert tissue.why_unsuitable() is None


@pytest.mark.parametrize("content", [GLASS, (236, 170, 205)])
def test_a_lumen_or_its_secretion_is_not_blur(tmp_path, content):
    assert unseen_mm2(tissue_of(tmp_path, np.where(disc((200, 175), 70), content, scene()))) == 0


def test_the_real_pen_dot_is_ink(shared, tmp_path):
    tissue = tissue_of(tmp_path, Image.open(shared / "faults/pen-over-tumour.png").convert("RGB"))
    assert area_mm2(tissue, Status.INK) == pytest.approx(np.pi * 0.8**2, rel=0.15)


def test_reconstruction_is_scipys_propagation():
    random = np.random.default_rng(0)
    for _ in range(30):
        shape = random.integers(1, 30, 2)
        mask, seeds = random.random(shape) < random.random(), random.random(shape) < 0.02
        expected = ndimage.binary_propagation(seeds & mask, mask=mask)
        assert (morphology.reconstruct(seeds, mask) == expected).all()


def test_a_cameras_noise_is_no_tissue_and_hides_no_blur(tmp_path):
    rgb = np.where(disc((200, 175), 70.5), blurred(scene()), scene())
    noisy = rgb + np.random.default_rng(0).normal(0, 2.5, rgb.shape)
    tissue = tissue_of(tmp_path, noisy.clip(0, 255))
    assert area_mm2(tissue, Status.BLUR) == pytest.approx(1, rel=0.3)
    assert area_mm2(tissue, Status.TISSUE) == pytest.approx(SCENE_MM2 - 1, rel=0.07)


def test_tinted_glass_beside_unscanned_white_is_not_blur(tmp_path):
    rgb = np.pad(scene(), ((0, 0), (200, 200), (0, 0)), constant_values=255)
    rgb[:, :200] = (225, 198, 228)
    tissue = tissue_of(tmp_path, rgb)
    assert unseen_mm2(tissue) == 0
    assert area_mm2(tissue, Status.TISSUE) == pytest.approx(SCENE_MM2, rel=0.1)


@pytest.mark.parametrize("fill", [0, 20])
def test_black_fill_in_a_notch_of_the_scanned_area_is_not_ink(tmp_path, fill):
    rgb = np.pad(scene()[50:350, 50:450], ((50,), (50,), (0,)), constant_values=fill)
    rgb[:200, 200:300] = fill
    assert unseen_mm2(tissue_of(tmp_path, rgb)) == 0
