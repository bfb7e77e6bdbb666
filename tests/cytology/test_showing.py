"""Figures as files, and results in a notebook."""

import re
from xml.etree import ElementTree

import polars as pl
import pytest

from lobule import InputError, classify, cluster, evaluate_table, fit, read_table, reproduce
from tests.table_kit import two_clouds

MARKUP = "<script>$x$"


@pytest.fixture(scope="module")
def table():
    return read_table(two_clouds().with_columns(id=MARKUP + pl.col("id")), name=MARKUP)


@pytest.fixture(scope="module")
def evaluation(table):
    return evaluate_table(table, "logistic", folds=2, repeats=1)


def test_each_figure_of_an_evaluation_is_a_file_of_its_own(evaluation, tmp_path):
    svgs, pdfs = (evaluation.save_figures(tmp_path, format) for format in ("svg", "PDF"))
    assert len(svgs) == len(pdfs) == 6
    assert tmp_path / "roc-curves.pdf" in pdfs
    assert all(ElementTree.parse(path).getroot().tag.endswith("svg") for path in svgs)
    content = pdfs[0].read_bytes()
    assert content.startswith(b"%PDF")
    assert b"/Type3" not in content
    with pytest.raises(InputError, match="png, svg or pdf"):
        evaluation.save_figures(tmp_path, "doc")
    pdfs[0].write_text("a user's own")
    with pytest.raises(InputError, match="it is kept"):
        evaluation.save_figures(tmp_path, "pdf")


def test_the_commands_write_pdf(lobule, tmp_path):
    two_clouds().write_csv(tmp_path / "cases.csv")
    lobule("cluster", tmp_path / "cases.csv", "--plot", tmp_path / "out" / "clusters.pdf")
    lobule("reproduce", "forest", "--repeats", 2, "--out", tmp_path / "out", "--format", "pdf")
    files = list((tmp_path / "out").iterdir())
    assert len(files) == 7
    assert {file.read_bytes()[:4] for file in files} == {b"%PDF"}


def test_a_notebook_shows_tables_and_pictures_and_users_text_stays_text(table, evaluation):
    model = fit(table, "logistic", folds=2, name=MARKUP)
    shown = [
        (table, "label: diagnosis", 0),
        (model, model.scores["auc"].text(4), 0),
        (classify(table, model), "... and 60 more", 0),
        (cluster(table), "label malignant", 1),
        (evaluation, "Brier", 6),
        (reproduce("forest", repeats=2), "97.07", 6),
    ]
    for result, text, pictures in shown:
        html = result._repr_html_()
        assert text in html
        assert "<table>" in html
        assert "<script" not in html
        assert len(re.findall('src="data:image/png;base64,iVBOR', html)) == pictures
    assert evaluation.figures["ROC curves"]._repr_png_().startswith(b"\x89PNG")
