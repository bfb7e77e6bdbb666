"""Every reference case, through the command that users run."""

import re

import numpy as np
import polars as pl
import pytest

from lobule.clinical import calculate
from lobule.clinical.nottingham import mitotic_limits


@pytest.fixture
def cohort(lobule, shared, tmp_path):
    def run(name, file, *options):
        out = tmp_path / "out.csv"
        lobule("calculate", name, "--table", shared / "clinical" / file, "--out", out, *options)
        return pl.read_csv(out, infer_schema=False)

    return run


def assert_matches(rows, tolerance, expected_columns):
    results = [name[6:] for name in rows.columns if name.startswith("input_")]
    assert len(results) == expected_columns
    for name in results:
        ours, theirs = (rows[n].cast(pl.Float64).to_numpy() for n in (name, f"input_{name}"))
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance, err_msg=name)


def test_stage(cohort):
    rows = cohort("stage", "tnm_stage.csv")
    assert rows.height == 60
    assert rows["stage"].to_list() == rows["input_stage"].to_list()
    assert (rows["reason"].is_null() == rows["stage"].is_not_null()).all()


def test_gail(cohort):
    rows = cohort("gail", "gail_cases.csv", "--any-age", "yes")
    refused = (pl.col("valid") == "0") | pl.col("kind").str.starts_with("quirk")
    assert rows.filter(refused)["reason"].null_count() == 0
    assert rows.filter(refused)["absolute_risk_pct"].is_null().all()
    assert rows.filter(~refused).height == 459
    assert_matches(rows.filter(~refused), 1e-8, 8)


def test_gail_keeps_to_its_ages_by_default(cohort):
    rows = cohort("gail", "gail_cases.csv").filter(pl.col("kind") == "random")
    age = rows["age_start"].cast(pl.Float64)
    assert (rows["reason"].is_null() == ((age >= 35) & (age < 86))).all()


def test_predict_2(cohort):
    rows = cohort("predict", "predict_cases.csv", "--version", "2.2")
    trap = (pl.col("grade") == "9") & (pl.col("er") == "0")
    assert rows.filter(trap)["reason"].str.contains("needs the grade").to_list() == [True] * 7
    assert_matches(rows.filter(~trap), 1e-6, 27)


def test_predict_3(cohort):
    rows = cohort("predict", "predict_v3_cases.csv", "--version", "3.1")
    assert rows.height == 640
    assert_matches(rows.filter(pl.col("input_version") == "3.1"), 1e-6, 27)


def test_one_patient_equals_her_row(shared):
    for row in pl.read_csv(shared / "clinical/predict_v3_cases.csv").head(25).to_dicts():
        inputs = {name: row[name] for name in list(row)[2:18]}
        for marker in ("er", "pr", "her2", "ki67"):
            inputs[marker] = {0: "negative", 1: "positive", 9: "unknown"}[inputs[marker]]
        result = calculate("predict", row["version"], **inputs)
        assert result["os_treated_15"] == pytest.approx(row["os_treated_15"], abs=1e-6)
        assert list(result.chart.curves.values())[-1][15] == pytest.approx(
            row["os_treated_15"], abs=1e-3
        )


def test_mitotic_limits_are_the_published_table(shared):
    sheet = (shared / "clinical/grading.md").read_text()
    table = np.array(re.findall(r"\| (0\.[4-6]\d) \| (\d+) \| (\d+) ", sheet), float)
    assert len(table) == 30
    np.testing.assert_array_equal(np.transpose(mitotic_limits(table[:, 0])), table[:, 1:])


def test_rcb(cohort):
    rows = cohort("rcb", "rcb_cases.csv")
    assert rows.height == 107
    ours, published = (rows[name].cast(pl.Float64) for name in ("rcb", "expected_rcb"))
    np.testing.assert_allclose(ours, published, rtol=0, atol=0.01)
    assert rows["rcb_class"].to_list() == rows["expected_class"].to_list()
