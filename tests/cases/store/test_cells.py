"""A case keeps its cells in either store, and its reports show them."""

import json

import pytest
import shapely
from fhir.resources.R4B.bundle import Bundle

from lobule import InputError, find_cells, open_cases
from lobule.cases.reporting import render_report
from tests.slide_kit import darkness_model, save


@pytest.fixture
def picture(carcinoma, tmp_path):
    return save(tmp_path / "Zoë Secret.png", carcinoma[:896, :896])


@pytest.fixture
def dark(tmp_path):
    return darkness_model(tmp_path / "model", mpp=2, tile_px=56)


@pytest.fixture
def case(cases, picture, dark):
    return cases.assess(cases.add_with(picture, {"name": "Zoë Secret"}, mpp=0.5), model=dark)


def test_the_case_holds_what_the_command_finds(cases, case, picture, dark, tmp_path):
    alone = find_cells(picture, mpp=0.5, tumour_model=dark)
    case = cases.measure_cells(case, 1)
    figures = case.attachment(1).measures["cells"].figures
    assert figures == alone.summary.figures() and figures["epithelial_share_in_tumour"] > 0.3
    page = render_report(cases, case, "html", anonymous=True).decode()
    assert f"{len(alone.cells):,} nuclei" in page and "is not a grade" in page
    assert "Secret" not in page and page.count("<img") == 2
    assert render_report(cases, case, "pdf").startswith(b"%PDF")
    fhir = render_report(cases, case, "fhir")
    Bundle.model_validate_json(fhir)
    parts = [
        part
        for entry in json.loads(fhir)["entry"]
        for part in entry["resource"].get("component", ())
    ]
    (density,) = (p["valueQuantity"] for p in parts if p["code"]["text"] == "Lymphocytes, density")
    assert (density["value"], density["code"]) == (figures["lymphocyte_per_mm2"], "/mm2")

    cases.export(tmp_path / "cases.zip")
    with open_cases(tmp_path / "other.db") as other:
        other.import_(tmp_path / "cases.zip")
        assert other.cells(case.id, 1).centres.tolist() == alone.cells.centres.tolist()


def test_no_figure_outlives_the_regions_or_the_scale_it_rests_on(cases, case, dark):
    counted = cases.measure_cells(case, 1).attachment(1).measures["cells"]
    assert cases.review(case.id, 1, {1: "accept"}).attachment(1).measures["cells"] == counted
    cells = cases.review(case.id, 1, {1: "reject"}).attachment(1).measures["cells"]
    assert cells.figures["cells"] == counted.figures["cells"] and not cells.regions
    assert "epithelial_share_in_tumour" not in cells.figures
    assert b"measure the cells again" in render_report(cases, case.id, "html")
    again = cases.measure_cells(case.id, 1).attachment(1).measures["cells"]
    assert again.figures.get("tumour_mm2", 0) < counted.figures["tumour_mm2"]
    assert cases.rescale(case.id, 1, 0.6).attachment(1).measures == {}
    with pytest.raises(InputError, match="assess the case first"):
        cases.measure_cells(case.id, 1)


def test_cells_in_a_drawn_region_are_counted_without_the_network(cases, case, monkeypatch):
    cases.measure_cells(case, 1)
    corners = [(100, 90), (700, 200), (310, 640)]
    [drawn] = cases.review(case.id, 1, {}, draw=corners).attachment(1).drawn
    monkeypatch.setattr("lobule.cells.analysis.CellCount.run", pytest.fail)
    cells = cases.measure_cells(case.id, 1).attachment(1).measures["cells"]
    [counts] = [region.counts for region in cells.regions if region.id == drawn.id]
    inside = shapely.contains_xy(shapely.Polygon(corners), cases.cells(case.id, 1).centres).sum()
    assert sum(counts.values()) == pytest.approx(inside, abs=4) and inside > 100
    assert not cells.is_outdated and "epithelial_share_in_tumour" in cells.figures


def test_the_command_and_assessing_again(lobule, cases, address, case, dark):
    done = lobule("case", "cells", case.id, "--store", address)
    assert done.code == 0 and "Epithelial share of cells within tumour" in done.out
    assert (
        cases.assess(case.id, again=True, model=dark)
        .attachment(1)
        .measures["cells"]
        .figures["cells"]
        > 500
    )
    measured = cases.get(case.id).attachment(1).measures["cells"]
    assert cases.assess(case.id, again=True, model=dark).attachment(1).measures["cells"] == measured
