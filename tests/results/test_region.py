"""Counting within outlines agrees with Shapely's own answer for every point and square."""

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from lobule.results.layers import Coverage
from lobule.results.region import PointIndex
from lobule.tissue.status import Status

EDGES = np.arange(0, 101, 10)


def star(random):
    angles = np.sort(random.uniform(0, 2 * np.pi, 9))
    around = random.uniform(5, 60, (9, 1)) * np.c_[np.cos(angles), np.sin(angles)]
    return shapely.Polygon(random.uniform(20, 80, 2) + around).buffer(0)


@given(st.integers(0, 1000))
def test_the_index_finds_the_points_of_an_outline(seed):
    random = np.random.default_rng(seed)
    points, outline = random.uniform(0, 100, (300, 2)), star(random)
    expected = np.flatnonzero(shapely.contains_xy(outline, points))
    assert PointIndex(points).within(outline).tolist() == expected.tolist()


@given(st.integers(0, 1000))
def test_an_outlines_area_leaves_out_what_was_not_examined(seed):
    random = np.random.default_rng(seed)
    status = random.choice([Status.TISSUE, Status.TISSUE, Status.BLUR], (10, 10)).astype(np.uint8)
    coverage, outline = Coverage(status, EDGES, EDGES, 10, 10), star(random)
    y, x = np.argwhere(coverage.examined).T * 10
    parts = shapely.area(shapely.intersection(shapely.box(x, y, x + 10, y + 10), outline))
    assert coverage.examined_mm2(outline) == pytest.approx(parts.sum() / 1e4, abs=1e-6)
    assert coverage.near(outline)[coverage.examined][parts > 0].all()
