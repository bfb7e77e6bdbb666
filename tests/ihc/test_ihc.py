"""`lobule ihc` on drawn immunostains, whose nuclei are known."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import shapely
from PIL import Image, ImageDraw
from scipy import ndimage
from scipy.spatial import KDTree

from lobule import score_ihc
from lobule.ihc.result import LAYOUT, read_stained_nuclei
from lobule.slides.phantom.immunostain import BROWN, tumour
from lobule.slides.phantom.textures import draw_textures
from tests.cohort.kit import summary
from tests.slide_kit import GLASS, save

SIDE = 1024


@cache
def drawn(share, brown=BROWN, in_cytoplasm=False):
    """The pixels, the tumour nuclei, and the percentage of them that is brown."""
    image, cells, is_brown = tumour(np.random.default_rng(0), share, brown, in_cytoplasm)
    places = np.c_[cells.real, cells.imag]
    shown = ((places >= 0) & (places < SIDE)).all(axis=1)
    return np.asarray(image)[:SIDE, :SIDE], places[shown], 100 * is_brown[shown].mean()


def scored(tmp_path, rgb, marker="ki67", **options):
    return score_ihc(save(tmp_path / "a.png", rgb), marker, **{"mpp": 0.5} | options)


def restained(rgb, depth):
    return (243 * (rgb / 243) ** depth).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("share", [0, 0.05, 0.3, 0.8, 1])
def test_the_percentage_is_that_of_the_tumour_alone(tmp_path, share):
    rgb, places, percent = drawn(share)
    result = scored(tmp_path, rgb)
    nuclei = result.detections
    assert result.figures()["percent_positive"] == pytest.approx(percent, abs=1 + percent / 16)
    assert (KDTree(nuclei.centres[nuclei.is_counted]).query(places)[0] < 6).mean() > 0.9
    assert (~nuclei.is_counted).sum() > 80


@pytest.mark.parametrize(
    "change",
    [
        lambda rgb: restained(rgb, 0.5),
        lambda rgb: restained(rgb, 1.6),
        lambda rgb: (rgb * (0.92, 0.88, 0.72)).astype(np.uint8),
    ],
    ids=["pale", "deep", "yellow lamp"],
)
def test_another_batch_needs_no_other_setting(tmp_path, change):
    rgb, _, percent = drawn(0.3)
    figures = scored(tmp_path, change(rgb)).figures()
    assert figures["percent_positive"] == pytest.approx(percent, abs=3)


def test_black_nuclei_are_not_taken_for_lettering(tmp_path):
    picture = Image.fromarray(drawn(0)[0][:320, :320])
    places = [(60, 70), (160, 230), (250, 110)]
    for x, y in places:
        ImageDraw.Draw(picture).ellipse((x - 5, y - 13, x + 5, y + 13), (6, 3, 8))
    nuclei = scored(tmp_path, np.asarray(picture)).detections
    is_black = nuclei.measured("dab") > 0.6
    assert KDTree(nuclei.centres[is_black]).query(places)[0].max() < 8


def test_the_files_agree_and_the_limit_is_recorded(lobule, tmp_path):
    path, out = save(tmp_path / "a.png", drawn(0.3)[0]), tmp_path / "out"
    arguments = "ihc", path, "--marker", "ER", "--mpp", 0.5, "--out", out
    done = lobule(*arguments)
    (row,), table = summary(out), pl.read_csv(out / "a/ihc.csv")
    counts = [int((table["class"] == name).sum()) for name in ("weak", "moderate", "strong")]
    total = sum(counts) + int(row["negative"])
    assert done.code == 0 and "no labelled test" in done.out and "in situ" in done.out
    assert int(row["positive"]) == sum(counts) and row["positive_from"] == "0.1"
    assert float(row["h_score"]) == pytest.approx(np.dot(counts, [100, 200, 300]) / total, abs=0.06)
    assert float(row["hotspot_percent_positive"]) > float(row["percent_positive"])
    features = json.loads((out / "a/ihc.geojson").read_bytes())["features"]
    browns = [one["properties"]["measurements"]["dab"] for one in features]
    assert browns == pytest.approx(table["dab"].to_list(), abs=1e-3)
    assert Image.open(out / "a/overlay.png").width > 1000 and (out / "a/hotspot.geojson").exists()

    moved = read_stained_nuclei(out / "a").graded(0.7)
    lobule(*arguments, "--positive-from", 0.7)
    (row,) = summary(out)
    assert 0 < int(row["positive"]) == moved.is_positive.sum() < sum(counts)
    assert row["positive_from"] == "0.7" and row["weak"] == row["moderate"] == "0"
    again = score_ihc(path, "er", mpp=0.5).with_limit(0.7).figures()
    assert again["h_score"] == float(row["h_score"])


def test_a_weak_receptor_stays_positive_beside_a_strong_control(tmp_path):
    weak, glass = drawn(0.8, (180, 160, 150)), np.full((SIDE, 700, 3), GLASS, np.uint8)
    result = scored(tmp_path, np.hstack([weak[0], glass, drawn(0.3, (50, 20, 8))[0]]), "er")
    section, control = result.pieces
    assert section["percent_positive"] == pytest.approx(weak[2], abs=8)
    assert control["percent_positive"] == pytest.approx(drawn(0.3)[2], abs=3)
    assert section["weak"] > 5 * section["strong"] and control["strong"] > 5 * control["weak"]
    assert "if one is a control" in result.notes[-1]
    assert pl.read_csv(result.save(tmp_path / "out") / "pieces.csv")["piece"].to_list() == [*"AB"]


def test_each_outline_has_its_own_score(tmp_path):
    rgb = np.vstack([drawn(0.05)[0][:512], drawn(0.8)[0][512:]])
    boxes = [(0, 0, SIDE, 500), (0, 524, SIDE, SIDE), (0, 0, 64, 64)]
    features = [
        {"type": "Feature", "geometry": shapely.box(*box).__geo_interface__, "properties": {}}
        for box in boxes
    ]
    (mask := tmp_path / "mask.geojson").write_text(json.dumps(features))
    folder = scored(tmp_path, rgb, mask=mask).save(tmp_path / "out")
    low, high, tiny = pl.read_csv(folder / "regions.csv").to_dicts()
    assert low["percent_positive"] < 10 and high["percent_positive"] > 70
    assert tiny["percent_positive"] is None and "too few" in tiny["reason"]


@pytest.mark.parametrize(
    ("picture", "mpp", "code"),
    [
        (lambda: np.asarray(draw_textures(np.random.default_rng(0))["mass"])[:700], 0.5, "h_and_e"),
        (lambda: drawn(0.9, in_cytoplasm=True)[0], 0.5, "not_nuclear"),
        (lambda: ndimage.gaussian_filter(drawn(0.3)[0], (5, 5, 0)), 0.5, "blurred"),
        (lambda: ndimage.gaussian_filter(drawn(0.3)[0], (14, 14, 0)), 0.5, "blurred"),
        (lambda: np.full((512, 512, 3), GLASS, np.uint8), 0.5, "blank"),
        (lambda: drawn(0.3)[0][..., [1, 1, 1]], 0.5, "greyscale"),
        (lambda: drawn(0.3)[0][::4, ::4], 2, "too_coarse"),
        (lambda: drawn(0.3)[0][:160, :160], 0.5, "too_few_nuclei"),
    ],
)
def test_what_cannot_be_scored_gets_the_reason(tmp_path, picture, mpp, code):
    result = scored(tmp_path, picture(), "pr", mpp=mpp)
    record = result.record()
    assert record["why"]["code"] == code and record["reason"] in result.sentences()[0]
    assert record["percent_positive"] is record["h_score"] is record["allred"] is None
    result.save(tmp_path / "out")


def test_real_h_and_e_is_refused(carcinoma, tmp_path):
    assert scored(tmp_path, carcinoma).refusal.code == "h_and_e"


@pytest.mark.parametrize(
    "words", [("--marker", "her2"), ("--marker", "er", "--positive-from", "nan"), ()]
)
def test_a_wrong_option_gets_one_line(lobule, tmp_path, words):
    done = lobule("ihc", save(tmp_path / "a.png", drawn(0.3)[0]), "--out", tmp_path / "o", *words)
    assert done.code == 2 and done.err.count("\n") == 1 and not (tmp_path / "o").exists()


def test_a_patients_nuclei_are_added_up(lobule, tmp_path):
    save(tmp_path / "a.png", drawn(0.05)[0][:600])
    save(tmp_path / "b.png", drawn(0.8)[0][:300])
    rows = ("a.png,P1", "b.png,p1", "b.png,P1", "gone.png,P2")
    (manifest := tmp_path / "list.csv").write_text("\n".join(("file,Patient ID", *rows)))
    lobule(
        "ihc", manifest, "--marker", "ki67", "--mpp", 0.5, "--workers", 1, "--out", tmp_path / "o"
    )
    slides = pl.read_csv(tmp_path / "o/summary.csv")[:2]["positive", "negative"].sum().row(0)
    first, second = pl.read_csv(tmp_path / "o/patients.csv").to_dicts()
    assert (first["slides"], first["positive"], first["negative"]) == (2, *slides)
    assert first["percent_positive"] == pytest.approx(100 * slides[0] / sum(slides), abs=0.01)
    assert (second["patient"], second["assessed"], second["positive"]) == ("P2", 0, None)


def test_a_result_of_version_1_opens():
    folder = Path(__file__).parents[1] / "stored" / "ihc-result-1"
    nuclei, record = read_stained_nuclei(folder), json.loads((folder / "ihc.json").read_bytes())
    assert LAYOUT.read(folder).provenance.settings["marker"] == "ki67"
    assert nuclei.graded(record["positive_from"]).is_positive.sum() == record["positive"] > 0


def test_the_network_adapts_to_corrected_dots(lobule, tmp_path):
    """Its own table comes back with every lymphocyte marked as a negative tumour nucleus."""
    for number in range(3):
        rgb = drawn(0.3)[0][340 * number :][:340]
        path = save(tmp_path / f"data/p{number}/a.png", rgb)
        table = score_ihc(path, "ki67", mpp=0.5).table()
        table.with_columns(pl.col("class").replace("lymphocyte", "negative")).write_csv(
            path.with_suffix(".csv")
        )
    words = "--method", "nuclei", "--from", "shipped", "--mpp", 0.5, "--epochs", 2
    assert lobule("train", tmp_path / "data", *words, "--out", tmp_path / "mine").code == 0
    before, after = (
        scored(tmp_path, drawn(0.3)[0], model=one).detections.by_class()["lymphocyte"]
        for one in (None, tmp_path / "mine")
    )
    assert after < before / 2
