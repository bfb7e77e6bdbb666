import json

import numpy as np
import polars as pl
import pytest

from lobule import InputError, classify, evaluate_table, fit
from lobule.cytology.columns.wisconsin import WBC, WDBC
from lobule.cytology.model import load_model
from tests.table_kit import two_clouds, wdbc

SIX_TENS = dict(zip(WBC.features, [10, 10, 10, 10, 10, 10, 1, 1, 1], strict=True))
CANCERS = wdbc().filter(diagnosis="M")


def rescaled(cases, scale):
    return cases.with_columns(
        pl.col("^(radius|perimeter)_.*$") * scale, pl.col("^area_.*$") * scale**2
    ).with_columns(pl.col(pl.Float64).round_sig_figs(4))


@pytest.mark.parametrize("scale", [0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1])
def test_no_cancer_on_a_smaller_scale_is_cleared(scale):
    assert "benign" not in classify(rescaled(CANCERS, scale)).counts()


def test_nor_is_one_that_comes_alone():
    smaller = rescaled(CANCERS, 0.6)
    lowest = classify(smaller).results["probability"].arg_min()
    call = classify(smaller.row(lowest, named=True))[0]
    assert call.probability < 0.01
    assert (call.decision, call.reason_code) == ("indeterminate", "rests_on_size")


@pytest.mark.parametrize("scale", [1.2, 1.3, 1.5])
def test_benign_cases_on_a_larger_scale_are_not_called_malignant(scale):
    cases = wdbc()
    benign = cases.join(CANCERS, on=list(WDBC.features), how="anti")
    calls = classify(rescaled(benign, scale))
    assert len(calls) == 357 and (calls.results["probability"] > 0.81).sum() > 15
    assert calls.counts().get("malignant", 0) <= 3
    assert classify(CANCERS).counts()["malignant"] > 190


def test_a_users_own_model_of_these_columns_is_as_careful():
    model = fit(wdbc(), "logistic", folds=2)
    assert "benign" not in classify(rescaled(CANCERS, 0.6), model).counts()
    assert classify(wdbc(), model).counts()["benign"] > 250


def test_so_is_a_model_of_the_first_format(tmp_path):
    load_model("wdbc").save(path := tmp_path / "old.json")
    old = json.loads(path.read_text()) | {"format_version": 1}
    del old["predictor"]["scale_free"]
    path.write_text(json.dumps(old))
    assert "benign" not in classify(rescaled(CANCERS, 0.6), path).counts()
    assert classify(wdbc(), path).counts()["benign"] > 250


def test_a_model_of_standardised_columns_borrows_no_check(tmp_path):
    floats = pl.col(pl.Float64)
    standard = wdbc().with_columns((floats - floats.mean()) / floats.std())
    fit(standard, "logistic", folds=2).save(tmp_path / "a.json")
    assert classify(standard, tmp_path / "a.json").counts()["benign"] > 250


def test_a_whole_table_shows_its_scale():
    assert "about 0.6 times the size" in classify(rescaled(wdbc(), 0.6)).notes[0]
    samples = [wdbc(), CANCERS, *(wdbc().sample(10, seed=seed) for seed in range(30))]
    assert not any(classify(sample).notes for sample in samples)


def test_an_undecided_case_says_which_way_it_leans():
    calls = classify([SIX_TENS, SIX_TENS | {"mitoses": None}])
    assert (calls[0].decision, calls[0].reason[:16]) == ("indeterminate", "likely malignant")
    assert calls.why(0).code == calls[0].reason_code == "likely_positive"
    assert calls.why(1).values["features"] == "mitoses"
    leaning = classify(wdbc()).results.filter(pl.col("reason").str.starts_with("likely benign"))
    assert leaning["probability"].is_between(0.06, 0.2).all() and leaning.height


def test_the_user_chooses_the_error(lobule, tmp_path):
    pl.DataFrame([SIX_TENS]).write_csv(tmp_path / "a.csv")
    for error, decision in ((0.1, "malignant"), (0.01, "indeterminate")):
        run = lobule("classify", tmp_path / "a.csv", "--accept-error", error, "--json")
        assert json.loads(run.out)["cases"][0]["decision"] == decision
    for error in (0, 0.5, 5, np.nan):
        with pytest.raises(InputError, match="--accept-error is a chance"):
            classify(SIX_TENS, accept_error=error)


def test_the_share_answered_is_shown_for_each_class(lobule, tmp_path):
    wdbc().write_csv(tmp_path / "a.csv")
    decided = classify(wdbc()).results["decision"].is_in(["benign", "malignant"])
    cancers = decided.filter(wdbc()["diagnosis"] == "M").sum()
    said = lobule("classify", tmp_path / "a.csv", "--out", tmp_path / "b.csv").err
    assert f"{cancers} of 212 labelled 'M', and {decided.sum() - cancers} of 357" in said
    assert load_model("wdbc").answered in said
    strict, lax = (
        evaluate_table(two_clouds(), "apc", folds=2, repeats=1, accept_error=error)
        .results["apc"]
        .estimates
        for error in (0.02, 0.3)
    )
    halves = [strict[f"answered_{side}"].value for side in ("positive", "negative")]
    assert strict["answered"].value == pytest.approx(np.mean(halves))
    assert strict["answered"].value < lax["answered"].value
