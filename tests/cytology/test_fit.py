import json
import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from lobule import InputError, classify, fit, read_table
from lobule.cli.table_options import METHOD_NAMES
from lobule.cytology.columns.wisconsin import WBC, WDBC
from lobule.cytology.fitting.examples import examples_of
from lobule.cytology.fitting.methods import METHODS
from lobule.cytology.fitting.training import train
from lobule.cytology.fitting.validation import Plan
from lobule.cytology.model import load_model
from tests.table_kit import two_clouds, wdbc

STORED = Path(__file__).parents[1] / "stored" / "table-models-v1"


def test_the_help_lists_every_method():
    assert METHOD_NAMES.split(", ") == list(METHODS)


@pytest.mark.filterwarnings("ignore:lbfgs failed")
@pytest.mark.parametrize("method", METHODS)
def test_stored_arrays_decide_as_the_estimator_does(method):
    values = np.log1p(wdbc().select(WDBC.features).to_numpy())
    truth = (wdbc()["diagnosis"] == "M").to_numpy()
    rows = (values - values.mean(axis=0)) / values.std(axis=0) + 0.3
    for learner in METHODS[method].learners:
        estimator = learner.build(0, 30).fit(rows[:150], truth[:150])
        scorer = learner.store(estimator, rows[:150], truth[:150])
        assert np.array_equal(scorer.score(rows[150:]) > 0, estimator.predict(rows[150:]))
        if method in ("forest", "tree"):
            assert np.allclose(scorer.votes(rows), estimator.predict_proba(rows)[:, 1])
        if method in ("default", "svm", "logistic"):
            assert np.allclose(scorer.score(rows), estimator.decision_function(rows))


@pytest.mark.parametrize("method", METHODS)
def test_a_model_of_the_first_format_still_gives_its_results(method):
    model = load_model(STORED / f"{method}.json")
    expected = json.loads((STORED / "probabilities.json").read_text())[method]
    cases = [{"noise": 0.1, "signal": signal, "size": 7} for signal in (-0.5, 1.2, 3.2)]
    calls = classify(cases, model)
    assert [call.probability for call in calls] == pytest.approx(expected, abs=2e-6)
    assert calls[0].probability < 0.5 < calls[2].probability
    assert model.scores["accuracy"].n == 40
    if method not in ("1nn", "2nn", "3nn"):  # whose few votes may not move at all
        assert calls[2].drivers[0].feature == "signal"


def test_a_model_of_the_second_format_still_gives_its_results():
    model = STORED.with_name("table-models-v2") / "logistic.json"
    calls = classify(wdbc().select(WDBC.features)[[1, 19, 21]], model)
    assert [call.probability for call in calls] == pytest.approx(
        [0.994503, 0.053561, 8.7e-5], abs=2e-6
    )
    assert [call.decision for call in calls] == ["malignant", "benign", "benign"]


def test_the_shipped_model_is_what_the_recipe_makes():
    values = wdbc().select(WDBC.features).to_numpy()
    made = train(METHODS["default"], examples_of(read_table(wdbc())))
    assert np.allclose(
        made.probability(values), load_model("wdbc").predictor.probability(values), atol=1e-3
    )


def test_the_command_fits_a_model_that_finds_its_columns_in_any_order(lobule, tmp_path):
    two_clouds().write_csv(tmp_path / "train.csv")
    fresh = two_clouds(200, seed=1)
    fresh.drop("diagnosis").rename(str.upper)[:, ::-1].write_csv(tmp_path / "new.csv")
    run = lobule("fit", tmp_path / "train.csv", "--out", tmp_path / "m", "--folds", 3, "--json")
    accuracy = json.loads(run.out)["scores"]["accuracy"]
    assert (
        accuracy["low"] < accuracy["value"] == load_model(tmp_path / "m").scores["accuracy"].value
    )
    run = lobule("classify", tmp_path / "new.csv", "--model", tmp_path / "m", "--json")
    called = [(case["probability"] or 0) >= 0.5 for case in json.loads(run.out)["cases"]]
    assert np.mean(called == (fresh["diagnosis"] == "malignant").to_numpy()) > 0.8
    assert lobule("fit", tmp_path / "train.csv", "--out", tmp_path / "train.csv").code == 2


def test_unnamed_features_are_matched_by_order_when_the_id_goes():
    frame = two_clouds()
    model = fit(frame.write_csv(include_header=False).encode(), "logistic", folds=2)
    bare = frame.drop("id", "diagnosis").write_csv(include_header=False).encode()
    assert (
        classify(bare, model)
        .results["probability"]
        .equals(classify(frame, model).results["probability"])
    )


def test_copies_and_patients_stay_in_one_fold():
    frame = two_clouds(gap=0).with_columns(patient=pl.int_range(80) // 4)
    copies = frame.with_columns(id="copy of " + pl.col("id"), patient=pl.col("patient") + 100)
    examples = examples_of(read_table(pl.concat([frame, copies])))
    assert "80 rows with the same values" in " ".join(examples.notes)
    patient = np.tile(np.arange(80) // 4, 2)
    for plan in (Plan(5, 2), Plan(holdout=0.3)):
        for split in plan.splits(examples):
            assert set(patient[split.train]).isdisjoint(patient[split.test])


def test_copied_noise_does_not_score_above_chance():
    noise = two_clouds(gap=0).drop("id")
    assert fit(pl.concat([noise] * 3), "1nn", folds=5).scores["accuracy"].value < 0.65


def test_unusable_rows_are_left_out_and_named():
    cases = [
        dict.fromkeys(WBC.features, 1 + row % 10) | {"class": 2 + row % 10 // 5 * 2}
        for row in range(40)
    ]
    cases[1]["mitoses"], cases[2]["class"], cases[3]["bare_nuclei"] = "many", "?", 99
    model = fit(cases, "apc", folds=2)
    assert model.cases == 37
    assert [note.split("(")[1][:6] for note in model.notes] == ["line 2", "line 3", "line 4"]


def test_too_few_cases_and_unknown_methods_are_refused():
    with pytest.raises(InputError, match="each class needs 5"):
        fit(two_clouds(8))
    with pytest.raises(InputError, match="choose from default, forest"):
        fit(two_clouds(), "magic")


def tampered(change):
    model = json.loads((STORED / "tree.json").read_text())
    change(model, model["predictor"]["members"][0]["scorer"])
    return json.dumps(model).encode()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: pickle.dumps({"a": 1}), "not a table model"),
        (lambda: b'{"a":' * 100_000, "not a table model"),
        (lambda: tampered(lambda model, _: model.update(format_version=4)), "newer Lobule"),
        (lambda: tampered(lambda model, _: model["features"].pop()), "damaged"),
        (lambda: tampered(lambda _, tree: tree["right"].__setitem__(0, 0)), "damaged"),
        (lambda: tampered(lambda _, tree: tree["threshold"].pop()), "damaged"),
    ],
)
def test_a_foreign_or_damaged_model_is_refused(tmp_path, content, cause):
    (tmp_path / "model").write_bytes(content())
    with pytest.raises(InputError, match=cause):
        load_model(tmp_path / "model")
