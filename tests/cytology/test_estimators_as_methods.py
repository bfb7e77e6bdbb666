import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC, LinearSVC

from lobule import InputError, classify, evaluate_table, fit
from lobule.estimators import AssociativeClassifier
from tests.table_kit import two_clouds

FRAME = two_clouds()
X = FRAME.select("noise", "signal", "size").to_numpy()
Y = (FRAME["diagnosis"] == "malignant").to_numpy().astype(int)
SAVED = [
    LogisticRegression(C=0.1),
    RidgeClassifier(),
    LinearSVC(),
    LinearDiscriminantAnalysis(),
    SVC(),
    SVC(gamma="auto"),
    SVC(kernel="linear"),
    KNeighborsClassifier(7),
    AssociativeClassifier(),
    make_pipeline(StandardScaler(), SVC(C=0.3)),
]
IN_MEMORY = [
    SVC(kernel="poly"),
    KNeighborsClassifier(7, p=1),
    HistGradientBoostingClassifier(max_iter=5),
    make_pipeline(MinMaxScaler(), LogisticRegression()),
]


@pytest.mark.parametrize("estimator", SAVED + IN_MEMORY, ids=repr)
def test_a_model_decides_as_its_estimator_does(estimator, tmp_path):
    model = fit(X, Y, estimator, folds=2)
    assert not hasattr(estimator, "classes_")  # the user's own is left unfitted
    new = X + np.random.default_rng(0).normal(0, 0.1, X.shape)
    expected = type(estimator)(**estimator.get_params(deep=False)).fit(X, Y).predict(new)
    assert np.array_equal(model.predict_proba(new)[:, 1] > 0.5, expected == 1)
    assert classify(new, model).to_json()
    if estimator in SAVED:
        model.save(tmp_path / "m")
        assert classify(new, tmp_path / "m").results.equals(classify(new, model).results)
    else:
        with pytest.raises(InputError, match="never code"):
            model.save(tmp_path / "m")
        assert not (tmp_path / "m").exists()


def test_chance_follows_the_seed():
    first, second = (fit(FRAME, ExtraTreesClassifier(5), folds=2).sha256 for _ in range(2))
    assert first == second


@pytest.mark.parametrize(
    "form",
    [
        lambda: (X.tolist(), Y.tolist()),
        lambda: (X.astype(object), Y.astype(bool)),
        lambda: (X, 2.0 * Y[:, None] - 1),
        lambda: (pd.DataFrame(X), pd.Series(Y)),
        lambda: (FRAME.drop("diagnosis"), FRAME["diagnosis"]),
        lambda: (FRAME, FRAME["diagnosis"]),
        lambda: (pd.DataFrame(np.c_[X, Y], columns=[*"abc", "ill"]), pd.Series(Y, name="ill")),
    ],
)
def test_every_form_of_x_and_y_gives_the_tables_model(form):
    features, labels = form()
    ours = fit(features, labels, "logistic", folds=2).predict_proba(features)
    assert ours == pytest.approx(fit(FRAME, "logistic", folds=2).predict_proba(FRAME), abs=0.02)


def test_an_arrays_columns_are_all_features_whatever_they_look_like():
    wide = np.c_[np.arange(80), X, np.arange(80) // 40]
    model = fit(wide, Y, "logistic", folds=2)
    assert len(model.features) == 5
    assert not np.isnan(model.predict_proba(wide)).any()


@pytest.mark.parametrize("as_frame", [False, True])
def test_ones_are_not_called_malignant_unless_the_user_says_which_is(as_frame):
    values, is_benign = load_breast_cancer(return_X_y=True, as_frame=as_frame)
    unsaid = fit(values, is_benign, "logistic", folds=2)
    said = fit(values, is_benign, "logistic", positive=0, folds=2)
    cancer = values[1:2]
    assert classify(cancer, unsaid)[0].decision == "negative"
    assert classify(cancer, said)[0].decision == "malignant"


def test_groups_stay_in_one_fold():
    random = np.random.default_rng(0)
    patient = np.repeat(np.arange(40), 4)
    rows, labels = (
        random.normal(size=(40, 5))[patient] + random.normal(0, 0.01, (160, 5)),
        patient % 2,
    )
    assert fit(rows, labels, "1nn", folds=4).scores["accuracy"].value > 0.9
    assert fit(rows, labels, "1nn", groups=patient, folds=4).scores["accuracy"].value < 0.7


def test_estimators_are_compared_with_named_methods():
    methods = ["logistic", SVC(), SVC(C=1e-6)]
    evaluation = evaluate_table(X, methods, y=Y, folds=2, repeats=1)
    assert list(evaluation.results) == ["logistic", "SVC", "SVC 2"]
    assert "SVC 2" in evaluation.to_html()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((X, Y[:-1]), "79 entries, but X has 80 rows"),
        ((X, X), "one column"),
        ((X, Y + 1), "say which"),
        ((X, Y, LinearRegression()), "LinearRegression is not"),
        ((FRAME, SVC), r"write SVC\(\)"),
        ((X, Y, SVC(C=-1)), "SVC cannot learn from this table: The 'C' parameter"),
        ((FRAME, "diagnosis", "svm"), "read_table"),
    ],
)
def test_misuse_names_its_cause(arguments, cause):
    with pytest.raises(InputError, match=cause):
        fit(*arguments)
