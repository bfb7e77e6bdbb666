import json

import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from lobule import InputError, classify, evaluate_table, fit, validate_model
from tests.table_kit import two_clouds, wdbc


@pytest.fixture(scope="module")
def model():
    return fit(two_clouds(), "logistic", folds=2)


def test_the_scores_are_those_of_classify_and_refusals_are_counted_apart(model):
    others = two_clouds(120, seed=1, gap=1.5)
    others[0, "size"], others[1, "diagnosis"] = 1e9, None
    found = validate_model(others, model)
    calls, truth = classify(others, model).results[2:], others["diagnosis"][2:] == "malignant"
    (name, result), *_ = found.results.items()
    assert result.scores.auc.value == pytest.approx(roc_auc_score(truth, calls["probability"]))
    assert (result.scores.n, result.estimates["answered"].n) == (118, 119)
    counts = found.decisions(name)
    assert counts["malignant"]["benign"] == (calls["decision"].filter(truth) == "benign").sum()
    assert counts["benign"]["cannot_assess"] == 1
    assert "cannot assess 1 case" in str(found.notes) and "Left out 1 row" in str(found.notes)


def test_the_command_compares_two_saved_models(lobule, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("good.json")
    fit(two_clouds().drop("signal"), "logistic", folds=2).save("blind.json")
    two_clouds(seed=2).write_csv("others.csv")
    done = lobule("evaluate", "others.csv", "--model", "good.json", "--against", "blind.json")
    assert "against blind, good is better in" in done.out
    assert "good is better in" in (tmp_path / "evaluation-others.html").read_text("utf-8")
    done = lobule("evaluate", "others.csv", "--model", "good.json", "--folds", 3)
    assert (done.code, done.err) == (2, "lobule: --folds does not apply to a saved model\n")


def test_a_models_own_table_is_pointed_out(lobule, tmp_path):
    wdbc().write_csv(tmp_path / "wdbc.csv")
    found = json.loads(lobule("evaluate", tmp_path / "wdbc.csv", "--model", "wdbc", "--json").out)
    assert "the scores flatter it" in found["notes"][-1]
    assert found["models"]["wdbc"]["auc"]["value"] > 0.99


def test_codes_are_read_as_the_models_only_in_the_same_column():
    def coded(seed, column, malignant):
        code = ((pl.col("diagnosis") == "malignant") == bool(malignant)).cast(int)
        return two_clouds(seed=seed).with_columns(code.alias(column)).drop("diagnosis")

    model = fit(coded(0, "class", 0), "logistic", positive=0, folds=2)
    for others in (coded(1, "class", 0), coded(1, "malignant", 1)):
        assert validate_model(others, model).results[model.name].scores.auc.value > 0.9
    with pytest.raises(InputError, match="--positive"):
        validate_model(coded(1, "target", 1), model)


def test_a_model_of_malignancy_is_not_scored_on_recurrence(model):
    others = two_clouds().with_columns(diagnosis=pl.Series(["recurred", "no recurrence"] * 40))
    with pytest.raises(InputError, match="predicts 'malignant'"):
        validate_model(others, model)


def test_methods_are_compared_on_the_same_splits():
    found = evaluate_table(two_clouds(), "logistic,1nn", folds=4, repeats=2)
    (made,), (first, second) = found.comparisons, found.results.values()
    gap = made.differences["auc"]
    assert gap.low < gap.value == second.scores.auc.value - first.scores.auc.value < gap.high
