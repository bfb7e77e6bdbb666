"""The arithmetic of the scores, against the rules as they are published."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from lobule.ihc.scores import hot_spot, scores_of
from lobule.ihc.stains import estimate_colours


@pytest.mark.parametrize(
    ("by_grade", "h_score", "allred"),
    [
        ((1000, 0, 0, 0), 0, 0),
        ((991, 9, 0, 0), 0.9, 2),
        ((990, 10, 0, 0), 1, 3),
        ((900, 0, 100, 0), 20, 4),
        ((890, 0, 110, 0), 22, 5),
        ((670, 0, 0, 330), 99, 6),
        ((660, 0, 0, 340), 102, 7),
        ((340, 220, 220, 220), 132, 6),
        ((330, 670, 0, 0), 67, 6),
        ((0, 0, 0, 1000), 300, 8),
    ],
)
def test_h_score_and_allred(by_grade, h_score, allred):
    scores = scores_of("er", by_grade, None)
    assert (scores["h_score"], scores["allred"]) == (h_score, allred)
    assert scores_of("ki67", by_grade, None)["allred"] is None


@given(st.lists(st.integers(10, 5000), min_size=4, max_size=4))
def test_the_interval_is_the_exact_binomial_one(by_grade):
    scores = scores_of("ki67", by_grade, None)
    expected = binomtest(sum(by_grade[1:]), sum(by_grade)).proportion_ci()
    found = scores["percent_positive_low"], scores["percent_positive_high"]
    assert found == pytest.approx(100 * np.array(expected), abs=0.01)


@pytest.mark.parametrize(("marker", "fewest"), [("ki67", 30), ("er", 100), ("pr", 100)])
def test_too_few_nuclei_give_counts_and_no_score(marker, fewest):
    few = scores_of(marker, (fewest - 2, 1, 0, 0), None)
    assert few["positive"] == 1 and few["percent_positive"] is few["allred"] is None
    assert scores_of(marker, (fewest - 1, 1, 0, 0), None)["percent_positive"] > 0


def test_the_hot_spot_is_as_hot_as_a_full_search_finds():
    random = np.random.default_rng(0)
    centres = random.uniform(0, 2000, (4000, 2))
    is_positive = random.random(4000) < np.where(np.hypot(*(centres - 500).T) < 420, 0.6, 0.1)
    nearest = (np.argsort(np.hypot(*(centres - one).T))[:500] for one in centres)
    hottest = max(100 * is_positive[each].mean() for each in nearest)
    spot = hot_spot(centres, is_positive, (0.5, 0.5))
    assert hottest - 2 <= spot.percent_positive <= hottest + 1e-9
    assert np.hypot(spot.x - 500, spot.y - 500) < 150 and 170 < spot.radius_um < 230
    assert hot_spot(centres[:499], is_positive[:499], (0.5, 0.5)) is None


def test_a_slides_own_colours_are_found_and_unmixed():
    stains = np.array([[0.82, 0.55, 0.15], [0.36, 0.55, 0.75]])
    stains /= np.linalg.norm(stains, axis=1, keepdims=True)
    amounts = np.random.default_rng(0).uniform(0.2, 0.9, (200, 1)) * np.eye(2)[[0, 1] * 100]
    colours = estimate_colours(amounts @ stains)
    assert np.array([colours.haematoxylin, colours.dab]) == pytest.approx(stains, abs=1e-3)
    assert colours.unmixed(amounts @ stains) == pytest.approx(amounts, abs=1e-3)
