"""`lobule cells`, as a user runs it."""

import json

import numpy as np
import polars as pl
import pytest
import shapely
from PIL import Image
from scipy import ndimage

from benchmarks.bench_cohort import loopback_cluster
from lobule import InputError, analyse_slide, count_cells, find_cells
from lobule.cells.model import SHIPPED_NUCLEI
from lobule.cells.result import read_cells
from lobule.cells.summary import LAYOUT
from lobule.datasets.annotations import read_outlines
from lobule.inference.model import SHIPPED_MODEL
from tests.cohort.kit import contents, summary
from tests.slide_kit import GLASS, darkness_model, save, write_scn


@pytest.fixture
def field(carcinoma, tmp_path):
    return save(tmp_path / "in" / "field.png", carcinoma[:896, :896])


def test_the_files_agree_with_each_other(lobule, field, tmp_path):
    out = tmp_path / "out"
    done = lobule("cells", field, "--mpp", 0.5, "--out", out)
    table, (row,) = pl.read_csv(out / "field/cells.csv"), summary(out)
    assert done.code == 0 and f"{len(table):,} nuclei in 0.201 mm² of tissue" in done.out
    assert table.columns[:5] == ["x", "y", "class", "probability", "area_um2"] and len(table) > 500
    assert table.null_count().drop("region").sum_horizontal().item() == 0
    for name, count in table["class"].value_counts().iter_rows():
        assert int(row[f"{name}_count"]) == count
        assert float(row[f"{name}_per_mm2"]) == pytest.approx(count / 0.448**2, abs=0.1)
    areas = table.filter(pl.col("class") == "epithelial")["area_um2"]
    assert (
        float(row["mean_area_um2"]) == pytest.approx(areas.mean(), rel=1e-4)
        and 25 < areas.mean() < 70
    )

    features = json.loads((out / "field/cells.geojson").read_bytes())["features"]
    polygons = [shapely.geometry.shape(feature["geometry"]) for feature in features]
    assert (
        shapely.is_valid(polygons).all()
        and shapely.box(0, 0, 896, 896).buffer(0.05).contains(polygons).all()
    )
    assert shapely.area(polygons) / 4 == pytest.approx(table["area_um2"].to_numpy(), rel=0.01)
    assert shapely.get_coordinates(shapely.centroid(polygons)) == pytest.approx(
        table["x", "y"].to_numpy(), abs=0.05
    )
    assert {feature["properties"]["objectType"] for feature in features} == {"detection"}
    assert set(features[0]["properties"]["measurements"]) == set(table.columns[3:-1])
    assert [one.name for one in read_outlines(out / "field/cells.geojson")] == table[
        "class"
    ].to_list()
    assert np.array_equal(read_cells(out / "field").centres, table["x", "y"].to_numpy())
    assert Image.open(out / "field/overlay.png").width > 1000


def test_sizes_and_places_follow_the_scale(field, tmp_path):
    usual = find_cells(field, mpp=0.5)
    fine = tmp_path / "fine.png"
    Image.open(field).resize((1792, 1792), Image.Resampling.LANCZOS).save(fine)
    finer = find_cells(fine, field_width="0.448mm")
    for name in ("cells", "mean_area_um2", "examined_mm2"):
        assert finer.record()[name] == pytest.approx(usual.record()[name], rel=0.03)
    assert finer.cells.centres.mean(0) == pytest.approx(2 * usual.cells.centres.mean(0), rel=0.02)


def test_qupath_counts_from_the_corner_of_the_scanned_area(carcinoma, tmp_path):
    result = find_cells(write_scn(tmp_path / "a.scn", carcinoma[:512, :512], 0.5, (1000, 2000)))
    first = read_outlines(result.save(tmp_path / "out") / "cells.geojson")[0].area.centroid
    corner = result.provenance.slide.bounds[:2]
    assert min(corner) > 0 and (first.x, first.y) == pytest.approx(
        result.cells.centres[0] - corner, abs=0.05
    )


@pytest.mark.parametrize(
    ("change", "mpp", "code"),
    [
        (lambda rgb: rgb[::4, ::4], 2, "too_coarse"),
        (lambda rgb: ndimage.gaussian_filter(rgb, (4, 4, 0)), 0.5, "blurred"),
        (lambda rgb: ndimage.gaussian_filter(rgb, (12, 12, 0)), 0.5, "blurred"),
        (lambda rgb: np.full_like(rgb, GLASS), 0.5, "blank"),
        (lambda rgb: rgb[..., [1, 1, 1]], 0.5, "greyscale"),
    ],
)
def test_a_picture_that_is_unfit_gets_the_reason_and_no_count(
    lobule, carcinoma, tmp_path, change, mpp, code
):
    path = save(tmp_path / "a.png", change(carcinoma[:896, :896]))
    done = lobule("cells", path, "--mpp", mpp, "--out", tmp_path / "out")
    (row,) = summary(tmp_path / "out")
    assert LAYOUT.read(tmp_path / "out/a").why.code == code and row["reason"] in done.out
    assert row["cells"] == row["mean_area_um2"] == "" and "cannot assess" in done.out
    assert pl.read_csv(tmp_path / "out/a/cells.csv").is_empty()


