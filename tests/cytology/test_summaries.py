import json

import numpy as np
import polars as pl
import pytest

from lobule import InputError, classify, cluster, fit, read_table
from lobule.cytology.columns.nuclei import MEASUREMENTS, SUMMARY_COLUMNS
from lobule.cytology.columns.wisconsin import WDBC
from tests.table_kit import wdbc

COUNTS = ("mpp", "examined_mm2", "cells", "epithelial_count", "nuclear_area_cv")
REASONS = {0: "too blurred for nuclei", 7: "too blurred for nuclei", 59: "no tissue was found"}


def summary():
    """WDBC's own values under Lobule's names: only the names can keep the two apart."""
    cases = wdbc().sample(60, seed=0).sort("diagnosis")
    row = pl.int_range(60)
    reason = row.replace_strict(REASONS, default=None, return_dtype=pl.String)
    numbers = [(row * 7 % 11 + 0.5).alias(name) for name in COUNTS]
    numbers += [pl.col(a).alias(b) for a, b in zip(WDBC.features, SUMMARY_COLUMNS, strict=True)]
    return cases.select(
        pl.format("{}.png", row % 2).alias("file"),
        reason.alias("reason"),
        *(pl.when(reason.is_null()).then(number) for number in numbers),
        pl.when(row % 3 == 0).then(pl.format("Scale {} was given.", row % 2)).alias("notes"),
        pl.format("picture-{}", row).alias("folder"),
        pl.format("/data/{}/{}.png", row // 2, row % 2).alias("path"),
        pl.col("diagnosis").alias("label"),
        pl.format("P{}", row // 2).alias("patient"),
        (row % 9 + 40).alias("age"),
    )


@pytest.fixture
def file(tmp_path):
    summary().write_csv(tmp_path / "summary.csv")
    return tmp_path / "summary.csv"


def test_the_thirty_measurements_are_the_features_unless_others_are_named(file):
    table = read_table(file)
    assert table.feature_names == SUMMARY_COLUMNS
    assert (table.id_name, table.label_name, table.group_name) == ("folder", "label", "patient")
    assert table.unused == (*COUNTS, "age")
    named = read_table(file, columns="cells,age,mean_area_um2")
    assert named.feature_names == ("cells", "age", "mean_area_um2")
    assert read_table(summary().drop("label")).label_name is None


def test_rows_without_measurements_are_counted_apart_by_every_command(lobule, file, tmp_path):
    model = tmp_path / "model.json"
    runs = [
        lobule("fit", file, "--out", model, "--folds", 3),
        lobule("evaluate", file, "--folds", 3, "--repeats", 1, "--json"),
        lobule("cluster", file),
    ]
    for run in runs:
        said = " ".join(run.err.split())
        assert run.code == 0
        assert "2 rows with no measurements (picture-0, picture-7): too blurred" in said
        assert "1 row with no measurements (picture-59): no tissue was found." in said
    assert "57 cases" in runs[0].out
    assert "with the same 'patient'" in runs[0].err
    cases = json.loads(lobule("classify", file, "--model", model, "--json").out)["cases"]
    refused = {at: case["reason"] for at, case in enumerate(cases) if not case["probability"]}
    assert refused == REASONS
    assert (cases[0]["decision"], cases[0]["reason_code"]) == ("cannot_assess", "not_measured")


def test_the_interval_method_takes_each_mean_with_its_standard_error(file):
    found = cluster(file, "interval")
    assert found.settings["form"] == "centre_radius"
    assert np.array_equal(found.values, summary().select(SUMMARY_COLUMNS[:20]).drop_nulls())


@pytest.mark.parametrize("model", [None, "wdbc"])
@pytest.mark.parametrize(
    "table",
    [
        summary,
        lambda: summary().select(SUMMARY_COLUMNS),
        lambda: summary().rename(lambda name: name.replace("_", " ").title()),
        lambda: read_table(summary().select(SUMMARY_COLUMNS), columns="wdbc"),
        lambda: pl.DataFrame(wdbc()[:, 2:12].to_numpy(), MEASUREMENTS).with_columns(x=1, y=2),
    ],
)
def test_the_wisconsin_model_is_never_used(table, model):
    with pytest.raises(InputError, match="in microns and from sections"):
        classify(table(), model)


def test_a_users_model_does_not_cross_between_the_two_either(file):
    few = read_table(wdbc(), columns="radius_mean,texture_mean")
    with pytest.raises(InputError, match="in microns"):
        classify(file, fit(few, "apc", folds=2))
    with pytest.raises(InputError, match=r"missing .* mean_radius_um"):
        classify(wdbc(), fit(file, "apc", folds=2))
