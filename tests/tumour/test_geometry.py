import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage

from lobule.tissue.grid import Grid
from lobule.tumour.outputs.colours import heat_rgb
from lobule.tumour.probability_map import ProbabilityMap
from lobule.tumour.regions import find_regions


def map_of(values):
    y_edges, x_edges = (100 + 10 * np.arange(count + 1) for count in values.shape)
    return ProbabilityMap(values, (~np.isnan(values)).astype(np.uint8), x_edges, y_edges, 20, 10)


@given(
    arrays(
        float,
        array_shapes(min_dims=2, max_dims=2, max_side=9),
        elements=st.sampled_from([np.nan, 0.1, 0.5, 0.7, 0.9]),
        fill=st.nothing(),
    )
)
def test_regions_are_scipys_connected_components(values):
    regions = find_regions(map_of(values), 0.5)
    labels, count = ndimage.label(values >= 0.5)
    assert len(regions) == count
    for region in regions:
        point = region.outline.point_on_surface()
        inside = labels == labels[int(point.y - 100) // 10, int(point.x - 100) // 10]
        assert region.outline.is_valid and region.outline.area == 100 * inside.sum()
        assert region.area_mm2 == pytest.approx(0.02 * inside.sum())
        assert region.mean_probability == pytest.approx(values[inside].mean(), abs=1e-6)
        assert region.max_probability == values[inside].max()
    areas = [region.area_mm2 for region in regions]
    assert areas == sorted(areas, reverse=True)


def test_a_ring_keeps_its_hole():
    values = np.ones((4, 3)) * 0.9
    values[1, 1] = 0
    (ring,) = find_regions(map_of(values), 0.5)
    assert shapely.get_num_interior_rings(ring.outline) == 1
    assert ring.extent_mm == pytest.approx(np.hypot(0.6, 0.4), abs=1e-6)


@given(st.integers(38, 190), st.integers(38, 190), st.sampled_from([49, 50]), st.integers(1, 4))
def test_a_cell_is_the_mean_of_the_windows_that_cover_it(width, height, tile_px, steps):
    grid = Grid.of(width, height, tile_px, steps)
    covers = []
    for axis, length in ((grid.y, height), (grid.x, width)):
        assert axis.edges[0] == 0 and 0 <= length - axis.edges[-1] <= 2 < np.diff(axis.edges).min()
        starts = axis.starts[:, None]
        assert starts.max() + tile_px <= max(length, tile_px)
        covers.append((starts <= axis.edges[:-1]) & (axis.edges[1:] <= starts + tile_px))
    windows = np.random.default_rng(0).random((len(grid.y.starts), len(grid.x.starts)))
    weights = np.ones_like(windows)
    expected = (covers[0].T @ windows @ covers[1]) / (covers[0].T @ weights @ covers[1])
    np.testing.assert_allclose(grid.average(windows, weights), expected, equal_nan=False)


def test_heat_grows_lighter_all_the_way():
    assert (np.diff(heat_rgb(np.linspace(0, 1, 20))[:, :3] @ [0.3, 0.59, 0.11]) > 0).all()
