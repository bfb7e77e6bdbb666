import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from lobule.inference.card import ModelCard
from lobule.inference.rule import Rule
from lobule.tissue.outline import regridded
from lobule.tissue.status import Status
from lobule.tumour.decision import Remainder, decide, slide_score
from lobule.tumour.probability_map import ProbabilityMap
from lobule.tumour.regions import find_regions

SEARCHING = Rule(focus_mm2=0.4, needed=0.5, per_log_shortfall=1, per_log_search=0.4)
MAPS = arrays(
    float,
    array_shapes(min_dims=2, max_dims=2, max_side=8),
    elements=st.sampled_from([0.01, 0.3, 0.499999, 0.5, 0.7, 0.99, 1.0]),
    fill=st.nothing(),
)


def judged(values, rule=SEARCHING, status=None):
    """Cells are 0.01 mm²."""
    status = np.ones(values.shape, np.uint8) if status is None else status
    y_edges, x_edges = (10 * np.arange(count + 1) for count in values.shape)
    values = np.where(status == Status.TISSUE, values, np.nan)
    cells = ProbabilityMap(values, status, x_edges, y_edges, 10, 10)
    regions = find_regions(cells, 0.5, rule)
    return *decide(cells, regions, 0.5, rule, Remainder()), slide_score(cells, regions, 0.5, rule)


@given(MAPS, st.sampled_from([Rule(), SEARCHING]))
def test_the_decision_follows_from_the_score(values, rule):
    decision, _, score = judged(values, rule)
    assert 0 <= score <= 1 and (decision == "suspicious") == (score >= 0.5)


def test_the_same_focus_counts_for_less_the_more_tissue_was_searched():
    def amid(side):
        values = np.full((side, side), 0.01)
        values[:7, :7] = 0.85
        return judged(values)

    field, biopsy, section = amid(8), amid(30), amid(150)
    assert (field[0], section[0]) == ("suspicious", "not_suspicious")
    assert field[2] > biopsy[2] > section[2]
    assert field[2] == pytest.approx(1 / (1 + 0.15 / 0.85 * np.exp(0.5) * 1.6**0.4), abs=1e-5)


def test_slides_without_a_region_are_ranked_too():
    assert 0 < judged(np.full((9, 9), 0.1))[2] < judged(np.full((9, 9), 0.4))[2] < 0.5


@pytest.mark.parametrize("why", [Status.INK, Status.BLUR, Status.UNREAD])
def test_only_a_small_scattered_remainder_may_go_unseen(why):
    clear = np.full((100, 100), 0.01)

    def without(place, values=clear):
        status = np.ones(clear.shape, np.uint8)
        status[place] = why
        return judged(values, status=status)

    assert without(np.s_[:6, :6])[0] == without(np.s_[::5, ::5])[0] == "not_suspicious"
    assert without(np.s_[::4, ::4])[0] == "cannot_assess"
    decision, reason, _ = without(np.s_[:7, :7])
    assert (decision, reason.code) == ("cannot_assess", "unseen") and "0.49 mm²" in str(reason)
    assert without(np.s_[:90], np.full(clear.shape, 0.99))[0] == "suspicious"


@given(MAPS, st.integers(1, 9), st.integers(1, 9))
def test_regridding_is_the_mean_of_the_pixels(values, across, down):
    pixels = values.repeat(6, 0).repeat(5, 1)
    source = 5 * np.arange(values.shape[1] + 1), 6 * np.arange(values.shape[0] + 1)
    x, y = (
        np.unique([*range(0, e[-1], n), e[-1]]) for e, n in zip(source, (across, down), strict=True)
    )
    sums = np.add.reduceat(np.add.reduceat(pixels, x[:-1], 1), y[:-1], 0)
    expected = sums / np.outer(np.diff(y), np.diff(x))
    np.testing.assert_allclose(regridded(values, source, (x, y)), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "finds", "finding"),
    [("1", "", "tumour"), ("Tumor", "", "tumour"), ("DCIS", "", "DCIS"), ("1", "LCIS", "LCIS")],
)
def test_a_model_names_what_it_finds(name, finds, finding):
    entries = {"classes": ("0", name), "tumour_classes": (name,), "finds": finds}
    assert ModelCard(name="m", mpp=8, tile_px=50, **entries).finding == finding
