import json

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_iris

import lobule as library
from lobule.core.charts import to_svg

IRIS = load_iris()


@pytest.fixture
def iris(tmp_path):
    frame = pl.DataFrame(IRIS.data, ["sl", "sw", "pl", "pw"], orient="row")
    frame.with_columns(species=IRIS.target_names[IRIS.target]).write_csv(tmp_path / "iris.csv")
    return tmp_path / "iris.csv"


@pytest.fixture
def intervals():
    random = np.random.default_rng(0)
    centres = np.repeat([0.0, 10.0], [12, 8]) + random.random((2, 20))
    return centres, 1 + random.random((2, 20))


def test_three_species_with_memberships_and_agreement(lobule, iris):
    result = json.loads(lobule("cluster", iris, "-k", 3, "--scale", "none", "--json").out)
    assert result["agreement"]["accuracy"]["value"] == pytest.approx(134 / 150)
    assert result["sizes"] == [60, 50, 40]
    for case in result["cases"]:
        assert sum(case["memberships"]) == pytest.approx(1)
        assert np.argmax(case["memberships"]) + 1 == case["cluster"]


@pytest.mark.parametrize(("method", "plot"), [("fuzzy", "a.png"), ("interval", "a.svg")])
def test_it_saves_cases_and_a_picture(lobule, iris, tmp_path, method, plot):
    out, plot = tmp_path / "out.csv", tmp_path / plot
    run = lobule("cluster", iris, "--method", method, "--out", out, "--plot", plot)
    assert run.code == 0
    assert "label setosa" in run.out
    assert pl.read_csv(out)["cluster"].head(40).to_list() == [2] * 40
    assert plot.read_bytes()[1:4].decode().lower() == plot.suffix[1:]


def test_intervals_are_found_by_name_or_named(intervals):
    (a, b), (ra, rb) = intervals
    results = [
        library.cluster(pl.DataFrame({"a": a, "b SE": rb, "b": b, "a_se": ra}), "interval"),
        library.cluster(
            pl.DataFrame({"a_min": a - ra, "a_max": a + ra, "b_low": b - rb, "b_high": b + rb}),
            "interval",
        ),
        library.cluster(
            pl.DataFrame({"first": ra, "second": a, "third": b, "fourth": rb}),
            "interval",
            centres="second, third",
            radii=["first", "fourth"],
        ),
    ]
    for result in results:
        assert result.assignments.tolist() == [1] * 12 + [2] * 8
        assert result.settings["form"] != "points"
        np.testing.assert_allclose(result.tree[:, 2], results[0].tree[:, 2])


def test_a_bad_row_is_left_out_with_its_reason(lobule, tmp_path):
    rows = ["=A1,1,1", "b,1.2,1", "c,9,1", "d,9.1,-1", "e,oops,1", "f,9.2,", "g,8.8,1.1"]
    (tmp_path / "t.csv").write_text("\n".join(["id,size,size_se", *rows]))
    run = lobule("cluster", tmp_path / "t.csv", "--method=interval", "--out", tmp_path / "o.csv")
    cases = pl.read_csv(tmp_path / "o.csv")
    assert run.code == 1
    assert cases["cluster"].to_list() == [2, 2, 1, None, None, 1, 1]
    assert "size_se is -1" in cases["reason"][3]
    assert "oops" in cases["reason"][4]
    assert cases["id"][0] == "'=A1"


@pytest.mark.parametrize("method", ["fuzzy", "interval"])
def test_copies_of_a_row_count_once(iris, method):
    clean = pl.read_csv(iris).with_row_index("id")
    once = library.cluster(clean, method, 3)
    copied = library.cluster(pl.concat([clean[:1]] * 100 + [clean]), method, 3)
    assert copied.assignments.tolist() == [once.assignments[0]] * 100 + once.assignments.tolist()
    assert copied.agreement == once.agreement
    assert "Cluster 3" in to_svg(copied.figure())


def test_one_column_and_ids_with_dollars_can_be_drawn():
    frame = pl.DataFrame({"id": ["$\\a$", "b", "c", "d"], "size": [1.0, 1.1, 5.0, 5.5]})
    for method in ("fuzzy", "interval"):
        assert "Cluster 2: 2" in to_svg(library.cluster(frame, method).figure())


def test_clusters_that_melt_together_are_reported():
    noise = pl.DataFrame(np.random.default_rng(0).normal(size=(200, 40)))
    assert any("mean little" in note for note in library.cluster(noise).notes)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--method kmeans", "fuzzy, interval"),
        ("-k 1", "number of clusters"),
        ("--fuzziness 1", "fuzziness"),
        ("--linkage ward", "not an option of the fuzzy"),
        ("--method interval --centres sl", "same number"),
        ("--method interval --lower sl --upper nope", "no column 'nope'"),
        ("--plot a.doc", ".png, .svg or .pdf"),
    ],
)
def test_bad_options_get_one_line(lobule, iris, options, cause):
    run = lobule("cluster", iris, *options.split())
    assert run.code == 2
    assert cause in run.err.splitlines()[-1]


def test_the_input_is_never_overwritten(lobule, iris):
    before = iris.read_bytes()
    assert lobule("cluster", iris, "--out", iris).code == 2
    assert iris.read_bytes() == before


@pytest.mark.parametrize("name", ["uci/wdbc.data", "wild/kaggle_data.csv"])
def test_wdbc_takes_the_papers_intervals(shared, name):
    result = library.cluster(shared / "tables" / name, "interval")
    assert result.agreement.table == ((346, 41), (11, 171))
    assert result.rates["sensitivity"].value == 171 / 212


@pytest.mark.parametrize("method", ["fuzzy", "interval"])
def test_unnamed_features_can_be_clustered(shared, method):
    result = library.cluster(shared / "tables/wild/wdbc_semicolon_13cols.csv", method)
    assert len(result.table.feature_names) == 11
    assert result.agreement.accuracy.value > 0.75
