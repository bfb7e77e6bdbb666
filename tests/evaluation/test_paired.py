import numpy as np
import pytest
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

from lobule.evaluation.paired import compare
from lobule.evaluation.scores import resample

NAMES = "new", "old"


def two_models(random, each, gap=0.5):
    """Their errors are much alike. The true AUC of a model is Φ(separation / √2)."""
    labels = np.arange(2 * each) < each
    shared, *own = random.normal(size=(3, 2 * each))
    return labels, *(
        norm.cdf(0.9 * shared + np.sqrt(0.19) * noise + apart * (labels - 0.5))
        for noise, apart in zip(own, (1.5 + gap, 1.5), strict=True)
    )


def compared(labels, new, old, groups=None, **options):
    return compare(*(resample(labels, p, groups=groups, **options) for p in (new, old)), NAMES)


def test_pairing_shows_a_gain_that_separate_intervals_hide():
    labels, new, old = two_models(np.random.default_rng(0), 100, gap=0.3)
    made = compared(labels, new, old)
    gain = made.differences["auc"]
    assert gain.value == pytest.approx(roc_auc_score(labels, new) - roc_auc_score(labels, old))
    assert gain.low > 0 and made.scores.auc.low < made.baseline.auc.high
    assert "new is better in" in made.verdict and "AUC" in made.verdict
    assert "worse in" in compared(labels, old, new).verdict


@pytest.mark.parametrize("each", [4, 30])
def test_the_intervals_cover_the_true_differences(each):
    random = np.random.default_rng(1)
    truth = {
        "auc": norm.cdf(2 / np.sqrt(2)) - norm.cdf(1.5 / np.sqrt(2)),
        "sensitivity": norm.cdf(1) - norm.cdf(0.75),
        "balanced_accuracy": norm.cdf(1) - norm.cdf(0.75),
    }
    trials = [compared(*two_models(random, each), resamples=200).differences for _ in range(150)]
    for name, value in truth.items():
        assert np.mean([one[name].low <= value <= one[name].high for one in trials]) > 0.92, name


def test_a_paired_rate_is_close_to_newcombes_published_interval():
    """Newcombe (1998), table III: 36, 12, 2 and 0 pairs give 0.0569 to 0.3404 by method 10."""
    new, old = np.repeat([[1, 1, 0], [1, 0, 1]], [36, 12, 2], axis=1)
    found = compared(np.ones(50), new, old).differences["sensitivity"]
    assert (found.value, found.low, found.high) == pytest.approx((0.2, 0.057, 0.34), abs=0.03)


def test_three_perfect_fields_prove_nothing():
    made = compared([0, 1, 1], [0.1, 0.9, 0.8], [0.6, 0.4, 0.7])
    assert made.scores.auc.value == 1 and made.scores.auc.low < 0.5
    assert made.verdict.startswith("These 3 patients do not show")


def test_models_that_never_disagree_are_not_shown_to_be_equal():
    labels, new, _ = two_models(np.random.default_rng(2), 10)
    for found in compared(labels, new, new).differences.values():
        assert found.low < found.value == 0 < found.high


def test_both_models_meet_the_same_resamples_whatever_their_number_of_levels():
    labels, new, _ = two_models(np.random.default_rng(3), 1500)
    groups = np.arange(3000) // 2
    fine, coarse = (resample(labels, p, groups=groups) for p in (new, new >= 0.5))
    assert np.array_equal(fine.draws["accuracy"], coarse.draws["accuracy"])


def test_one_patient_gives_no_interval():
    made = compared([0, 1], [0.1, 0.9], [0.9, 0.1], ["a", "a"])
    assert made.differences["auc"].low is None and made.verdict.startswith("One patient")
