import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

from lobule import InputError, classify, cluster, evaluate_table, fit, read_table
from lobule.cytology.fitting.methods import METHODS
from lobule.cytology.model import load_model

STORED = Path(__file__).parents[1] / "stored" / "table-models-v3"
NAMED = "age,palpable,margin"


def clinic(rows=200, seed=0):
    """The margin in the middle of the alphabet is the risky one, so no order of levels fits."""
    random = np.random.default_rng(seed)
    margin = random.choice(["circumscribed", "irregular", "none"], rows)
    palpable = random.random(rows) < 0.5
    risk = 6 * (margin == "irregular") + 2 * palpable - 4 + random.logistic(size=rows)
    return pl.DataFrame(
        {
            "id": [f"case {row}" for row in range(rows)],
            "age": random.uniform(30, 80, rows).round(2),
            "palpable": np.where(palpable, "Yes", "No"),
            "margin": margin,
            "diagnosis": np.where(risk > 0, "malignant", "benign"),
        }
    )


@pytest.fixture(scope="module")
def model():
    return fit(read_table(clinic(), columns=NAMED), "logistic", folds=3)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns_from_categories_and_is_saved(method, tmp_path):
    is_malignant = (pl.col("margin") == "irregular") & (pl.col("palpable") == "Yes")
    table = read_table(clinic(80).with_columns(diagnosis=is_malignant).drop("age"), positive="true")
    fit(table, method, folds=2).save(tmp_path / "m.json")
    cases = [{"margin": margin, "palpable": "yes"} for margin in ("none", "irregular")]
    low, high = classify(cases, tmp_path / "m.json")
    assert low.probability < 0.5 < high.probability


def test_the_ranking_is_that_of_a_regression_on_indicators(model):
    frame = clinic()
    rows = frame.select(NAMED.split(",")).to_dummies(["palpable", "margin"]).to_numpy()
    oracle = LogisticRegression(C=4, max_iter=2000).fit(rows, frame["diagnosis"])
    ours = model.predict_proba(frame)[:, 1]
    assert np.corrcoef(np.log(ours / (1 - ours)), oracle.decision_function(rows))[0, 1] > 0.995


def test_the_command_takes_named_categories_and_names_them_as_drivers(lobule, tmp_path):
    clinic().write_csv(table := tmp_path / "clinic.csv")
    run = lobule("fit", table, "--columns", NAMED, "--folds", 3, "--out", tmp_path / "m", "--json")
    assert json.loads(run.out)["features"] == NAMED.split(",")
    assert json.loads(run.out)["scores"]["auc"]["value"] > 0.9
    cases = json.loads(lobule("classify", table, "--model", tmp_path / "m", "--json").out)["cases"]
    driver = max(cases, key=lambda case: case["probability"])["drivers"][0]
    assert (driver["feature"], driver["level"], driver["value"]) == ("margin", "irregular", None)


def test_unasked_yes_and_no_count_and_other_words_only_where_there_are_no_numbers():
    assert read_table(clinic()).feature_names == ("age", "palpable")
    assert read_table(clinic()).unused == ("margin",)
    assert read_table(clinic().drop("age")).feature_names == ("palpable", "margin")


def test_spellings_of_a_level_give_one_result(model):
    spellings = [("Yes", "irregular"), ("y", "IRREGULAR"), (True, " Irregular "), (1, "irregular")]
    calls = classify([{"age": 50, "palpable": a, "margin": b} for a, b in spellings], model)
    assert len({call.probability for call in calls}) == 1
    assert calls[0].probability > 0.9


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["none", "Mild", "n/a", "mild"], ("mild", "none")),
        (["-", "+", "++", "?"], ("+", "++", "-")),
        (["left", "right", "-", "unknown"], ("left", "right")),
        (["0", "0", "0", "3+"], ("0", "3+")),
        (["TRUE", "no", "1", "None"], ("no", "yes")),
    ],
)
def test_levels_are_told_from_gaps(cells, levels):
    table = read_table(pl.DataFrame({"age": [1, 2, 3, 4], "a": cells}), columns="a")
    assert table.categories == {"a": levels}
    assert not table.faults


def test_a_level_that_the_model_never_met_cannot_be_assessed(model):
    (call,) = classify({"age": 50, "palpable": "no", "margin": "spiculated"}, model)
    assert (call.decision, call.probability) == ("cannot_assess", None)
    assert "'spiculated', which is not one of circumscribed, irregular, none" in call.reason

    unlabelled = clinic(1).with_columns(margin=pl.lit("spiculated"), diagnosis=None)
    table = read_table(pl.concat([clinic(60, 1), unlabelled]), columns=NAMED)
    call = classify(table, fit(table, "logistic", folds=2))[-1]
    assert (call.decision, call.reason_code) == ("cannot_assess", "out_of_range")


def test_a_gap_in_a_category_is_one_gap_and_lies_between_its_levels():
    frame = clinic().with_columns(
        pl.col("age").shuffle(seed).alias(f"size_{seed}") for seed in (1, 2)
    )
    model = fit(read_table(frame, columns=NAMED + ",size_1,size_2"), "logistic", folds=2)
    case = frame.row(0, named=True)
    low, gap, high = classify([case | {"margin": m} for m in ("none", "?", "irregular")], model)
    assert low.probability < gap.probability < high.probability
    assert "estimated: margin" in gap.reason


def test_free_text_is_refused_by_name():
    with pytest.raises(InputError, match="'id' holds neither numbers nor a category"):
        fit(read_table(clinic(), columns="age,id"))


def test_importance_is_by_column_and_clusters_say_what_they_leave_out():
    table = read_table(clinic(), columns=NAMED)
    evaluation = evaluate_table(table, "logistic", folds=3, repeats=1)
    importance = evaluation.as_dict()["methods"]["logistic"]["importance"]
    assert max(importance, key=importance.get) == "margin"
    assert "not used: palpable, margin" in " ".join(cluster(table).notes)


def test_a_model_of_the_third_format_still_gives_its_results():
    cases = [{"age": 50, "palpable": "yes", "margin": m} for m in ("none", "irregular")]
    calls = classify(cases, STORED / "categories.json")
    assert [call.probability for call in calls] == pytest.approx([0.210271, 0.981969], abs=2e-6)


@pytest.mark.parametrize("change", [{"at": 7}, {"at": -1}, {"at": 1}, {"levels": ["a"]}])
def test_damaged_categories_are_refused(tmp_path, change):
    stored = json.loads((STORED / "categories.json").read_text())
    stored["predictor"]["domain"]["categories"][1] |= change
    (tmp_path / "m").write_text(json.dumps(stored))
    with pytest.raises(InputError, match="damaged"):
        load_model(tmp_path / "m")
