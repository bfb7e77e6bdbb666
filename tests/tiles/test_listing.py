"""One folder never mixes two encoders, and CLAM and Trident find what is in it."""

import shutil
from functools import partial

import h5py
import numpy as np
import pytest
import tifffile

from lobule import InputError, open_slide, tile_slides
from tests.cohort.kit import contents, summary
from tests.slide_kit import scene, write_svs


@pytest.fixture
def embed(tmp_path, colour_encoder):
    options = {"tile_px": 50, "tile_mpp": 8, "model": colour_encoder, "workers": 1}
    return partial(tile_slides, out=tmp_path / "out", **options)


def listed(out):
    return {file.name: h5py.File(file)["features"][:] for file in out.glob("h5_files/*")}


def test_another_encoder_is_refused_unless_it_replaces_every_slide(embed, slide, tmp_path):
    other, out = shutil.copy(slide, tmp_path / "other.svs"), tmp_path / "out"
    embed(slide, normalise="none")
    before = contents(out)
    for change in ({"normalise": "half"}, {"normalise": "none", "tile_px": 40}):
        with pytest.raises(InputError, match=r"embeddings of scene\.svs from another encoder"):
            embed(other, **change)
    assert contents(out) == before
    embed([slide, other], normalise="half")
    assert np.array_equal(*listed(out).values())


def test_a_rerun_never_leaves_the_old_features_under_a_slides_name(embed, slide, tmp_path):
    out = tmp_path / "out"
    embed(slide, normalise="none")
    (out / "scene" / "tiles.csv").write_text("mine")  # so the new result needs another folder
    [outcome] = embed(slide, normalise="half").outcomes
    assert list(listed(out)) == [f"{outcome.folder.name}.h5"] != ["scene.h5"]
    slide.write_text("no longer a slide")
    assert embed(slide, normalise="none").outcomes[0].failed
    assert list(out.glob("*/scene*.h5")) == []


def test_trident_finds_an_ome_tiff_under_the_name_that_it_gives_it(embed, tmp_path):
    tifffile.imwrite(path := tmp_path / "a.ome.tif", scene(), tile=(64, 64))
    embed(path, normalise="none", mpp=8)
    with h5py.File(tmp_path / "out" / "features_colour" / "a.h5") as file:
        assert file["features"].shape == (48, 3) and file["coords"].attrs["patch_size_level0"] == 50
    assert list(listed(tmp_path / "out")) == [summary(tmp_path / "out")[0]["folder"] + ".h5"]


@pytest.mark.parametrize(("mpp", "has_level"), [(7.9, True), (4, False)])
def test_clams_extractor_cuts_the_same_area(embed, tmp_path, mpp, has_level):
    path = write_svs(tmp_path / "a.svs", [scene()], mpp)
    embed(path, normalise="none")
    with h5py.File(tmp_path / "out" / "h5_files" / "a.h5") as file:
        features = file["features"][:]
        assert ("patch_level" in file["coords"].attrs) == has_level
    with h5py.File(tmp_path / "out" / "patches" / "a.h5") as file, open_slide(path) as slide:
        level, side = (file["coords"].attrs[name] for name in ("patch_level", "patch_size"))
        cut = [slide.read((x, y, side, side), (side, side)).rgb for x, y in file["coords"]]
    assert level == 0 and np.mean(cut, axis=(1, 2)) / 255 == pytest.approx(features, abs=0.005)


def test_patches_that_clam_made_are_kept(embed, slide, tmp_path):
    (theirs := tmp_path / "out" / "patches" / "scene.h5").parent.mkdir(parents=True)
    theirs.write_text("theirs")
    assert embed(slide, normalise="none").summary.exists() and theirs.read_text() == "theirs"
