"""Counts, densities and statistics, on cells that were placed by rule."""

import numpy as np
import pytest
import shapely
from scipy import stats

from lobule.cells.cells import EPITHELIAL, LYMPHOCYTE, STROMAL, Cells
from lobule.cells.counts import OutlineCounter, nuclear_statistics
from lobule.cells.nuclei import RAYS
from lobule.cytology.columns.nuclei import MEASUREMENTS
from lobule.results.layers import Coverage
from lobule.tissue.status import Status

EDGES = np.arange(0, 1001, 20)
EXAMINED = np.full((50, 50), Status.TISSUE, np.uint8)


def placed(*groups):
    """Each group is a class, a spacing, and a box that it fills, at 1 µm per pixel."""
    parts = [
        (kind, np.mgrid[x0 + step / 2 : x1 : step, y0 + step / 2 : y1 : step].reshape(2, -1).T)
        for kind, step, (x0, y0, x1, y1) in groups
    ]
    classes = np.concatenate([np.full(len(places), kind, np.uint8) for kind, places in parts])
    n = len(classes)
    measurements = np.random.default_rng(0).gamma(9, 4, (n, 10)).astype(np.float32)
    centres = np.concatenate([places for _, places in parts])
    return Cells(centres, classes, np.ones(n), measurements, np.zeros((n, 2)), np.ones((n, RAYS)))


def counted_in_left_half(cells, status):
    half = shapely.box(0, 0, 500, 1000)
    return OutlineCounter(cells, Coverage(status, EDGES, EDGES, 1, 1), half).counts(half)


def test_lymphocytes_are_counted_in_the_stroma_of_the_tumour_alone():
    cells = placed(
        (EPITHELIAL, 10, (0, 0, 500, 400)),
        (STROMAL, 10, (0, 400, 1000, 1000)),
        (LYMPHOCYTE, 50, (0, 0, 1000, 1000)),
    )
    region = counted_in_left_half(cells, EXAMINED)
    assert region.by_class == {"lymphocyte": 200, "epithelial": 2000, "stromal": 3000}
    assert (region.area_mm2, region.stroma_mm2, region.stromal_lymphocytes) == (0.5, 0.3, 120)
    assert (region.lymphocytes_per_mm2_stroma, region.per_mm2["epithelial"]) == (400, 4000)
    assert region.epithelial_share == pytest.approx(2000 / 5200, abs=1e-4)
    areas = cells.measured("area_um2")[:2000]
    assert region.nuclear_area_cv == pytest.approx(stats.variation(areas, ddof=1), abs=1e-4)


def test_solid_tumour_has_no_lymphocyte_density_and_blur_is_no_area():
    seen = np.where(EDGES[:-1, None] < 600, EXAMINED, Status.BLUR)
    cells = placed((EPITHELIAL, 10, (0, 0, 500, 600)), (LYMPHOCYTE, 50, (0, 0, 500, 600)))
    whole = counted_in_left_half(cells, seen)
    assert (whole.area_mm2, whole.lymphocytes_per_mm2_stroma) == (0.3, None)


def test_statistics_are_of_the_epithelial_nuclei():
    cells = placed((EPITHELIAL, 10, (0, 0, 100, 100)), (STROMAL, 10, (0, 100, 100, 200)))
    found = nuclear_statistics(cells)
    for name in MEASUREMENTS:
        values = cells.measured(name)[:100]
        expected = values.mean(), stats.sem(values), np.mean(sorted(values)[-3:])
        assert [found[f"{s}_{name}"] for s in ("mean", "se", "worst")] == pytest.approx(
            expected, rel=1e-4
        )
    assert nuclear_statistics(cells[98:]) is None
