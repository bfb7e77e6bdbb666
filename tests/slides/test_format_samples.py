import json

import numpy as np
import openslide
import pytest
import tifffile
from PIL import Image

from lobule import open_slide
from tests.slide_kit import darkness_model


@pytest.fixture
def formats(shared):
    return shared / "images" / "formats"


@pytest.fixture
def run_map(lobule, tmp_path):
    model = darkness_model(tmp_path / "model")
    return lambda *words: lobule("map", *words, "--out", tmp_path / "out", "--model", model)


def test_inspect(lobule, formats):
    shown = lobule("inspect", formats / "cmu-1-small-region.svs")
    assert shown.code == 0
    assert all(text in shown.out for text in ("2220 x 2967", "0.499 µm", "aperio metadata"))
    facts = json.loads(lobule("inspect", formats / "boxes.tiff", "--json").out)
    assert [level["width"] for level in facts["levels"]] == [300, 150, 75, 37]
    assert facts["mpp"] is None and "--mpp" in facts["scale_problem"]


def test_no_output_carries_the_label_or_the_files_text(run_map, formats, tmp_path):
    path = formats / "cmu-1-small-region.svs"
    assert run_map(path).code == 0
    folder = tmp_path / "out" / path.stem
    assert "CPAPERIOCS" not in (folder / "result.json").read_text()
    pictures = {file.name for file in folder.iterdir() if file.suffix in (".png", ".jpg")}
    assert pictures == {"overlay.png", "mask.png", "thumbnail.jpg", "closeups.jpg"}
    thumbnail = Image.open(folder / "thumbnail.jpg")
    tissue = Image.fromarray(tifffile.imread(path)).resize(thumbnail.size)
    assert abs(np.asarray(thumbnail, int) - tissue).mean() < 8


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("tcga-cr-7395-01a-01-ts1.svs", "states no scale"),
        ("CMU-1-Small-Region.jpeg.tiff", "0.00499"),
        ("boxes.tiff", "72 dots per inch"),
    ],
)
def test_without_a_true_scale_map_asks_for_one(run_map, formats, name, cause):
    refused = run_map(formats / name)
    assert refused.code == 2 and refused.err.count("\n") == 1
    assert cause in refused.err and "--mpp" in refused.err


@pytest.mark.parametrize(
    "name",
    ["tcga-cr-7395-01a-01-ts1.svs", "CMU-1-Small-Region.webp.tiff", "cmu-1-small-region.svs"],
)
def test_real_tissue_is_assessed(run_map, formats, name):
    (record,) = json.loads(run_map(formats / name, "--mpp", 0.5, "--json").out)
    assert record["decision"] != "cannot_assess" and record["tissue_area_mm2"] > 0.5


@pytest.mark.parametrize("name", ["CMU-1-Small-Region.webp.tiff", "pyramid.ome.tiff"])
def test_what_openslide_refuses_opens(formats, name):
    with open_slide(formats / name) as slide:
        rgb = slide.read(slide.bounds, (slide.width, slide.height)).rgb
    np.testing.assert_array_equal(rgb, tifffile.imread(formats / name))


@pytest.mark.parametrize("name", ["boxes_0.dcm", "boxes_1.dcm", "sm_image.dcm", "small.svs"])
def test_too_small_to_assess(run_map, formats, name):
    (record,) = json.loads(run_map(formats / name, "--json").out)
    assert record["decision"] == "cannot_assess" and "too small" in record["reason"]


def test_a_dicom_series_is_one_slide(formats):
    assert len(open_slide(formats / "boxes_1.dcm").files) == 2


def test_a_scanners_jpeg_tiles_are_decoded_as_openslide_decodes_them(formats):
    path = formats / "cmu-1-small-region.svs"
    oracle = openslide.OpenSlide(path).read_region((900, 1000), 0, (700, 700))
    with open_slide(path) as slide:
        assert slide.format == "aperio" and len(slide.levels) == 1 and not slide.notes
        rgb = slide.read((900, 1000, 700, 700), (700, 700)).rgb
    assert abs(rgb - np.asarray(oracle, int)[..., :3]).max() <= 1
