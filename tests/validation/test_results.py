import json
import re
import shutil
from pathlib import Path

import polars as pl
import pytest
from sklearn import metrics

from lobule import InputError, evaluate_results
from tests.table_kit import two_clouds
from tests.validation.kit import cohort, read_rows, slide, write_rows


@pytest.fixture
def summary(tmp_path):
    return lambda rows, name="results": write_rows(tmp_path / name / "summary.csv", rows)


def test_the_decisions_are_scored_and_no_classifier_is_fitted(lobule, summary, tmp_path):
    rows = cohort(40, each=2, shift=1.5)
    options = "--label", "truth", "--positive", "malignant", "--json"
    found = json.loads(lobule("evaluate", summary(rows), *options, "--out", tmp_path / "e").out)
    truth = [row["truth"] == "malignant" for row in rows]
    called = [row["decision"] == "suspicious" for row in rows]
    slides, scores = found["slides"], [row["score"] for row in rows]
    cleared = metrics.recall_score(truth, called, pos_label=False)
    assert slides["specificity"]["value"] == pytest.approx(cleared) and cleared < 0.7
    assert slides["auc"]["value"] == pytest.approx(metrics.roc_auc_score(truth, scores))
    assert (slides["n"], slides["n_groups"], found["patients"]["n"]) == (80, 40, 40)
    written = read_rows(summary(rows))
    wrong = [row for row, t, c in zip(written, truth, called, strict=True) if t != c]
    assert read_rows(tmp_path / "e/errors.csv") == wrong
    for point in slides["operating_points"]:
        at = [score >= point["score"] for score in scores]
        assert point["sensitivity"]["value"] == pytest.approx(metrics.recall_score(truth, at))
    assert slides["operating_points"][5]["specificity"] == slides["specificity"]
    assert {name: one["n"] for name, one in found["by"]["site"].items()} == {
        "Leeds": 40,
        "Porto": 40,
    }
    assert json.loads(lobule("evaluate", tmp_path / "results", *options).out) == found


def test_patients_and_slides_that_were_not_assessed(summary, tmp_path):
    rows = [
        slide("a1", 0.9, "M", patient="007"),
        slide("a2", None, "M", patient="7"),
        slide("b1", 0.1, "b", patient="x"),
        slide("b2", None, "M", patient="X"),
        slide("c1", 0.2, "B", patient="y"),
        slide("c2", 0.6, "B", patient="y"),
        slide("c2", 0.6, "B", patient="y"),
        slide("d1", 0.3, "B", patient=""),
        slide("e1", 0.9, "NA", patient="z"),
    ]
    found = evaluate_results(summary(rows))
    assert found.summary == (
        "7 slides (3 positive) of 4 patients: 0 missed, 1 false alarms, 2 not assessed"
    )
    assert (found.slides.scores.sensitivity.value, found.slides.of_all[0].value) == (1, 1 / 3)
    assert found.patients.scores.counts.matrix.tolist() == [[1, 1], [0, 1]]
    assert found.patients.unassessed == (1, 0)
    assert "1 slide(s) with no truth: e1.svs" in str(found.notes) and "counts once" in str(
        found.notes
    )
    found.save(tmp_path / "e")
    assert [row["file"] for row in read_rows(tmp_path / "e/not-assessed.csv")] == [
        "a2.svs",
        "b2.svs",
    ]


@pytest.mark.parametrize(
    "rows",
    [
        [slide("a", None, "malignant"), slide("b", None, "benign")],
        [slide("a", 0.9, "benign")],
        [slide("a", 0.1, "benign"), slide("b", 0.2, "normal")],
    ],
)
def test_a_cohort_too_thin_for_some_scores_still_gets_its_page(lobule, summary, tmp_path, rows):
    done = lobule("evaluate", summary(rows), "--positive", "malignant", "--out", tmp_path / "e")
    assert done.code == 0 and re.search(r"AUC +–", done.out)
    assert "Not assessed" in (page := (tmp_path / "e/evaluation.html").read_text("utf-8")) or (
        "Operating points" in page
    )


@pytest.mark.parametrize(
    ("labels", "positive", "expected"),
    [
        (["IDC", "DCIS", "normal"], "idc, dcis", [True, True, False]),
        (["1.0", "1", "0"], None, [True, True, False]),
        (["M", "malignant", "B"], "Malignant", [True, True, False]),
        (["'+", "'+", "neg"], "+", [True, True, False]),
        (["4", "2", "2"], "4", [True, False, False]),
        (["invasive", "in situ", "benign"], None, "say which are positive with --positive"),
        (["M", "B", "B"], "cancr", "--positive is 'cancr', but column 'truth' holds 'B', 'M'"),
        (["M", "B", "B"], "B", "should be suspicious"),
    ],
)
def test_labels(summary, labels, positive, expected):
    path = summary([slide(f"s{n}", 0.7, label) for n, label in enumerate(labels)])
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            evaluate_results(path, positive=positive)
    else:
        assert evaluate_results(path, positive=positive).slides.truth.tolist() == expected


def test_a_summary_that_a_spreadsheet_saved_again_gives_the_same(lobule, summary, tmp_path):
    frame = pl.read_csv(path := summary(cohort(12)))
    frame.write_csv(tmp_path / "again.csv", separator=";", decimal_comma=True)
    frame.write_excel(tmp_path / "again.xlsx")
    plain, *others = (
        json.loads(lobule("evaluate", one, "--json").out)["slides"]
        for one in (path, tmp_path / "again.csv", tmp_path / "again.xlsx")
    )
    assert others == [plain, plain]


