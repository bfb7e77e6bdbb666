import json
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pytest

from lobule import tile_slides
from lobule.cohort.inputs import list_entries
from lobule.tiles.storage import LAYOUT
from tests.cohort.kit import summary
from tests.slide_kit import save, scene


@pytest.fixture
def run(lobule, tmp_path):
    return partial(lobule, "tiles", "--out", tmp_path / "out", "--tile-px", 50, "--tile-mpp", 8)


def test_a_manifest_gives_one_folder_of_features(
    run, slide, tmp_path, colour_encoder, mean_colours
):
    save(tmp_path / "photo.png", scene())
    (tmp_path / "broken.svs").write_text("no slide")
    manifest = tmp_path / "list.csv"
    manifest.write_text("file,mpp,site\nscene.svs,,A\nphoto.png,8,B\nbroken.svs,,C\n")
    done = run(manifest, "--model", colour_encoder, "--normalise", "none")
    assert done.code == 1 and "48 tiles of tissue" in done.out and "broken.svs" in done.err
    rows = [(row["tiles"], row["features"], row["site"]) for row in summary(tmp_path / "out")]
    assert rows == [("48", "3", "A"), ("48", "3", "B"), ("", "", "C")]
    (tmp_path / "out").rename(moved := tmp_path / "moved")
    assert sorted(file.name for file in (moved / "h5_files").iterdir()) == ["photo.h5", "scene.h5"]
    with h5py.File(moved / "h5_files" / "photo.h5") as file:
        assert (file["features"].dtype, file["features"].attrs["encoder"]) == (np.float32, "colour")
        np.testing.assert_allclose(file["features"], mean_colours(file["coords"], 50), atol=1e-5)


def test_a_rerun_does_only_what_changed(run, slide, tmp_path, colour_encoder):
    def is_skipped(*options):
        (record,) = json.loads(run(slide, "--json", *options).out)
        return record["skipped"]

    out, encoder = tmp_path / "out", ("--model", colour_encoder, "--normalise")
    assert [is_skipped(*encoder, how) for how in ("none", "none", "half")] == [False, True, False]
    assert [is_skipped(), is_skipped()] == [False, True]
    assert list((out / "h5_files").iterdir()) == []
    assert not is_skipped("--format", "jpeg")
    assert [len(list(out.glob(f"*/x*.{kind}"))) for kind in ("png", "jpg")] == [0, 48]
    assert [entry.path for entry in list_entries([tmp_path])[0]] == [slide]


def test_features_are_copied_where_there_are_no_links(slide, tmp_path, colour_encoder, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(Path, "symlink_to", refuse)
    for normalise in ("none", "half"):
        tile_slides(
            slide, tmp_path, tile_px=50, tile_mpp=8, model=colour_encoder, normalise=normalise
        )
    copy, source = tmp_path / "h5_files" / "scene.h5", tmp_path / "scene" / "tiles.h5"
    assert copy.read_bytes() == source.read_bytes()


def test_on_dask(slide, tmp_path, colour_encoder):
    distributed = pytest.importorskip("distributed")
    options = {"tile_px": 50, "tile_mpp": 8, "model": colour_encoder, "normalise": "none"}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        cohort = tile_slides(slide, tmp_path / "out", scheduler=cluster, **options)
    assert [outcome.record["tiles"] for outcome in cohort.outcomes] == [48]


def test_an_encoders_scaling_is_never_guessed(run, slide, colour_encoder):
    done = run(slide, "--model", colour_encoder)
    assert done.code == 2 and "--normalise" in done.err and done.err.count("\n") == 1


def test_version_1_opens():
    stored = LAYOUT.read(Path(__file__).parents[1] / "stored" / "tiles-1")
    assert (stored.provenance.settings["tile_px"], stored.provenance.model.name) == (50, "colour")
