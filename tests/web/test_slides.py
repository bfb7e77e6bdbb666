import io
import json
import shutil

import numpy as np
import openslide
import pytest
import tifffile
from openslide.deepzoom import DeepZoomGenerator
from PIL import Image

from benchmarks.mongod import MONGOD, running_mongod
from benchmarks.served import Client, serving
from lobule import analyse_slide, open_slide
from lobule.slides.phantom import write_phantom
from lobule.web.viewer.tiles import QUALITY, TILE_PX, Pyramid
from tests import slide_kit


def pixels(jpeg):
    return np.asarray(Image.open(io.BytesIO(jpeg)), float)


def smooth(width, height):
    y, x = np.mgrid[:height, :width]
    waves = [np.sin(x / 60), np.sin(y / 70), np.sin((x + y) / 90)]
    return (128 + 120 * np.stack(waves, axis=-1)).astype(np.uint8)


def uneven_pyramid(path):
    whole = Image.fromarray(smooth(2307, 1203))
    levels = [np.asarray(whole.resize((2307 // n, 1203 // n))) for n in (1, 4)]
    return slide_kit.write_svs(path.with_suffix(".svs"), levels, 0.5)


def offset_bounds(path):
    return slide_kit.write_scn(path.with_suffix(".scn"), smooth(1100, 700), 1, offset=(301, 77))


@pytest.mark.parametrize("write", [uneven_pyramid, offset_bounds])
def test_tiles_match_deep_zooms(tmp_path, write):
    assert_tiles_match(write(tmp_path / "slide"))


@pytest.mark.parametrize("name", ["cmu-1-small-region", "tcga-cr-7395-01a-01-ts1", "small"])
def test_a_scanners_tiles_match_deep_zooms(shared, name):
    assert_tiles_match(shared / "images" / "formats" / f"{name}.svs", top_only=True)


def assert_tiles_match(path, top_only=False):
    oracle = DeepZoomGenerator(openslide.OpenSlide(path), TILE_PX, overlap=0, limit_bounds=True)
    with open_slide(path) as slide:
        pyramid = Pyramid(slide)
        assert pyramid.top_level == oracle.level_count - 1
        assert pixels(pyramid.tile(0, 0, 0)).shape == (1, 1, 3)
        for level in range(pyramid.top_level if top_only else 9, oracle.level_count):
            places = list(np.ndindex(oracle.level_tiles[level]))
            for place in places[:: 1 + len(places) // 20]:
                ours = pixels(pyramid.tile(level, *place))
                assert ours.shape[1::-1] == oracle.get_tile_dimensions(level, place)
                theirs = oracle.get_tile(level, place).resize(ours.shape[1::-1])
                jpeg = io.BytesIO()
                pyramid.slide.to_srgb(theirs).save(jpeg, "JPEG", quality=QUALITY)
                assert np.abs(ours - pixels(jpeg.getvalue())).mean() < 4, (level, place)


def test_a_damaged_tile_leaves_the_rest_in_view(tmp_path):
    path = slide_kit.write_svs(tmp_path / "a.svs", [rgb := smooth(512, 512)], 0.5)
    slide_kit.spoil_tile(path, 5)
    with open_slide(path) as slide:
        tile = pixels(Pyramid(slide).tile(9, 0, 0))
    assert tile[140:240, 140:240].min() > 250
    assert np.abs(tile - rgb)[270:].mean() < 3


def test_a_pictures_comment_reaches_no_tile_or_result(tmp_path):
    Image.fromarray(slide_kit.scene()).save(path := tmp_path / "a.jpg", comment=b"Jane Roe")
    with open_slide(path) as slide:
        pyramid = Pyramid(slide)
        tiles = [pyramid.tile(pyramid.top_level - n, 0, 0) for n in range(3)]
    saved = analyse_slide(path, mpp=2).save(tmp_path / "result")
    made = [*tiles, *(file.read_bytes() for file in saved.iterdir())]
    assert b"Jane Roe" in path.read_bytes() and not any(b"Jane Roe" in one for one in made)


def test_the_label_is_never_served(api, tmp_path):
    path = write_phantom(tmp_path / "labelled.svs", 600, 500, mpp=8)
    green = np.full((500, 500, 3), (0, 255, 0), np.uint8)
    label = {"description": "Aperio\nlabel 500x500", "subfiletype": 1, "metadata": None}
    tifffile.imwrite(path, green, append="force", **label)
    assert "label" in openslide.OpenSlide(path).associated_images
    slide = (
        f"/cases/{api.ok('POST', '/slides', path.read_bytes(), name=path.name)['case']}/slides/1"
    )
    top = api.ok("GET", slide)["top_level"]
    for level in range(top + 1):
        assert pixels(api.ok("GET", f"{slide}/tiles/{level}/0_0.jpg"))[..., 0].mean() > 150
    for place in (f"{top + 1}/0_0", "-1/0_0", f"{top}/2_0", f"{top}/-1_0"):
        assert api.send("GET", f"{slide}/tiles/{place}.jpg").status == 404


@pytest.fixture
def mapped(api):
    case = api.ok("POST", "/folder/open", {"path": "two masses.scn"})["case"]
    api.analyse(case)
    return f"/cases/{case}/slides/1"


def test_a_folders_slide_is_mapped_as_the_library_maps_it_and_is_not_copied(api, lab, mapped):
    expected = analyse_slide(lab / "slides/two masses.scn", model=lab / "model")
    review, heat = api.ok("GET", f"{mapped}/review"), api.ok("GET", f"{mapped}/map")
    assert review["tumour_area_mm2"] == expected.tumour_area_mm2 == pytest.approx(2.88, rel=0.3)
    np.testing.assert_allclose(np.array(heat["values"], float), expected.map.values.ravel())
    assert not list((lab / "store").rglob("*.scn"))
    assert api.ok("POST", "/folder/open", {"path": "two masses.scn"})["case"] in mapped


def test_measurements_follow_verdicts_and_trying_a_threshold_keeps_them(api, mapped):
    before = api.ok("GET", f"{mapped}/review")
    after = api.ok("PATCH", f"{mapped}/review", {"verdicts": {1: "reject"}})
    assert after["tumour_area_mm2"] == before["regions"][1]["area_mm2"]
    assert [region["verdict"] for region in after["regions"]] == ["reject", None]
    assert api.ok("GET", f"{mapped}/review", threshold=0.9)["regions"][0]["verdict"] is None
    assert api.ok("GET", f"{mapped}/review") == after
    stale = {"verdicts": {1: "accept"}, "revision": before["revision"]}
    assert api.send("PATCH", f"{mapped}/review", stale).status == 409
    assert api.send("GET", f"{mapped}/review", threshold="nan").status == 422


def test_training_reads_the_exported_verdicts(api, lab, mapped, tmp_path):
    from lobule.datasets.labels import tumour_labels
    from lobule.training import annotated_tiles
    from lobule.training.patches import find_pictures

    assert api.send("GET", f"{mapped}/verdicts.geojson").status == 422
    slide = shutil.copy(lab / "slides/two masses.scn", tmp_path)

    def exported(verdicts):
        api.ok("PATCH", f"{mapped}/review", {"verdicts": verdicts})
        reply = api.send("GET", f"{mapped}/verdicts.geojson")
        assert reply.headers.get_filename() == "two masses.geojson"
        (tmp_path / reply.headers.get_filename()).write_bytes(reply.content)
        [item] = find_pictures(tmp_path, independent=True).items
        outlines = tmp_path / item.annotations
        return list(annotated_tiles.cut_tiles(slide, outlines, 50, 8, None, rest=False))

    assert {label for _, label, _ in exported({1: "accept"})} == {"tumor"}
    tiles = exported({2: "reject"})
    assert tumour_labels(sorted({label for _, label, _ in tiles})) == ("tumor",)
    for place, label, tile in tiles:
        assert tile[..., 0].mean() < 0.8 * 255, "the outline has left the dark mass"
        assert (label == "tumor") == (int(place[2:].partition("&")[0]) < 800)
    assert len(json.loads((tmp_path / "two masses.geojson").read_text())["features"]) == 2
    assert {label for _, label, _ in tiles} == {"tumor", "other"}


def test_a_missing_scale_is_asked_for_and_a_wrong_one_can_be_put_right(api):
    case = api.ok("POST", "/folder/open", {"path": "2026/field.png"})["case"]
    slide = f"/cases/{case}/slides/1"
    assert api.ok("GET", slide)["mpp"] is None
    api.analyse(case)
    assert api.ok("GET", f"/cases/{case}")["case"]["attachments"][0]["finding"]["needs_scale"]
    assert api.send("PUT", f"{slide}/scale", {"mpp": 400}).status == 422
    areas = []
    for mpp in (4, 8):
        api.ok("PUT", f"{slide}/scale", {"mpp": mpp})
        api.analyse(case)
        areas.append(api.ok("GET", f"{slide}/review")["tissue_area_mm2"])
    assert areas[1] == pytest.approx(4 * areas[0], rel=0.35)


@pytest.mark.parametrize(("name", "content"), [("a.svs", b""), ("a.png", b"text"), ("a.csv", b"1")])
def test_an_upload_that_is_no_slide_leaves_no_case(api, name, content):
    reply = api.send("POST", "/slides", content, name=name)
    assert reply.status == 422
    assert reply.json()["detail"].startswith(name)
    assert api.ok("GET", "/cases")["cases"] == []


@pytest.mark.skipif(not MONGOD, reason="there is no mongod")
def test_with_mongodb_the_viewers_copy_goes_when_the_server_stops(lab, options, tmp_path):
    for name in ("database", "scratch"):
        (tmp_path / name).mkdir()
    env = {"TMPDIR": str(tmp_path / "scratch"), "XDG_DATA_HOME": str(tmp_path)}
    with (
        running_mongod(tmp_path / "database") as place,
        serving(*options, "--store", f"mongodb://{place}/web", env=env) as served,
    ):
        api = Client(served.address)
        picture = (lab / "outside.png").read_bytes()
        case = api.ok("POST", "/slides", picture, name="a.png", mpp=8)["case"]
        api.analyse(case)
        assert api.ok("GET", f"/cases/{case}/slides/1/review")["signal"] == "suspicious"
        assert api.ok("GET", f"/cases/{case}/slides/1/tiles/9/0_0.jpg").startswith(b"\xff\xd8")
        assert list(tmp_path.glob("scratch/**/*.png"))
        served.stop()
    assert not list(tmp_path.glob("scratch/**/*.png"))
