import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lobule import InputError, classify
from lobule.cytology.columns.wisconsin import WBC, WDBC
from lobule.cytology.prediction import assessment
from lobule.demo import held_out as classify_held_out
from tests.table_kit import wdbc

CASE = wdbc().row(0, named=True)
LOW_SCORES = dict.fromkeys(WBC.features, 1)


def test_the_shipped_model_answers_most_cases_and_rightly():
    results = classify(wdbc()).results.with_columns(wdbc()["diagnosis"])
    answered = results.filter(pl.col("decision").is_in(["benign", "malignant"]))
    assert answered.height > 500
    assert (
        answered.filter((pl.col("decision") == "benign") != (pl.col("diagnosis") == "B")).height < 3
    )
    assert results["probability"].null_count() == 0


def test_typed_in_scores_get_a_decision_and_its_drivers():
    benign, malignant, close = classify(
        [
            LOW_SCORES,
            dict.fromkeys(WBC.features, 8),
            LOW_SCORES | {"bare_nuclei": 10, "clump_thickness": 8},
        ]
    )
    assert (benign.decision, benign.reason, malignant.decision) == ("benign", None, "malignant")
    assert all(driver.effect < 0 for driver in benign.drivers)
    assert (close.decision, close.reason[:17]) == ("indeterminate", "too close to call")
    assert [(driver.feature, driver.value) for driver in close.drivers] == [
        ("bare_nuclei", 10),
        ("clump_thickness", 8),
    ]


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        (CASE | {"radius_se": 1095}, "radius_se is 1095"),
        (CASE | {"area_mean": 100.1}, "area_mean is 100.1"),
        (CASE | {"concavity_mean": -0.1}, "concavity_mean is -0.1"),
        (CASE | {"texture_se": "see notes"}, "texture_se is 'see notes'"),
        (CASE | {"texture_se": 1e300}, "texture_se is 1e+300"),
        (CASE | dict.fromkeys(WDBC.features[:7]), "7 of 30 values are missing"),
        (dict.fromkeys(WDBC.features, 0), "radius_mean is 0"),
        (LOW_SCORES | {"mitoses": 0}, "mitoses is 0"),
        (LOW_SCORES | {"mitoses": 11}, "mitoses is 11"),
        (LOW_SCORES | {"mitoses": 1.5}, "whole number"),
        (dict.fromkeys(WBC.features), "9 of 9 values are missing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_row_beyond_the_model_is_named_and_stops_no_other(case, cause):
    sound = CASE if "radius_mean" in case else LOW_SCORES
    before, call, after = classify([sound, case, sound])
    assert (call.decision, call.probability, call.drivers) == ("cannot_assess", None, ())
    assert cause in call.reason
    assert before.probability == after.probability == classify(sound)[0].probability


@pytest.mark.parametrize("scale", [0.25, 4])
def test_lengths_in_another_unit_are_refused_although_they_agree_with_each_other(scale):
    cases = wdbc().with_columns(
        pl.col("^(radius|perimeter)_.*$") * scale, pl.col("^area_.*$") * scale**2
    )
    assert classify(cases).counts() == {"cannot_assess": 569}


def test_a_gap_is_filled_from_the_rest_of_its_row_and_reported():
    whole = classify(wdbc()).results["probability"]
    gapped = classify(wdbc().with_columns(radius_worst=None, area_mean=None)).results
    assert (gapped["probability"] - whole).abs().max() < 0.05
    assert gapped["reason"].str.ends_with("estimated: area_mean, radius_worst").all()


@given(st.lists(st.integers(0, 568), min_size=1, max_size=12))
def test_a_rows_result_does_not_depend_on_the_others(rows):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(assessment, "BLOCK_ROWS", 5)
        part = classify(wdbc()[rows]).frame()
    assert part.equals(classify(wdbc()).frame()[rows])


def test_missing_columns_are_named():
    with pytest.raises(InputError, match=r"29 of WDBC's 30 features, and is missing area_se"):
        classify(wdbc().drop("area_se"))
    with pytest.raises(InputError, match="missing 9 of the model's 9 features"):
        classify(wdbc(), "wbc")


def test_the_demos_cases_are_unseen_by_their_model(monkeypatch):
    seen, train = [], classify_held_out.train
    monkeypatch.setattr(
        classify_held_out, "train", lambda *args: seen.append(args[1].values) or train(*args)
    )
    shown = classify_held_out.classify_held_out(8)
    assert (len(shown), len(seen[0])) == (8, 561)
    for call, diagnosis in shown:
        values = wdbc().select(WDBC.features).row(int(call.id.split()[1]) - 1)
        assert not (seen[0] == np.array(values)).all(axis=1).any()
        assert call.decision in (diagnosis, "indeterminate")


def test_the_command_prints_writes_and_spares_its_input(lobule, tmp_path):
    path = tmp_path / "cases.csv"
    wdbc()[[0, 20]].write_csv(path)
    path.write_text(path.read_text() + "=cmd(),M,1\n")
    run = lobule("classify", path, "--json", "--out", tmp_path / "results.csv")
    cases = json.loads(run.out)["cases"]
    assert [(case["id"], case["decision"]) for case in cases] == [
        ("000", "malignant"),
        ("0020", "benign"),
        ("=cmd()", "cannot_assess"),
    ]
    assert set(cases[0]["drivers"][0]) == {"feature", "value", "effect"}
    assert (run.code, cases[2]["reason"]) == (0, "line 4 has 3 cells where the table has 32")
    assert "\n'=cmd(),,cannot_assess," in (tmp_path / "results.csv").read_text()
    assert "0020" in lobule("classify", path).out
    refused = lobule("classify", path, "--out", path)
    assert (refused.code, path.read_text()[:12]) == (2, "id,diagnosis")


def test_the_shipped_models_load_nothing_heavy():
    script = (
        f"import sys, lobule; lobule.classify({LOW_SCORES}).to_json();"
        "print({'sklearn', 'scipy', 'numba', 'matplotlib', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
