"""An analysis that Lobule has never heard of reaches cohorts, cases, reports and FHIR."""

import json
from dataclasses import fields

import pytest
import shapely
from fhir.resources.R4B.bundle import Bundle

import lobule
from lobule.cases.reporting import render_report
from lobule.cells.analysis import CellKeywords, CellOptions
from lobule.cohort.inputs import list_entries
from lobule.datasets.annotations import read_outlines
from lobule.results.registry import analysis_named
from lobule.tiles.options import TileKeywords, TileOptions
from lobule.tumour.options import MapKeywords, MapOptions
from tests.cohort.kit import summary
from tests.results.kit import LARGE, SMALL, install_toy, spotted
from tests.slide_kit import darkness_model


@pytest.fixture(autouse=True)
def toy(tmp_path, monkeypatch):
    for path in install_toy(tmp_path / "site"):
        monkeypatch.syspath_prepend(path)


@pytest.fixture
def dark(tmp_path):
    return darkness_model(tmp_path / "model", mpp=2)


def test_a_cohort_runs_it_in_workers_and_redoes_only_what_changed(tmp_path, monkeypatch):
    slides, out = [spotted(tmp_path / "in" / f"{name}.png") for name in "ab"], tmp_path / "in/out"

    def is_skipped(**options):
        return lobule.run_analysis("spots", slides[0], out, mpp=2, **options).outcomes[0].skipped

    lobule.run_analysis("spots", slides, out, mpp=2, workers=1)
    counts = [(row["small_count"], row["large_count"], row["large_share"]) for row in summary(out)]
    assert counts == [("21", "3", "0.125")] * 2
    centres = [one.area.centroid for one in read_outlines(out / "a" / "spots.geojson")]
    assert sorted((round(one.x), round(one.y)) for one in centres) == sorted(SMALL + LARGE)
    assert [entry.path for entry in list_entries([tmp_path / "in"])[0]] == slides

    assert is_skipped() and not is_skipped(darker_than=30) and is_skipped(darker_than=30)
    monkeypatch.setattr(analysis_named("spots"), "version", 2)
    assert not is_skipped(darker_than=30)


def test_it_keeps_to_a_mask_or_to_the_tumour(tmp_path, dark):
    slide, mask = spotted(tmp_path / "a.png"), tmp_path / "mask.geojson"
    mask.write_text(shapely.to_geojson(shapely.box(0, 0, 400, 128)))
    [masked] = lobule.run_analysis("spots", slide, tmp_path / "m", mpp=2, mask=mask).outcomes
    assert (masked.record["small_count"], masked.record["spots_in_tumour"]) == (7, None)
    options = {"mpp": 2, "within": "tumour", "tumour_model": dark}
    [within] = lobule.run_analysis("spots", slide, tmp_path / "t", **options).outcomes
    assert within.record["spots_in_tumour"] == 24
    assert within.record["provenance"]["region_from"]["model"]["name"] == "darkness"


def test_a_case_keeps_it_and_every_report_shows_it(tmp_path, dark):
    with lobule.open_cases() as cases:
        case = cases.add_with(spotted(tmp_path / "a.png"), {"name": "A"}, mpp=2)
        case = cases.measure(cases.assess(case, model=dark), 1, "spots", darker_than=30)
        page = render_report(cases, case, "html").decode()
        assert "<dt>Share of large spots</dt><dd>12.5%</dd>" in page and "mean nothing" in page
        assert "<dt>Spots within tumour</dt><dd>24</dd>" in page and page.count("<img") == 2
        assert render_report(cases, case, "pdf").startswith(b"%PDF")
        fhir = render_report(cases, case, "fhir")
        Bundle.model_validate_json(fhir)
        quantities = {
            part["code"]["text"]: part.get("valueQuantity")
            for entry in json.loads(fhir)["entry"]
            for part in entry["resource"].get("component", ())
        }
        assert [quantities["Share of large spots"][key] for key in ("value", "code")] == [12.5, "%"]

        cases.review(case.id, 1, {1: "reject"}, draw=[(0, 0), (400, 0), (400, 128), (0, 128)])
        assert b"Spots within tumour" not in render_report(cases, case.id, "html")
        again = cases.measure(case.id, 1, "spots", darker_than=30).attachment(1).measures["spots"]
        assert again.figures["spots_in_tumour"] == 7
        cases.export(tmp_path / "cases.zip")
    with lobule.open_cases(tmp_path / "other.db") as other:
        other.import_(tmp_path / "cases.zip")
        assert other.detections(case.id, 1, "spots").by_class() == {"small": 21, "large": 3}


def test_an_unknown_analysis_is_named(tmp_path):
    with pytest.raises(lobule.InputError, match="no analysis called stripes"):
        lobule.run_analysis("stripes", tmp_path, tmp_path / "out")


@pytest.mark.parametrize(
    ("keywords", "options"),
    [(MapKeywords, MapOptions), (CellKeywords, CellOptions), (TileKeywords, TileOptions)],
)
def test_the_typed_keywords_are_the_options(keywords, options):
    assert set(keywords.__annotations__) == {field.name for field in fields(options)}