def test_a_blurred_half_is_not_taken_for_tissue_without_cells(carcinoma, tmp_path):
    rgb = carcinoma[:896, :896].copy()
    rgb[:, 448:] = ndimage.gaussian_filter(rgb, (4, 4, 0))[:, 448:]
    result = find_cells(save(tmp_path / "a.png", rgb), mpp=0.5)
    assert result.record()["examined_mm2"] == pytest.approx(0.1, abs=0.015)
    assert "is blurred" in result.record()["notes"][0] and result.cells.centres[:, 0].max() < 513


def test_a_mask_keeps_to_its_area(field, tmp_path):
    mask = np.zeros((896, 896), np.uint8)
    mask[:448] = 255
    whole = find_cells(field, mpp=0.5).cells
    half = find_cells(field, mpp=0.5, mask=save(tmp_path / "mask.png", mask))
    assert half.cells.centres[:, 1].max() < 448
    assert len(half.cells) == pytest.approx((whole.centres[:, 1] < 448).sum(), rel=0.02)
    assert half.record()["examined_mm2"] == pytest.approx(0.448 * 0.224)


def test_within_tumour_keeps_to_the_maps_regions(carcinoma, tmp_path):
    rgb = carcinoma[:896, :1344].copy()
    rgb[:, 784:] = rgb[:, 784:] // 3 + 170
    field = save(tmp_path / "half.png", rgb)
    dark = darkness_model(tmp_path / "model", mpp=2, tile_px=56)
    options = {"mpp": 0.5, "tumour_model": dark, "within": "tumour"}
    mapped, result = analyse_slide(field, mpp=0.5, model=dark), find_cells(field, **options)
    assert 0.03 < mapped.tumour_area_mm2 < 0.2
    tumour = shapely.union_all([region.outline for region in mapped.regions])
    assert len(result.cells) > 100 and shapely.intersects_xy(tumour, *result.cells.centres.T).all()
    record = result.record()
    assert (
        record["examined_mm2"]
        == record["tumour_mm2"]
        == pytest.approx(mapped.tumour_area_mm2, rel=0.05)
    )
    regions = pl.read_csv(result.save(tmp_path / "out") / "regions.csv")
    assert regions["cells"].sum() == len(result.table().drop_nulls("region")) == record["cells"]
    pale = save(tmp_path / "pale.png", np.asarray(Image.open(field)) // 3 + 170)
    nothing = find_cells(pale, **options)
    assert nothing.summary.why.code == "no_tumour" and nothing.record()["cells"] is None


def test_a_manifest_is_carried_and_a_rerun_skips_what_is_done(lobule, field, tmp_path):
    (field.parent / "broken.png").write_bytes(field.read_bytes()[:500])
    manifest = field.with_name("list.csv")
    manifest.write_text(
        "file;mpp;patient;label\nfield.png;0,5;p1;malignant\nbroken.png;0,5;p2;benign\n"
    )
    out = field.parent / "out"
    assert lobule("cells", manifest, "--out", out).code == 1
    good, bad = summary(out)
    assert (good["patient"], good["mpp"], bad["label"], bad["cells"]) == ("p1", "0.5", "benign", "")
    before = contents(out)
    assert [one.skipped for one in count_cells(manifest, out).outcomes] == [True, False]
    assert contents(out) == before
    assert not count_cells(manifest, out, precision="full").outcomes[0].skipped
    assert len(count_cells(field.parent, tmp_path / "other", mpp=0.5).outcomes) == 2  # no overlay


def test_an_edited_table_and_a_maps_results_are_kept(lobule, field, tmp_path):
    out = tmp_path / "out"
    count_cells(field, out, mpp=0.5)
    (out / "field/cells.csv").write_text("mine")
    (again,) = count_cells(field, out, mpp=0.5).outcomes
    assert (out / "field/cells.csv").read_text() == "mine" and again.folder != out / "field"
    before = contents(out)
    refused = lobule("map", field, "--mpp", 0.5, "--out", out)
    assert refused.code == 2 and "summary.csv exists" in refused.err and contents(out) == before


def test_dask_gives_the_same_cells(field, tmp_path):
    with loopback_cluster(1) as cluster:
        count_cells(field, tmp_path / "out", mpp=0.5, scheduler=cluster.scheduler_address)
    here = find_cells(field, mpp=0.5).cells
    assert np.array_equal(read_cells(tmp_path / "out/field").centres, here.centres)


def test_each_command_refuses_the_others_model(lobule, tmp_path):
    path = save(tmp_path / "a.png", np.full((64, 64, 3), GLASS, np.uint8))
    for command, model in (("cells", SHIPPED_MODEL), ("map", SHIPPED_NUCLEI)):
        done = lobule(command, path, "--mpp", 0.5, "--model", model, "--out", tmp_path / "out")
        assert done.code == 2 and "nuclei" in done.err and done.err.count("\n") == 1
    with pytest.raises(InputError, match="tissue or tumour"):
        find_cells(path, mpp=0.5, within="stroma")


def test_no_map_is_made_unless_it_is_asked_for(lobule, field, tmp_path, monkeypatch):
    done = lobule("cells", field, "--mpp", 0.5, "--map-tumour", "--out", tmp_path / "out")
    assert "Within 0.2" in done.out and "mm² of tissue" in done.out
    monkeypatch.setattr("lobule.tumour.analysis.load_model", pytest.fail)
    result = find_cells(field, mpp=0.5)
    assert result.summary.map_decision is result.summary.tumour is None
    assert result.record()["cells"] == int(summary(tmp_path / "out")[0]["cells"])


def test_a_masks_outlines_and_classes_have_figures_of_their_own(field, tmp_path):
    drawn = [
        ("Left", "Tumor", shapely.box(0, 0, 256, 448)),
        ("Below", "Stroma", shapely.box(0, 448, 896, 896)),
        (None, "Tumor", shapely.box(448, 0, 896, 448)),
        (None, "Ignore*", shapely.box(0, 704, 896, 896)),
    ]
    features = [
        {
            "type": "Feature",
            "geometry": shape.__geo_interface__,
            "properties": {"name": name, "classification": {"name": kind}},
        }
        for name, kind, shape in drawn
    ]
    (mask := tmp_path / "mask.geojson").write_text(json.dumps(features))
    result = find_cells(field, mpp=0.5, mask=mask)
    folder, table = result.save(tmp_path / "out"), result.table()
    counts = [shapely.intersects_xy(one[2], result.cells.centres).sum() for one in drawn[:3]]
    regions = pl.read_csv(folder / "regions.csv")["name", "class", "cells", "examined_mm2"]
    assert regions.rows() == [
        ("Left", "Tumor", counts[0], 0.028672),
        ("Below", "Stroma", counts[1], 0.057344),
        ("Outline 3", "Tumor", counts[2], 0.050176),
    ]
    classes = pl.read_csv(folder / "classes.csv")["class", "cells"].rows()
    assert classes == [("Tumor", counts[0] + counts[2]), ("Stroma", counts[1])] and min(counts) > 50
    assert result.summary.tumour.cells == len(table.drop_nulls("region")) == classes[0][1]
    assert set(table["region"]) == {1, 3, None} and {1, 2, 3} <= set(table["outline"])


def test_the_area_stops_at_the_edge_of_each_core(shared):
    """Four cores of 0.6 mm."""
    result = find_cells(shared / "faults" / "microarray.jpg", mpp=1.011)
    assert result.record()["examined_mm2"] == pytest.approx(np.pi * 0.6**2, rel=0.02)


def test_a_band_around_an_outlined_tumour_is_searched_and_counted(field, tmp_path):
    tumour = shapely.box(320, 320, 576, 576)
    properties = {"classification": {"name": "Tumor"}}
    feature = {"type": "Feature", "geometry": tumour.__geo_interface__, "properties": properties}
    (mask := tmp_path / "mask.geojson").write_text(json.dumps([feature]))
    whole = find_cells(field, mpp=0.5).cells
    gaps = shapely.distance(shapely.points(whole.centres), tumour) / 2
    result = find_cells(field, mpp=0.5, mask=mask, band_um=100)
    figures, area = result.figures(), 4 * 0.128 * 0.1 + np.pi * 0.1**2
    assert figures["tumour_band_mm2"] == pytest.approx(area, rel=0.02)
    expected = whole.by_class((gaps > 0) & (gaps <= 100))["epithelial"] / area
    assert figures["epithelial_per_mm2_in_tumour_band"] == pytest.approx(expected, rel=0.05)
    assert LAYOUT.read(result.save(tmp_path / "out")).band == result.summary.band
    with pytest.raises(InputError, match="around the tumour"):
        find_cells(field, mpp=0.5, within="tumour", band_um=100)


def test_a_patients_slides_weigh_by_their_area_and_their_nuclei(carcinoma, field, tmp_path):
    save(field.with_name("small.png"), carcinoma[896:, :448])
    manifest = field.with_name("list.csv")
    manifest.write_text("file,patient\nfield.png,007\nsmall.png,7\n")
    count_cells(manifest, tmp_path / "out", mpp=0.5, workers=1)
    (row,) = pl.read_csv(tmp_path / "out/patients.csv").to_dicts()
    cells = pl.concat(
        pl.read_csv(tmp_path / f"out/{name}/cells.csv") for name in ("field", "small")
    )
    areas = cells.filter(pl.col("class") == "epithelial")["area_um2"]
    assert (row["slides"], row["cells"]) == (2, len(cells))
    assert row["epithelial_per_mm2"] == pytest.approx(len(areas) / (5 * 0.224**2), abs=0.1)
    assert row["mean_area_um2"] == pytest.approx(areas.mean(), rel=1e-4)
