import os
import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import load_breast_cancer

from lobule import InputError, read_table
from lobule.cytology.columns.wisconsin import WBC, WBC_HELP, WDBC, WPBC
from tests.table_kit import two_clouds, wdbc

VALUES = wdbc().select(WDBC.features).to_numpy()
MEASURES = [name.removesuffix("_mean") for name in WDBC.features[:10]]


def headerless(frame):
    return frame.write_csv(include_header=False).encode()


@pytest.mark.parametrize(
    "names",
    [
        load_breast_cancer().feature_names.tolist(),
        [f"{name.title()}{number}" for number in (1, 2, 3) for name in MEASURES],
        [f"{name}{number}" for number in ("", ".1", ".2") for name in MEASURES],
        [f"{name} ({kind})" for kind in ("mean", "SE", "worst") for name in MEASURES],
        [f"{kind} {name} (px)" for kind in ("Avg", "SEM", "Largest") for name in MEASURES],
    ],
    ids=lambda names: names[10],
)
def test_wdbc_is_known_under_its_spellings_in_any_order(names):
    order = np.random.default_rng(0).permutation(30)
    table = read_table(pl.DataFrame(VALUES[:5], schema=names)[:, order.tolist()])
    assert table.layout is WDBC
    assert np.array_equal(table.values, VALUES[:5])


def test_unnamed_columns_count_only_when_their_values_confirm_the_order():
    table = read_table(headerless(wdbc()))
    assert (table.layout, table.ids[1], table.outcome().positive) == (WDBC, "001", "M")
    assert "values confirm" in table.notes[0]
    swapped = wdbc().with_columns(radius_mean="texture_mean", texture_mean="radius_mean")
    assert read_table(headerless(swapped)).layout is None
    assert read_table(headerless(swapped), columns="wdbc").layout is WDBC
    assert read_table(np.random.default_rng(0).integers(1, 11, (200, 9))).layout is None


def test_frames_and_typed_in_cases_are_read():
    frame = pd.DataFrame(VALUES[:2], columns=WDBC.features, index=["a", "b"])
    assert read_table(frame).ids.to_list() == ["a", "b"]
    assert np.array_equal(read_table(frame.iloc[1]).values, VALUES[1:2])
    table = read_table(dict.fromkeys(WBC.features, "2") | {"mitoses": None, "bare_nuclei": 7})
    assert np.array_equal(table.values, [[2, 2, 2, 2, 2, 7, 2, 2, np.nan]], equal_nan=True)


@pytest.mark.parametrize(
    "column",
    [
        pl.Series("Patient No.", np.arange(80) // 2),
        pl.Series("Unnamed: 0", np.arange(80)),
        pl.Series("Kode", np.arange(80) * 7919 % 1000 + 840_000),
        pl.Series("Follow-up (months)", np.arange(80) % 7),
        pl.Series("survivalTime", np.arange(80) % 7),
        pl.Series("diagnosis_code", np.arange(80) % 2),
    ],
    ids=lambda column: column.name,
)
def test_ids_times_and_other_labels_are_features_only_when_asked(column):
    frame = two_clouds().insert_column(1, column)
    assert read_table(frame).feature_names == ("noise", "signal", "size")
    assert read_table(frame, columns=["size", column.name]).feature_names == ("size", column.name)


def test_columns_renames_and_positions_pick():
    data = b"a,b\nx,1.5,1\ny,2.5,2\n"
    with pytest.raises(InputError, match=r"2 names but the rows have 3 cells.*--columns"):
        read_table(data)
    table = read_table(data, columns="id,size,grade", label="3", positive="2")
    assert (table.feature_names, table.outcome().is_positive.tolist()) == (("size",), [False, True])
    odd = wdbc().rename({"area_se": "Fläche"})[:, ::-1]
    assert read_table(odd, columns="fläche=area_se").layout is WDBC
    reordered = read_table(pl.DataFrame({"a": [1.5], "b": [2.5]}), columns="b,a")
    assert reordered.values.tolist() == [[2.5, 1.5]]
    with pytest.raises(InputError, match="no column 'nose'"):
        read_table(two_clouds(), columns="nose,size")


def outcome(labels, column="class", **options):
    return read_table(pl.DataFrame({"x": [0.5] * len(labels), column: labels}), **options).outcome()


@pytest.mark.parametrize("labels", [["0", "1"], ["1", "2"], ["2", "4"], ["no", "yes"], ["a", "b"]])
def test_an_ambiguous_coding_is_never_guessed(labels):
    with pytest.raises(InputError, match="--positive"):
        outcome(labels)
    assert outcome(labels, positive=labels[0]).is_positive.tolist() == [True, False]


def test_a_plain_coding_needs_no_option():
    found = outcome(["B", "malignant", "m", "Benign", "?"])
    assert found.is_positive.tolist() == [False, True, True, False, False]
    assert found.known.tolist() == [True, True, True, True, False]
    assert outcome([0.0, 1.0], "is_benign").is_positive.tolist() == [True, False]
    with pytest.raises(InputError, match="means malignant"):
        outcome(["B", "M"], positive="B")
    with pytest.raises(InputError, match="--positive"):
        outcome(["B", "M", "atypical"])


def test_a_recurrence_is_not_a_diagnosis():
    table = read_table(wdbc().with_columns(pl.col("diagnosis").replace({"B": "N", "M": "R"})))
    assert (table.layout, table.outcome().is_malignancy) == (WPBC, False)
    assert not outcome(["no", "yes"], "relapse", positive="yes").is_malignancy


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="there are no named pipes")
def test_a_pipe_is_read_once(tmp_path):
    content, pipe = b"a,b\n1,2\n3,4\n", tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_bytes, args=[content], daemon=True).start()
    assert read_table(pipe).sha256 == read_table(content).sha256


@pytest.mark.parametrize("pattern", ["{} score", "FNA {}", "{} 1-10", "{} grade (1 to 10)"])
def test_a_score_is_known_with_one_more_word(pattern):
    case = {pattern.format(words[0]): at for at, words in enumerate(WBC_HELP.values(), start=1)}
    assert read_table(dict(reversed(case.items()))).values.tolist() == [[*range(1, 10)]]


@pytest.mark.parametrize("pattern", ["nuclear {}", "{}_px", "{} value"])
def test_a_measurement_is_known_with_one_more_word(pattern):
    frame = pl.DataFrame(VALUES[:3], schema=[pattern.format(name) for name in WDBC.features])
    assert np.array_equal(read_table(frame[:, ::-1]).values, VALUES[:3])


@pytest.mark.parametrize("name", ["log area_mean", "area min", "Tumour area", "area_mean_z"])
def test_a_word_that_changes_the_quantity_is_not_passed_over(name):
    assert read_table(wdbc().rename({"area_mean": name})[:, ::-1]).layout is None


def test_the_plain_name_wins_over_a_longer_one():
    frame = wdbc().with_columns(pl.lit(1.5).alias("area_mean reviewed"))
    assert np.array_equal(read_table(frame).values, VALUES)
    assert read_table(two_clouds().with_columns(patient_study_id=1)).group_name


def test_a_sheet_for_each_patient_is_chosen_by_name(shared):
    path = shared / "faults" / "sheet-per-patient.xlsx"
    with pytest.raises(InputError, match=r"tables on \d sheets.*--sheet") as refused:
        read_table(path)
    last = refused.value.reason.values["sheets"].split("'")[-2]
    table = read_table(path, sheet=last.lower())
    assert (table.layout, f"only the sheet '{last}'" in table.notes[0]) == (WBC, True)
