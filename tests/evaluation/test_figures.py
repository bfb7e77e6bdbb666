import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score

from lobule.core.charts import to_svg
from lobule.evaluation import figures
from lobule.evaluation.feature_figures import correlation_figure

random = np.random.default_rng(0)
LABELS = random.random(200) < 0.4
P = (0.3 * LABELS + 0.7 * random.random(200)).round(1)


def legend(figure):
    return [text.get_text() for text in figure.axes[0].get_legend().get_texts()]


def test_curves_carry_the_areas_that_scikit_learn_finds():
    models = {"a": (LABELS, P), "b": (LABELS, [P, P])}
    auc, precision = roc_auc_score(LABELS, P), average_precision_score(LABELS, P)
    assert legend(figures.roc_figure(models)) == [f"{name}, AUC {auc:.3f}" for name in "ab"]
    assert legend(figures.precision_recall_figure(models))[0].endswith(f"{precision:.3f}")


def test_reliability_plots_the_share_positive_in_each_bin():
    figure = figures.reliability_figure({"a": ([0, 1, 1, 1], [0.25, 0.25, 1, 1])})
    assert figure.axes[0].lines[-1].get_xydata().tolist() == [[0.25, 0.5], [1, 1]]


def test_one_class_draws_a_reason_and_no_curve():
    assert "Needs cases of both classes" in to_svg(figures.roc_figure({"a": ([0, 0], [0.1, 0.2])}))


def test_confusion_shows_every_count_and_keeps_dollars_as_text():
    matrix = np.arange(9).reshape(3, 3)
    figure = figures.confusion_figure({"a": matrix, "b": matrix / 2}, ["$\\bad$", "y", "z"])
    assert [text.get_text() for text in figure.axes[1].texts][:3] == ["0", "0.5", "1"]
    assert to_svg(figure).startswith("<svg")


def test_correlations_with_gaps_equal_those_of_pandas():
    values = np.random.default_rng(1).normal(50, 1, (30, 4)).cumsum(axis=1)
    values[::4, 1] = values[::7, 2] = np.nan
    image = correlation_figure(list("abcd"), values).axes[0].images[0]
    np.testing.assert_allclose(image.get_array(), pd.DataFrame(values).corr())
