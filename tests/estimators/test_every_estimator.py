import subprocess
import sys

import pytest
from sklearn.base import is_classifier
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from lobule import estimators

every_estimator = pytest.mark.parametrize("name", estimators.__all__)


@every_estimator
def test_it_passes_scikit_learns_checks(name):
    estimator = getattr(estimators, name)()
    estimator_checks.check_estimator(estimator, on_skip=None)
    estimator_checks.check_dataframe_column_names_consistency(name, estimator)


@every_estimator
def test_it_finds_three_classes_in_a_grid_search_over_a_data_frame(name):
    X, y = load_iris(return_X_y=True, as_frame=True)
    estimator = getattr(estimators, name)()
    steps, grid, scoring = [StandardScaler(), estimator], {}, "accuracy"
    if hasattr(estimator, "n_clusters"):
        grid, scoring = {f"{name.lower()}__n_clusters": [1, 3]}, "rand_score"
    elif not is_classifier(estimator):
        steps.append(LogisticRegression())
    search = GridSearchCV(
        make_pipeline(*steps).set_output(transform="pandas"),
        grid | {"standardscaler__with_std": [True, False]},
        scoring=scoring,
        cv=StratifiedKFold(3),
        error_score="raise",
    ).fit(X, y)
    assert search.best_score_ > 0.65
    assert len(set(search.predict(X))) == 3


def test_an_estimator_loads_only_what_it_needs():
    code = "from lobule.estimators import CosineKernelPCA; import sys; exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
