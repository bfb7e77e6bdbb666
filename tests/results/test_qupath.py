"""QuPath shows a photograph's pixels as they are stored, so outlines must lie on those."""

import json

import numpy as np
import pytest
import shapely
from PIL import ExifTags, Image

from lobule import analyse_slide, find_cells
from tests.slide_kit import darkness_model, scene


def turned(path, rgb, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(rgb).save(path, exif=exif, quality=98)
    return path


def shapes(collection):
    return [shapely.geometry.shape(one["geometry"]) for one in collection["features"]]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_outlines_and_masks_lie_on_the_stored_pixels(tmp_path, orientation):
    picture = turned(tmp_path / "a.jpg", scene(), orientation)
    options = {"mpp": 8, "model": darkness_model(tmp_path / "model")}
    result = analyse_slide(picture, **options)
    saved = result.save(tmp_path / "out")
    for collection in (json.loads((saved / "regions.geojson").read_bytes()), result.geojson()):
        [outline] = shapes(collection)
        assert outline.bounds == pytest.approx((100, 100, 300, 250), abs=26)
    assert type(result).load(saved).geojson() == result.geojson()

    mask = tmp_path / "mask.geojson"
    mask.write_text(shapely.to_geojson(shapely.box(100, 100, 300, 250)))
    assert analyse_slide(picture, mask=mask, **options).tumour_share > 0.9


def test_nuclei_lie_on_the_stored_pixels(carcinoma, tmp_path):
    rgb = carcinoma[:448, :896]
    folder = find_cells(turned(tmp_path / "a.jpg", rgb, 6), mpp=0.5).save(tmp_path / "out")
    nuclei = shapes(json.loads((folder / "cells.geojson").read_bytes()))
    x, y = shapely.get_coordinates(shapely.centroid(nuclei)).astype(int).T
    assert len(nuclei) > 200 and np.mean(rgb[y, x, 0]) < rgb[..., 0].mean() - 30
