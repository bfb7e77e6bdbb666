import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from lobule.core.errors import InputError
from lobule.evaluation.counts import Counts
from lobule.evaluation.estimate import Estimate
from lobule.evaluation.scores import score, shares

PUBLISHED = {
    (130, 82, 34, 323): {
        "sensitivity": (0.613, 0.544, 0.679),
        "specificity": (0.905, 0.869, 0.933),
        "ppv": (0.793, 0.723, 0.852),
        "npv": (0.798, 0.755, 0.836),
        "lr_positive": (6.439, 4.596, 9.020),
        "lr_negative": (0.427, 0.360, 0.508),
        "accuracy": (0.796, 0.761, 0.829),
    },
    (17, 195, 0, 357): {
        "sensitivity": (0.080, 0.047, 0.125),
        "specificity": (1, 0.990, 1),
        "ppv": (1, 0.805, 1),
        "npv": (0.647, 0.605, 0.687),
        "lr_positive": (58.826, 3.556, 973.204),
        "lr_negative": (0.920, 0.883, 0.957),
        "accuracy": (0.657, 0.617, 0.696),
    },
}


@pytest.mark.parametrize("counts", PUBLISHED)
def test_rates_match_the_published_intervals(counts):
    for name, rate in Counts(*counts).rates().items():
        expected = pytest.approx(PUBLISHED[counts][name], abs=0.001, rel=1e-4)
        assert (rate.value, rate.low, rate.high) == expected, name


def patients(seed, n_patients=20, rows=30):
    random = np.random.default_rng(seed)
    groups = np.repeat(np.arange(n_patients), rows)
    labels = random.random(len(groups)) < 0.4
    skill = random.normal(0.2, 0.25, n_patients)[groups]
    raw = 0.5 + skill * (2 * labels - 1) + random.normal(0, 0.15, len(groups))
    return labels, raw.clip(0, 1).round(2), groups


@given(st.integers(0, 1000), st.floats(0.2, 0.8))
def test_values_equal_scikit_learns(seed, threshold):
    labels, p, groups = patients(seed, 6, 12)
    scores = score(labels, p, threshold, groups, resamples=20)
    called = p >= threshold
    assert scores.auc.value == pytest.approx(metrics.roc_auc_score(labels, p))
    assert scores.brier.value == pytest.approx(metrics.brier_score_loss(labels, p))
    assert scores.f1.value == pytest.approx(metrics.f1_score(labels, called))
    assert scores.balanced_accuracy.value == pytest.approx(
        metrics.balanced_accuracy_score(labels, called)
    )
    assert (scores.counts.matrix == metrics.confusion_matrix(labels, called)).all()


def test_calibration_error_weighs_each_bin_by_its_cases():
    scores = score([0, 0, 0, 1, 1], [0.15, 0.15, 0.15, 0.15, 1.0])
    assert scores.ece.value == pytest.approx(0.8 * 0.1)


@pytest.mark.parametrize("resamples", [15, 60])
def test_the_bootstrap_equals_resampling_whole_patients(resamples):
    labels, p, groups = patients(1)
    aucs = []
    for draw in np.random.default_rng(0).integers(20, size=(resamples, 20)):
        rows = np.concatenate([np.flatnonzero(groups == patient) for patient in draw])
        aucs.append(metrics.roc_auc_score(labels[rows], p[rows]))
    auc = score(labels, p, groups=groups, resamples=resamples).auc
    assert [auc.low, auc.high] == pytest.approx(np.quantile(aucs, [0.025, 0.975]))


def test_patients_widen_the_interval():
    labels, p, groups = patients(2)
    by_row, by_patient = score(labels, p).accuracy, score(labels, p, groups=groups).accuracy
    assert by_patient.high - by_patient.low > 2 * (by_row.high - by_row.low)


def test_repeats_do_not_narrow_the_interval():
    labels, p, _ = patients(3)
    once, thrice = score(labels, p), score(labels, [p, p, p])
    assert thrice.n == once.n
    assert thrice.accuracy == once.accuracy
    assert thrice.auc.low == pytest.approx(once.auc.low)


def test_no_errors_still_leave_doubt():
    assert score([0, 1] * 6, [0.1, 0.9] * 6, groups=np.arange(12) // 2).accuracy.low < 0.8


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 4), st.integers(0, 3)), min_size=1))
def test_no_interval_is_without_width(cases):
    labels, levels, groups = np.array(cases).T
    for found in score(labels, levels / 4, groups=groups, resamples=50).titled().values():
        assert not re.search(r"\((\S+) to \1\)", str(found))
        assert found.low is None or found.low <= found.value <= found.high > found.low


def test_a_perfect_score_is_as_sure_as_its_patients_and_not_its_tiles():
    labels = np.arange(6000) % 2
    scores = score(labels, labels, groups=np.arange(6000) // 2000)
    for name in ("auc", "f1", "balanced_accuracy", "sensitivity", "ppv"):
        assert getattr(scores, name).low < 0.6, name
    assert 0.97 < score(labels[:400], labels[:400]).auc.low < 0.999


def test_bounds_that_would_look_equal_get_more_digits():
    assert str(Estimate(1, 0.99993, 1)) == "1.0000 (0.9999 to 1.0000)"
    assert Estimate(-1e-9, -0.1, 0.2).text(1, True, signed=True) == "+0.0% (-10.0 to +20.0)"


def test_shares_have_the_intervals_of_rates():
    labels, p, groups = patients(4)
    scores, sides = score(labels, p, groups=groups), np.array([labels, ~labels])
    assert shares((p >= 0.5) == labels, sides, groups) == [scores.sensitivity, scores.specificity]


def test_one_class_defines_only_what_it_can():
    scores = score([0, 0, 0], [0.1, 0.2, 0.9], groups=["a", "a", "b"])
    assert scores.auc.value is scores.sensitivity.value is scores.lr_positive.value is None
    assert scores.specificity.value == pytest.approx(2 / 3)
    assert str(scores.auc) == "not defined"


def test_one_patient_gives_no_interval():
    scores = score([0, 1, 1], [0.1, 0.2, 0.9], groups=["a"] * 3)
    assert scores.auc.value == 1
    assert all(estimate.low is None for estimate in scores.titled().values())


@pytest.mark.parametrize(
    ("labels", "p"), [([], []), ([0, 1], [0.5]), ([2, 4], [0, 1]), ([0, 1], [0.5, np.nan])]
)
def test_bad_input_is_refused(labels, p):
    with pytest.raises(InputError):
        score(labels, p)
