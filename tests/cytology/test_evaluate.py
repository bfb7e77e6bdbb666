import json
import re

import numpy as np
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import cross_val_predict

from lobule import evaluate_table
from lobule.cytology.fitting import validation
from lobule.estimators import AssociativeClassifier
from tests.table_kit import two_clouds


def test_scores_equal_scikit_learns_on_the_same_folds():
    evaluation = evaluate_table(two_clouds(), "apc", folds=4, repeats=1)
    examples, result = evaluation.examples, evaluation.results["apc"]
    splits = evaluation.plan.splits(examples)
    called = cross_val_predict(AssociativeClassifier(), examples.values, examples.truth, cv=splits)
    (probability,) = result.probability
    assert np.array_equal(probability >= 0.5, called)
    assert result.scores.auc.value == pytest.approx(roc_auc_score(examples.truth, probability))
    assert result.scores.brier.value == pytest.approx(brier_score_loss(examples.truth, probability))
    assert examples.features[result.importance.argmax()] == "signal"


def test_the_command_writes_one_page_that_loads_nothing(lobule, tmp_path):
    two_clouds().rename({"diagnosis": "<b>class"}).write_csv(tmp_path / "cases.csv")
    options = "--method", "logistic,apc", "--holdout", 0.3, "--repeats", 2, "--json"
    run = lobule("evaluate", tmp_path / "cases.csv", *options, "--out", tmp_path / "page.html")
    methods = json.loads(run.out)["methods"]
    assert list(methods) == ["logistic", "apc"]
    assert sum(methods["apc"]["counts"].values()) == 2 * 24
    page = (tmp_path / "page.html").read_text("utf-8")
    assert re.findall(r'(?:src|href)="(\w+):', page) == ["data"] * 7
    assert "&lt;b&gt;class" in page and "<b>" not in page
    assert f"{methods['apc']['accuracy']['value']:.1%}" in page


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--mpp", 1], "--mpp does not apply to a table"),
        (["--folds", 1], "at least 2 folds"),
        (["--holdout", 30], "between 0 and 1"),
        (["--holdout", 0.99], "fewer than two cases"),
        (["--repeats", 10**9], "limit"),
        (["--group", "ward"], "--group is 'ward'"),
        (["--out", "page.pdf"], "must end in .html"),
    ],
)
def test_a_bad_option_gets_one_line(lobule, tmp_path, options, cause):
    two_clouds().write_csv(tmp_path / "cases.csv")
    run = lobule("evaluate", tmp_path / "cases.csv", *options)
    assert (run.code, run.err.count("\n")) == (2, 1)
    assert cause in run.err


def test_worker_processes_give_the_same_scores(monkeypatch):
    alone = evaluate_table(two_clouds(), "logistic", folds=4, repeats=1).as_dict()
    monkeypatch.setattr(validation, "WORTH_WORKERS_S", -1)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "2")
    assert evaluate_table(two_clouds(), "logistic", folds=4, repeats=1).as_dict() == alone


def test_the_page_needs_no_option(lobule, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    two_clouds().write_csv("cases.csv")
    run = lobule("evaluate", "cases.csv", "--method", "apc", "--folds", 2, "--repeats", 1)
    assert "Wrote evaluation-cases.html" in run.err
    assert "Sensitivity" in (tmp_path / "evaluation-cases.html").read_text("utf-8")
