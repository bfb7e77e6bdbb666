"""The Wisconsin tables as people saved them in public repositories."""

import pytest

from lobule import InputError, classify, fit, read_table
from lobule.cytology.columns.wisconsin import WPBC

CLEAN = {"wbc": "breast-cancer-wisconsin.data", "wdbc": "wdbc.data"}
# These copies' own cells differ from UCI's: rounded, blank, or with each 0 replaced by 1.
ALTERED_ROWS = {
    "wdbc_openml.arff": 6,
    "wdbc_semicolon_bom_letters.csv": 8,
    "wdbc_01_extra_rows.csv": 216,
}


@pytest.mark.parametrize(
    ("file", "layout", "cases", "by_order"),
    [
        ("kaggle_data.csv", "wdbc", 569, False),
        ("wdbc_radius1_names.csv", "wdbc", 569, False),
        ("wdbc_unlabelled_3rows.csv", "wdbc", 3, False),
        ("wdbc_semicolon_bom_letters.csv", "wdbc", 569, True),
        ("wdbc_openml.arff", "wdbc", 569, True),
        ("wdbc_01_extra_rows.csv", "wdbc", 960, False),
        ("wbc.xlsx", "wbc", 699, False),
        ("wbc_biopsy_words.csv", "wbc", 699, False),
        ("wbc_r_quoted_na.csv", "wbc", 699, False),
        ("wbc_breast-w.arff", "wbc", 683, False),
        ("wbc_indonesian_header.data", "wbc", 683, True),
        ("wbc_spaces_misnamed_wdbc.data", "wbc", 683, True),
    ],
)
def test_each_case_gets_the_result_of_the_clean_file(shared, file, layout, cases, by_order):
    path = shared / "tables/wild" / file
    clean, wild = classify(shared / "tables/uci" / CLEAN[layout]), classify(path)
    expected = dict(
        zip(map(bytes, clean.table.values), clean.frame().drop("id").rows(), strict=True)
    )
    found = list(zip(map(bytes, wild.table.values), wild.frame().drop("id").rows(), strict=True))
    same = [result == expected[values] for values, result in found if values in expected]
    assert (len(found), all(same)) == (cases, True)
    assert cases - len(same) <= ALTERED_ROWS.get(file, 0)
    assert any("standard order" in note for note in read_table(path).notes) == by_order


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ("wild/wdbc_semicolon_13cols.csv", "11 of WDBC's 30 features, and is missing texture_se"),
        ("wild/wbc_header_one_short.data", "10 names but the rows have 11"),
        ("wild/wpbc_header.data", "prognosis"),
        ("wild/wpbc_openml.arff", "prognosis"),
        ("uci/wpbc.data", "prognosis"),
    ],
)
def test_what_no_shipped_model_reads_is_refused_with_the_cause(shared, file, cause):
    with pytest.raises(InputError, match=cause):
        classify(shared / "tables" / file)


def test_fitting_never_assumes_what_1_and_2_mean(shared):
    path = shared / "tables/wild/wdbc_openml.arff"
    with pytest.raises(InputError, match="--positive"):
        fit(path)
    assert read_table(path, positive="2").outcome().is_positive.sum() == 212


@pytest.mark.parametrize(
    "file", ["wild/wpbc_header.data", "wild/wpbc_openml.arff", "uci/wpbc.data"]
)
def test_a_prognosis_model_takes_no_time_and_says_neither_benign_nor_malignant(shared, file):
    model = fit(shared / "tables" / file, "logistic", folds=2)
    assert model.features == WPBC.features
    decisions = set(classify(shared / "tables/uci/wpbc.data", model).counts())
    assert decisions <= {"negative", "positive", "indeterminate", "cannot_assess"}
    assert "indeterminate" in decisions
