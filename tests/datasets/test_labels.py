import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lobule import InputError, evaluate_results
from lobule.core.labels import label_key
from lobule.datasets.labels import tumour_labels
from tests.slide_kit import mass, save
from tests.validation.kit import slide, write_rows

EITHER_SIDE = [
    "DCIS",
    "in situ",
    "non-invasive carcinoma",
    "Non_Invasive",
    "LCIS",
    "ADH",
    "tubular",
]


@pytest.mark.parametrize(
    "labels",
    [
        ("1", "2"),
        ("0", "1", "2"),
        ("-1", "0", "1"),
        ("0", "1", "#div/0!"),
        ("a", "b"),
        ("idc", "ilc", "normal"),
        ("idc", "non-IDC carcinoma"),
        ("tumor", "tumor: grade 3"),
        *(("invasive", label, "benign") for label in EITHER_SIDE),
    ],
)
def test_a_label_that_could_be_on_either_side_is_never_guessed(labels):
    with pytest.raises(InputError, match="--tumour"):
        tumour_labels(labels)
    assert tumour_labels(labels, [labels[1].upper()]) == (labels[1],)


@pytest.mark.parametrize(
    "others",
    [
        ["benign", "lymphocytes", "Non-Tumor"],
        ["no tumour seen", "non_IDC", "Immune cells"],
        ["B", "Normal.", "ｆａｔ"],
    ],
)
def test_labels_that_plainly_are_not_tumour_need_no_option(others):
    assert tumour_labels([*others, "invasive"]) == ("invasive",)


@pytest.mark.parametrize("label", EITHER_SIDE[:3])
def test_train_and_evaluate_ask_which_side_in_situ_is_on(lobule, tmp_path, label):
    labels = ["invasive", label, "benign"]
    for name in labels:
        save(tmp_path / "set" / name / "a.png", mass(50, 50))
    summary = write_rows(tmp_path / "s.csv", [slide(name, 0.7, name) for name in labels])
    pictures = tmp_path / "set", "--independent", "--mpp", 8
    for option, words in (
        ("--tumour", ("train", *pictures, "--out", tmp_path / "model")),
        ("--tumour", ("evaluate", *pictures)),
        ("--positive", ("evaluate", summary)),
    ):
        done = lobule(*words)
        assert done.code == 2 and option in done.err and "say which" in done.err


@pytest.mark.parametrize(("one", "other"), [("1", "-1"), ("+1", "−1"), ("1.0", "-1,0")])
def test_signed_labels_are_two_classes(lobule, tmp_path, one, other):
    summary = write_rows(tmp_path / "s.csv", [slide("a", 0.9, one), slide("b", 0.1, other)])
    assert evaluate_results(summary).slides.truth.tolist() == [True, False]
    rows = [{"path": f"{n}.png", "label": label} for n, label in enumerate((one, other))]
    for row in rows:
        save(tmp_path / row["path"], mass(50, 50))
    manifest = write_rows(tmp_path / "m.csv", rows)
    counts = json.loads(lobule("evaluate", manifest, "--independent", "--json").out)["counts"]
    assert counts["tp"] + counts["fn"] == counts["tn"] + counts["fp"] == 1


def test_the_sample_of_signed_labels_has_no_error(shared):
    found = evaluate_results(shared / "faults/signed-labels.csv")
    assert found.slides.scores.counts.matrix.tolist() == [[2, 0], [0, 2]]


@given(st.lists(st.integers(-99, 99), unique=True))
def test_different_numbers_are_different_labels(numbers):
    assert [label_key(f"{number:+.1f}") for number in numbers] == list(map(str, numbers))
