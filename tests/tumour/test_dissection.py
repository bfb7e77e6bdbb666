import json
import shutil
import subprocess
from functools import partial

import numpy as np
import pytest
import shapely
from PIL import Image
from scipy import ndimage

from lobule import analyse_slide
from lobule.tissue.status import Status
from lobule.tumour.outputs.dissection import dissection_areas
from lobule.tumour.probability_map import ProbabilityMap
from lobule.tumour.regions import find_regions
from lobule.tumour.result import SlideResult
from tests.slide_kit import GLASS, darkness_model, save, scene, write_scn

needs_poppler = pytest.mark.skipif(not shutil.which("pdftoppm"), reason="it needs Poppler")


def test_outlines_are_what_a_blade_can_follow():
    values = np.full((100, 100), 0.01)  # cells of 0.1 mm
    values[10:50, 10:60] = 0.99
    values[10:50, 30:32] = 0.01  # a gap that is filled
    values[20:30, 40:50] = 0.01  # a hole that stays
    values[50:90, 12:14] = 0.99  # a spur that goes
    status, edges = np.full(values.shape, Status.TISSUE, np.uint8), np.arange(101) * 100
    cells = ProbabilityMap(values, status, edges, edges, 1, 1)
    (area,) = dissection_areas(cells, find_regions(cells, 0.5))
    assert area.outline.bounds == pytest.approx((1000, 1000, 6000, 5000), abs=200)
    assert len(area.outline.interiors) == 1
    assert area.area_mm2 == pytest.approx(20 - 1, abs=0.2)
    assert area.tumour_share == pytest.approx((19 - 0.8) / 19, abs=0.005)


@needs_poppler
def test_the_page_is_life_size(tmp_path):
    slide = write_scn(tmp_path / '#b "王".scn', scene().repeat(2, 0).repeat(2, 1), 16, (300, 140))
    result = analyse_slide(slide, model=darkness_model(tmp_path / "model", mpp=32, tile_px=25))
    assert result.tumour_share == pytest.approx(200 * 150 / (400 * 300), abs=0.03)
    result.with_guide().save(tmp_path / "out")
    (drawn,) = json.loads((tmp_path / "out" / "dissection.geojson").read_text())["features"]
    bounds = np.array(shapely.geometry.shape(drawn["geometry"]).bounds)
    assert bounds == pytest.approx([200, 200, 600, 500], abs=26)

    page = tmp_path / "page"
    pdf = tmp_path / "out" / "dissection.pdf"
    subprocess.run(["pdftoppm", "-r", "254", "-png", "-singlefile", pdf, page], check=True)
    rgb = np.asarray(Image.open(page.with_suffix(".png")), int)  # ten pixels a millimetre

    def boxes(mask):
        found = ndimage.find_objects(ndimage.label(mask, np.ones((3, 3)))[0])
        return np.array([(x.start, y.start, x.stop, y.stop) for y, x in found]) / 10

    def of_size(found, width, height):
        found = found[np.abs(found[:, 2:] - found[:, :2] - (width, height)).max(axis=1) <= 0.3]
        return found[np.argsort(found[:, 0])]

    pictures = of_size(boxes(np.abs(rgb - GLASS).max(axis=2) < 4), 16, 12.8)
    black = boxes(rgb.max(axis=2) < 70)
    left, top, right, bottom = bounds * 0.016
    outlines = of_size(black, right - left + 0.2, bottom - top + 0.2)
    offsets = outlines[:, :2] + 0.1 - pictures[:, :2]
    np.testing.assert_allclose(offsets, [(left, top), (16 - right, top)], atol=0.2)
    assert len(of_size(black, 50, 2)) == 1


@needs_poppler
def test_a_guide_never_outlives_its_map(lobule, tmp_path):
    model, out = darkness_model(tmp_path / "model"), tmp_path / "out"
    slide = save(tmp_path / "a.png", scene())
    run = partial(lobule, "map", "--out", out, "--mpp", 8, "--model", model)

    def words(name="a"):
        pdf = out / name / "dissection.pdf"
        return subprocess.check_output(["pdftotext", pdf, "-"], text=True)

    run(slide)
    assert "were already" not in run(slide, "--dissect").err and "The outlines hold" in words()
    assert "were already" in run(slide, "--dissect").err
    SlideResult.load(out / "a").keeping([]).save(out / "a")
    assert "No region is suspicious" in words()
    run(slide, "--threshold", 0.9)
    assert not list(out.glob("*/dissection.*"))
    run(save(tmp_path / "blank.png", np.full((400, 400, 3), GLASS, np.uint8)), "--dissect")
    assert "Cannot assess" in words("blank")
