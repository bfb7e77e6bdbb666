"""No nucleus is lost or counted twice, wherever the blocks meet."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree

from lobule import find_cells
from lobule.cells import search, sharpness
from lobule.cells.cells import described
from lobule.cells.nuclei import RAYS, Nuclei
from lobule.core.progress import silent
from lobule.results.layers import Coverage
from lobule.slides.opening import open_slide
from lobule.slides.reader import Box
from lobule.tissue.canvas import Canvas
from lobule.tissue.focus import Focus
from lobule.tissue.status import Status
from lobule.tissue.tiler import Tiler
from lobule.tissue.tissue import find_tissue
from tests.slide_kit import enlarged, save, spoil_tile, write_svs


class Discs:
    """Finds black discs, and places each up to 2 pixels off, otherwise in every block."""

    def find(self, rgb):
        labels, count = ndimage.label(rgb.max(axis=2) < 40)
        middles = np.reshape(
            ndimage.center_of_mass(labels > 0, labels, range(1, count + 1)), (-1, 2)
        )
        random = np.random.default_rng(int(rgb.sum()))
        peaks = middles[:, ::-1] + 0.5 + random.uniform(-1.4, 1.4, (count, 2))
        columns = peaks, random.random(count), np.full((count, RAYS), 5), np.eye(3)[[1] * count]
        return Nuclei(*(np.asarray(column, np.float32) for column in columns))


@pytest.fixture
def drawn(monkeypatch):
    """Rows of discs pass for a picture that was enlarged by repeating its pixels."""
    monkeypatch.setattr(
        sharpness, "focus_of", lambda tiles, *_: Focus(*np.full((len(tiles), 2), (True, False)).T)
    )


def discs(seed, width=700, height=520):
    random = np.random.default_rng(seed)
    rgb = (random.integers(40, size=(height, width, 1)) + np.array([180, 110, 170])).astype(
        np.uint8
    )
    places = np.mgrid[10 : width - 10 : 17, 10 : height - 10 : 17].reshape(2, -1).T
    places += random.integers(-1, 2, places.shape)
    marked = np.zeros((height, width), bool)
    marked[places[:, 1], places[:, 0]] = True
    rgb[ndimage.distance_transform_edt(~marked) < 5] = 0
    return rgb, places + 0.5


def searched(path, mpp, tmp_path, shape):
    everything = save(tmp_path / "mask.png", np.full(shape[:2], 255, np.uint8))
    with open_slide(path, mpp) as slide:
        tiler = Tiler.of(find_tissue(slide, 2, everything), 0.5, 64)
        coverage = Coverage(tiler.status(), *tiler.level0_edges(), slide.scale.mpp, slide.scale.mpp)
        return search.search_for_nuclei(tiler, coverage, Discs(), described, 2, silent)


@pytest.mark.parametrize(("squares", "factor"), [(1, 1), (2, 2), (3, 1), (14, 1)])
def test_every_disc_is_found_once(drawn, tmp_path, monkeypatch, squares, factor):
    monkeypatch.setattr(search, "BLOCK_SQUARES", squares)
    rgb, places = discs(squares)
    path = save(tmp_path / "discs.png", enlarged(rgb, factor))
    cells, coverage = searched(path, 0.5 / factor, tmp_path, rgb.shape)
    gaps, nearest = KDTree(places * factor).query(cells.centres)
    assert sorted(nearest) == list(range(len(places))) and gaps.max() < 2.5 * factor
    assert coverage.area_mm2(Status.TISSUE) == pytest.approx(0.35 * 0.26)


def test_a_damaged_tile_is_left_out_of_both_the_count_and_the_area(drawn, tmp_path):
    rgb, places = discs(0, 768, 512)
    path = write_svs(tmp_path / "discs.svs", [rgb], 0.5)
    spoil_tile(path, 8)
    cells, coverage = searched(path, None, tmp_path, rgb.shape)
    examined = coverage.area_mm2(Status.TISSUE) / (0.384 * 0.256)
    assert 0.9 < examined <= 23 / 24 and coverage.area_mm2(Status.UNREAD) > 0
    assert len(cells) / len(places) == pytest.approx(examined, abs=0.03)


def test_real_nuclei_do_not_depend_on_the_blocks_or_the_threads(carcinoma, tmp_path, monkeypatch):
    path = save(tmp_path / "a.png", carcinoma)
    usual = find_cells(path, mpp=0.5, threads=2).cells
    assert np.array_equal(find_cells(path, mpp=0.5, threads=1).cells.centres, usual.centres)
    monkeypatch.setattr(search, "BLOCK_SQUARES", 3)
    small = find_cells(path, mpp=0.5).cells
    assert len(usual) > 1000 and len(small) == pytest.approx(len(usual), rel=0.03)
    assert (KDTree(small.centres).query(usual.centres)[0] < 3).mean() > 0.98
    assert len(KDTree(small.centres).query_pairs(2.5)) == 0


@pytest.mark.parametrize(("own", "read"), [(0.2528, 0.5056), (0.499, 0.499), (0.42, 0.5)])
def test_a_scale_near_the_networks_is_read_by_averaging_whole_pixels(tmp_path, own, read):
    rgb = np.random.default_rng(0).integers(256, size=(300, 300, 3), dtype=np.uint8)
    with open_slide(save(tmp_path / "a.png", rgb), own) as slide:
        canvas = Canvas.near(slide, 0.5)
        pixels = canvas.read(Box(10, 20, 64, 64)).rgb
    assert canvas.mpp == pytest.approx(read)
    if (n := round(read / own, 3)) in (1, 2):
        means = rgb.reshape(300 // int(n), int(n), -1, int(n), 3).mean(axis=(1, 3))
        assert np.abs(pixels - means[20:84, 10:74]).max() <= 0.5
