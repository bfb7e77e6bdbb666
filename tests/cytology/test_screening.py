import json

import numpy as np
import polars as pl
import pytest

import lobule as library
from lobule.cytology.columns.wisconsin import WBC, WDBC
from lobule.cytology.fitting.examples import examples_of
from tests.table_kit import two_clouds, wdbc


@pytest.fixture
def lost_decimal_point():
    frame = wdbc().clone()
    frame[0, "radius_se"] = 1095.0
    return frame


def test_a_lost_decimal_point_is_not_learnt_from(lost_decimal_point):
    examples = examples_of(library.read_table(lost_decimal_point))
    np.testing.assert_array_equal(examples.values, wdbc()[1:].select(WDBC.features))
    assert "(line 1): radius_se is 1095" in examples.notes[0]


@pytest.mark.parametrize("method", ["fuzzy", "interval"])
def test_a_lost_decimal_point_moves_no_cluster(lost_decimal_point, method):
    found = library.cluster(lost_decimal_point, method)
    assert found.assignments.tolist() == [0, *library.cluster(wdbc()[1:], method).assignments]
    assert "radius_se is 1095" in found.reasons[0]


def test_standardised_wisconsin_columns_are_a_numeric_table_like_any_other():
    values = pl.col(WDBC.features)
    frame = wdbc().with_columns((values - values.mean()) / values.std())
    model = library.fit(frame, "apc", folds=2)
    assert (model.cases, "not on WDBC's scale" in model.notes[0]) == (569, True)
    assert "cannot_assess" not in library.classify(frame, model).counts()
    assert library.cluster(frame).sizes == library.cluster(wdbc()).sizes
    assert library.classify(frame).counts() == {"cannot_assess": 569}


def test_scores_rescaled_to_fractions_can_be_fitted():
    scores = np.random.default_rng(0).integers(1, 11, (60, 9)) / 10
    frame = pl.DataFrame(scores, WBC.features, orient="row").with_columns(
        diagnosis=pl.Series(np.where(scores[:, 0] > 0.5, "M", "B"))
    )
    model = library.fit(frame, "apc", folds=2)
    assert model.cases == 60
    assert "cannot_assess" not in library.classify(frame, model).counts()


def test_the_wild_table_whose_zeros_became_ones(shared):
    table = library.read_table(shared / "tables/wild/wdbc_01_extra_rows.csv")
    corrupt = np.flatnonzero(table.values[:, WDBC.features.index("smoothness_mean")] > 1)
    found = library.cluster(table)
    assert (len(corrupt), sorted(found.reasons)) == (212, corrupt.tolist())
    assert found.agreement.accuracy.value > 0.88


def test_the_column_of_patients_is_not_clustered(lobule, tmp_path):
    two_clouds().with_columns(donor=pl.int_range(80) % 7).write_csv(tmp_path / "a.csv")
    run = lobule("cluster", tmp_path / "a.csv", "--group", "donor", "--json")
    assert json.loads(run.out)["settings"]["features"] == ["noise", "signal", "size"]
