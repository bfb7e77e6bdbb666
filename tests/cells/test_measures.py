"""Each measurement, on shapes whose values are known."""

import math

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from lobule.cells.geometry import ray_lengths
from lobule.cells.measures import measure, shape_measurements, texture
from lobule.cells.nuclei import DIRECTIONS, RAYS, Nuclei
from lobule.cytology.columns.nuclei import MEASUREMENTS

ANGLES = np.arange(RAYS) * 2 * np.pi / RAYS
radii_lists = st.lists(st.floats(3, 6), min_size=RAYS, max_size=RAYS).map(np.array)


def measured(radii=None, points=None):
    points = np.broadcast_to(radii, RAYS)[:, None] * DIRECTIONS if points is None else points
    return {name: value[0] for name, value in shape_measurements(np.array([points], float)).items()}


def nucleus(radii, at=(50, 50)):
    columns = [at], [1], [np.broadcast_to(radii, RAYS)], [[0, 1, 0]]
    return Nuclei(*(np.array(column, np.float32) for column in columns))


def test_a_circle():
    side, long_side = 2 * math.sin(math.pi / RAYS), 2 * math.sin(4 * math.pi / RAYS)
    assert measured(4) == pytest.approx(
        {
            "radius_um": 4,
            "perimeter_um": 4 * RAYS * side,
            "area_um2": 16 * RAYS * math.sin(2 * math.pi / RAYS) / 2,
            "smoothness": 0,
            "compactness": math.tan(math.pi / RAYS) * RAYS / math.pi - 1,
            "concavity": 0,
            "concave_points": 0,
            "symmetry": 0,
            "fractal_dimension": math.log(4) / math.log(long_side / side) - 1,
        },
        abs=1e-5,
    )


def test_an_ellipse_has_ramanujans_perimeter_and_no_asymmetry():
    a, b = 6, 3
    values = measured(a * b / np.hypot(b * np.cos(ANGLES), a * np.sin(ANGLES)))
    perimeter = math.pi * (3 * (a + b) - math.sqrt((3 * a + b) * (a + 3 * b)))
    assert values["area_um2"] == pytest.approx(math.pi * a * b, rel=0.015)
    assert values["perimeter_um"] == pytest.approx(perimeter, rel=0.005)
    assert values["compactness"] == pytest.approx(
        perimeter**2 / (4 * math.pi**2 * a * b) - 1, abs=0.01
    )
    assert [values[name] for name in ("symmetry", "concavity")] == pytest.approx([0, 0], abs=1e-5)


def test_a_square():
    values = measured(2 / np.abs(DIRECTIONS).max(axis=1))
    assert (values["area_um2"], values["perimeter_um"]) == pytest.approx((16, 16))
    assert values["compactness"] == pytest.approx(4 / math.pi - 1)
    assert values["radius_um"] == pytest.approx(math.sqrt(2) + math.asinh(1), rel=0.01)


def test_a_cog_is_rough_and_every_other_point_is_concave():
    values = measured(np.tile([5, 4], RAYS // 2))
    assert values["smoothness"] == pytest.approx(1 / 4.5)
    assert values["concave_points"] == 0.5
    assert values["concavity"] == pytest.approx((5 * math.cos(ANGLES[1]) - 4) / 2 / 4.5, rel=1e-4)
    assert values["fractal_dimension"] > 0.3


def test_two_half_ellipses_are_as_asymmetric_as_their_widths_differ():
    """Against the chord through the centroid, which lies 4 (3 - 1) / 3π off their seam."""
    widths = np.where(np.sin(ANGLES) > 0, 3, 1)
    values = measured(points=np.c_[20 * np.cos(ANGLES), widths * np.sin(ANGLES)])
    off = 8 / (3 * math.pi)
    reach = 20 * math.sqrt(1 - (off / 3) ** 2)
    height = np.sqrt(1 - (np.linspace(-reach, reach, 17)[1::2] / 20) ** 2)
    expected = np.abs(2 * height - 2 * off).sum() / (4 * height).sum()
    assert values["symmetry"] == pytest.approx(expected, rel=0.05)


@given(radii_lists)
def test_area_and_perimeter_are_shapelys(radii):
    polygon, values = shapely.Polygon(radii[:, None] * DIRECTIONS), measured(radii)
    assert (values["area_um2"], values["perimeter_um"]) == pytest.approx(
        (polygon.area, polygon.length)
    )


@given(radii_lists, st.integers(1, RAYS - 1), st.floats(0.5, 3))
def test_turning_changes_nothing_and_enlarging_only_the_sizes(radii, turn, zoom):
    before, after = measured(radii), measured(np.roll(radii, turn) * zoom)
    for name in set(before) - {"symmetry", "concave_points"}:  # ties may fall either way
        power = {"area_um2": 2, "radius_um": 1, "perimeter_um": 1}.get(name, 0)
        assert after[name] == pytest.approx(before[name] * zoom**power, abs=1e-4), name


@given(st.floats(-2, 2), st.floats(-2, 2))
def test_rays_end_on_the_outline(x, y):
    outline = 5 * DIRECTIONS * (1, 0.8) + (x, y)
    ends = ray_lengths(outline[None])[0][:, None] * DIRECTIONS
    assert shapely.distance(shapely.points(ends), shapely.LinearRing(outline)).max() < 1e-4


def test_texture_is_the_spread_of_grey_inside_the_outline_alone():
    rgb = np.random.default_rng(0).integers(256, size=(100, 100, 3), dtype=np.uint8)
    y, x = np.mgrid[:100, :100] + 0.5
    inside = np.hypot(x - 50, y - 50) < 21
    rgb[inside] = 100
    assert texture(nucleus(20), rgb) == pytest.approx([0], abs=1e-3)
    rgb[inside & (np.hypot(x - 50, y - 50) < 20 / math.sqrt(2))] = 60
    assert texture(nucleus(20), rgb) == pytest.approx([20], rel=0.01)


def test_lengths_are_in_microns():
    row = measure(nucleus(10), np.zeros((100, 100, 3), np.uint8), mpp=0.5)[0]
    assert dict(zip(MEASUREMENTS, row, strict=True))["radius_um"] == pytest.approx(5)
