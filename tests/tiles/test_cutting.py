import csv
import json

import h5py
import numpy as np
import openslide
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from lobule import InputError, analyse_slide, cut_tiles
from lobule.tissue.grid import Axis
from tests.slide_kit import (
    GLASS,
    darkness_model,
    enlarged,
    save,
    scene,
    spoil_tile,
    write_scn,
    write_svs,
)

SMALL = {"tile_px": 50, "tile_mpp": 8}


def grid(left, top, right, bottom, step=50):
    return [[x, y] for y in range(top, bottom, step) for x in range(left, right, step)]


def test_pictures_are_the_slides_own_pixels(slide, tmp_path):
    cut_tiles(slide, **SMALL).save(out := tmp_path / "out")
    rows = list(csv.DictReader((out / "tiles.csv").read_text().splitlines()))
    assert [[int(row["x"]), int(row["y"])] for row in rows] == grid(50, 50, 450, 350)
    assert len(list(out.glob("x*.png"))) == 48
    for row in rows:
        x, y = int(row["x"]), int(row["y"])
        picture = np.asarray(Image.open(out / row["picture"]))
        np.testing.assert_array_equal(picture, scene()[y : y + 50, x : x + 50])


@pytest.mark.parametrize("mpp", [4, 4.3, 8])
def test_clam_and_trident_would_cut_the_same_tiles(tmp_path, mpp):
    path = write_scn(tmp_path / "leica.scn", enlarged(scene(), 2), mpp, offset=(300, 140))
    tiles = cut_tiles(path, **SMALL, format="jpeg").save(tmp_path / "out")
    with h5py.File(tmp_path / "out" / "tiles.h5") as file:
        coords, said = file["coords"][:], dict(file["coords"].attrs)
    assert coords.dtype == np.int64 and len(coords) > 30
    side = round(said["patch_size"] * said["level0_magnification"] / said["target_magnification"])
    assert side == said["patch_size_level0"] == round(50 * 8 / mpp)
    assert said.get("patch_level") == (0 if side == said["patch_size"] else None)
    with openslide.OpenSlide(path) as other:
        assert other.dimensions == (said["level0_width"], said["level0_height"])
        for index, ours in tiles.pictures():
            theirs = other.read_region(coords[index].tolist(), 0, (side, side)).convert("RGB")
            theirs = np.asarray(theirs.resize((50, 50), Image.Resampling.LANCZOS), int)
            assert np.abs(theirs - ours)[3:-3, 3:-3].max() <= 2


def test_within_tumour_or_a_mask(slide, tmp_path):
    tumour = {"within": "tumour", "tumour_model": darkness_model(tmp_path / "model")}
    (region,) = analyse_slide(slide, model=tumour["tumour_model"]).regions
    coords = cut_tiles(slide, **SMALL, **tumour).coords.tolist()
    for x, y in grid(0, 0, 500, 400):
        share = region.outline.intersection(shapely.box(x, y, x + 50, y + 50)).area / 50**2
        assert ([x, y] in coords) == (share > 0.5) or abs(share - 0.5) < 0.1
    assert len(coords) >= 10
    mask = tmp_path / "mask.geojson"
    mask.write_text(shapely.to_geojson(shapely.box(0, 0, 150, 150)))
    assert cut_tiles(slide, **SMALL, mask=mask).coords.tolist() == grid(50, 50, 150, 150)
    assert len(cut_tiles(slide, **SMALL, mask=mask, min_tissue=0)) == 9


def test_no_tiles_is_a_result_with_a_reason(slide, tmp_path, colour_encoder):
    model = darkness_model(tmp_path / "model")
    blank = write_svs(tmp_path / "blank.svs", [np.full((400, 400, 3), GLASS, np.uint8)], 8)
    stroma = write_svs(tmp_path / "stroma.svs", [scene()[260:350, 50:450].copy()], 8)
    for path, options, code in [
        (blank, SMALL | {"model": colour_encoder, "normalise": "none"}, "blank"),
        (slide, {"tile_px": 450, "tile_mpp": 8}, "too_small"),
        (blank, SMALL | {"within": "tumour", "tumour_model": model}, "tumour_unknown"),
        (stroma, SMALL | {"within": "tumour", "tumour_model": model}, "no_tumour"),
    ]:
        record = cut_tiles(path, **options).save(tmp_path / code).record()
        assert (record["tiles"], record["why"]["code"]) == (0, code)


def test_overlap(slide):
    coords = cut_tiles(slide, tile_px=40, tile_mpp=8, overlap=0.25).coords
    assert set(np.diff(np.unique(coords))) == {30}


@given(st.integers(1, 500), st.integers(1, 60), st.integers(1, 60))
def test_a_regular_axis_has_every_whole_tile(length, side, stride):
    expected = [start for start in range(0, length, stride) if start + side <= length]
    assert Axis.regular(length, side, stride).starts.tolist() == expected


@pytest.mark.parametrize("threads", [1, 3])
def test_each_embedding_belongs_to_its_coordinates(slide, colour_encoder, mean_colours, threads):
    tiles = cut_tiles(slide, **SMALL, model=colour_encoder, normalise="half", threads=threads)
    assert len(tiles) == 48
    np.testing.assert_allclose(tiles.features, 2 * mean_colours(tiles.coords, 50) - 1, atol=1e-5)


def test_damaged_tiles_are_left_out_and_counted(tmp_path, colour_encoder):
    path = write_svs(tmp_path / "a.svs", [enlarged(scene(), 4), scene()], 2, tile=256)
    spoil_tile(path, 8 * 2 + 2)  # of level 0 alone, so that finding the tissue does not meet it
    fine = {"tile_px": 256, "tile_mpp": 2}
    pictures = cut_tiles(path, **fine).save(tmp_path / "out")
    embedded = cut_tiles(path, **fine, model=colour_encoder, normalise="none")
    assert pictures.coords.tolist() == embedded.coords.tolist()
    assert [512, 512] not in pictures.coords.tolist() and np.isfinite(embedded.features).all()
    record = json.loads((tmp_path / "out" / "tiles.json").read_text())
    assert record["damaged"] == embedded.damaged > 0
    assert record["tiles"] == len(list((tmp_path / "out").glob("x*.png"))) > 10


def test_a_replaced_slide_gives_no_pictures(tmp_path):
    tiles = cut_tiles(save(tmp_path / "a.png", scene()), mpp=8, **SMALL)
    assert len(list(tiles.pictures())) == 48
    save(tmp_path / "a.png", scene()[::-1].copy())
    with pytest.raises(InputError, match="has changed"):
        tiles.save(tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"tile_px": 0}, "--tile-px must be"),
        ({"tile_mpp": float("nan")}, "--tile-mpp must be"),
        ({"tile_mpp": 0.5}, "too coarse"),
        ({"overlap": 50}, "--overlap must be"),
        ({"min_tissue": 50}, "--min-tissue must be"),
        ({"format": "gif"}, "png or jpeg"),
        ({"threshold": 0.3}, "--within tumour"),
        ({"normalise": "half"}, "give --model"),
    ],
)
def test_wrong_options_are_named(slide, options, words):
    with pytest.raises(InputError, match=words):
        cut_tiles(slide, **options)
