import numpy as np
import pytest

from lobule.slides.reader import Box
from lobule.tissue.canvas import Canvas
from lobule.tissue.status import Status
from tests.slide_kit import mass, scene, section, stroma
from tests.tissue.pictures import BLUE, WARM, area_mm2, from_centre, through_camera, tissue_of


def read_all(tissue, mpp):
    canvas = Canvas(tissue.slide, mpp)
    return tissue.read(canvas, canvas.box).rgb.astype(int)


def test_a_well_lit_scan_keeps_its_pixels(tmp_path):
    for rgb in (section(), scene(), mass(50, 50), stroma(300, 200)):
        assert (read_all(tissue_of(tmp_path, rgb), 8) == rgb).all()


@pytest.mark.parametrize("radius", [None, 360, 450])
@pytest.mark.parametrize(("lamp", "fall"), [(WARM, 0), (BLUE, 0.3), ((1, 1, 1), 0.5)])
def test_the_lamp_is_divided_out_and_the_surround_is_white(tmp_path, lamp, fall, radius):
    tissue = tissue_of(tmp_path, through_camera(section(), lamp, fall, radius))
    out = from_centre(section().shape) / (radius or np.inf)
    rgb = read_all(tissue, 8)
    assert np.abs(rgb - section())[out < 0.95].mean() < 10
    assert (rgb[out > 1] == 255).all()
    assert tissue.why_unsuitable() is None and area_mm2(tissue, Status.INK) == 0
    assert area_mm2(tissue, Status.BLUR) == 0


def test_a_field_without_glass_is_corrected_too(tmp_path):
    rgb = read_all(tissue_of(tmp_path, through_camera(stroma(300, 200), WARM)), 8)
    assert np.abs(rgb - stroma(300, 200)).mean() < 20


def test_every_scale_and_box_gets_the_same_correction(tmp_path):
    tissue = tissue_of(tmp_path, through_camera(section(), WARM, 0.4, 360), mpp=2)
    fine = read_all(tissue, 2)
    shrunk = fine[:748].reshape(187, 4, 250, 4, 3).mean(axis=(1, 3))
    assert np.abs(shrunk - read_all(tissue, 8)[:187]).mean() < 4
    part = tissue.read(Canvas(tissue.slide, 2), Box(700, -20, 400, 400)).rgb
    assert np.abs(part[20:, :300] - fine[:380, 700:]).max() <= 1
    assert (part[:20] == 255).all() and (part[:, 300:] == 255).all()