def test_a_summary_without_its_file_names_is_still_scored_but_not_paired(lobule, summary):
    rows = [row | {"tumour_area_mm2": 1} for row in cohort(12)]
    bare = summary([{k: v for k, v in r.items() if k not in ("file", "path")} for r in rows], "b")
    plain, other = (lobule("evaluate", one, "--json").out for one in (summary(rows), bare))
    assert json.loads(other)["slides"] == json.loads(plain)["slides"]
    assert "needs its column 'file'" in lobule("evaluate", bare, "--against", bare).err


def test_the_truth_may_come_in_a_table_of_its_own(summary, tmp_path):
    names = "left/a", "right/a", "B", "c"
    path = summary([{k: v for k, v in slide(n, 0.9, "").items() if k != "truth"} for n in names])
    with pytest.raises(InputError, match="--truth"):
        evaluate_results(path)
    table = tmp_path / "truth.csv"
    table.write_text("Nr;Scan;Diagnosis\n1;left\\a.svs;M\n2;right/a;B\n3;b.SVS;B\n4;gone;M\n")
    found = evaluate_results(path, truth=table)
    assert found.slides.truth.tolist() == [True, False, False]
    assert "name no mapped slide: gone" in str(found.notes) and found.known.unlabelled == 1
    table.write_text("slide,label\na,M\nc,B\n")
    with pytest.raises(InputError, match="line 2: several slides are called a"):
        evaluate_results(path, truth=table)


def test_many_numbers_go_into_quartiles_and_signs_stay_apart(summary):
    rows = [
        row | {"age": 30 + n, "er": ("ER-", "ER", "er")[n % 3]} for n, row in enumerate(cohort(40))
    ]
    found = evaluate_results(summary(rows), by=["age", "ER"]).by
    assert [len(part) for part in found["age"].values()] == [10] * 4
    assert next(iter(found["age"])) == "30 to 39" and list(found["er"]) == ["ER", "ER-"]


def test_two_runs_are_paired_by_slide_and_not_by_row(lobule, summary):
    rows, worse = cohort(60, each=2), cohort(60, each=2, shift=2)
    moved = [row | {"path": "/moved" + row["path"], "truth": ""} for row in worse[:1:-1]]
    done = lobule("evaluate", summary(rows), "--against", summary(moved, "old").parent, "--json")
    made = json.loads(done.out)["comparison"]["slides"]
    assert made["n"] == 118 and "old lacks 2" in done.err
    assert made["differences"]["auc"]["value"] == pytest.approx(0, abs=1e-3)
    assert made["differences"]["specificity"]["low"] > 0
    assert "results is better in specificity" in made["verdict"]


def test_the_page_keeps_text_as_text_and_loads_nothing(summary):
    rows = [row | {"<i>site": "<script>$x$" + row["site"]} for row in cohort(20, shift=2)]
    rows[0] |= {"file": "<b>a.svs", "score": 0.99, "decision": "suspicious"}
    page = evaluate_results(summary(rows)).to_html()
    assert "&lt;b&gt;a.svs" in page and "&lt;script&gt;" in page
    assert "<script" not in page and "<i>" not in page
    assert set(re.findall(r'(?:src|href)="(\w+):', page)) == {"data"}


def test_a_notebook_shows_the_scores_and_the_curve(summary):
    found = evaluate_results(path := summary(cohort(12, each=2)), against=path)
    shown = found._repr_html_()
    assert shown.count("<table>") == 3 and shown.count("data:image/png") == 1
    assert found.patients.scores.auc.text() in shown


def test_a_summary_of_the_first_release_is_scored(lobule, tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "stored/slide-result-1", tmp_path / "a")
    record = json.loads((tmp_path / "a/result.json").read_text("utf-8"))
    row = {name: record[name] for name in ("file", "decision", "reason", "mean_probability")}
    write_rows(tmp_path / "summary.csv", [row | {"folder": "a", "label": "malignant"}])
    found = json.loads(lobule("evaluate", tmp_path, "--json").out)["slides"]
    assert found["counts"]["tp"] == 1 and 0 < found["brier"]["value"] < 0.25


def test_a_summary_of_measurements_stays_a_table(lobule, tmp_path):
    two_clouds().rename({"id": "file"}).write_csv(tmp_path / "summary.csv")
    options = "--method", "logistic", "--folds", 2, "--repeats", 1, "--json"
    assert "methods" in json.loads(lobule("evaluate", tmp_path / "summary.csv", *options).out)


@pytest.mark.parametrize(
    ("options", "change", "cause"),
    [
        (["--method", "apc"], {}, "--method does not apply to results of lobule map"),
        (["--label", "decision"], {}, "--label is 'decision', but"),
        (["--by", "ward"], {}, "--by is 'ward'"),
        (["--sensitivity", 0.9], {}, "needs --fit"),
        ([], {"decision": "maybe"}, "line 2: 'maybe' is no decision"),
        ([], {"score": "high"}, "line 2: the score is not a number"),
        ([], {"path": "/scans/1-0.svs"}, "listed twice"),
    ],
)
def test_bad_input_gets_one_line(lobule, summary, options, change, cause):
    first, *rest = cohort(6)
    done = lobule("evaluate", summary([first | change, *rest]), *options)
    assert (done.code, done.err.count("\n")) == (2, 1) and cause in done.err


def test_a_changed_list_of_errors_is_kept(lobule, summary, tmp_path):
    words = "evaluate", summary(cohort(4)), "--out", tmp_path / "results"
    assert lobule(*words).code == lobule(*words).code == 0
    (tmp_path / "results/errors.csv").write_text("my remarks")
    assert lobule(*words).code == 2
    assert (tmp_path / "results/errors.csv").read_text() == "my remarks"
