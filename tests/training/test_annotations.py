import json

import numpy as np
import pytest
import shapely
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from lobule.core.errors import InputError
from lobule.datasets.annotations import read_class_areas
from lobule.training.patches import choose_geometry, find_pictures, load_patches
from tests.training.drawing import tissue


def outline(area, name):
    properties = {"objectType": "annotation", "classification": {"name": name}}
    return {"type": "Feature", "geometry": area.__geo_interface__, "properties": properties}


def cut(folder, features):
    """A slide at 4 µm, 4 by 2 tiles: tumour, tumour, other tissue, glass."""
    random = np.random.default_rng(0)
    glass = np.full((200, 100, 3), 245, np.uint8)
    pixels = np.hstack([tissue("1", 200, 200, random), tissue("0", 200, 100, random), glass])
    (folder / "ann").mkdir()
    tifffile.imwrite(
        folder / "ann/a.tif", pixels, tile=(128, 128), resolution=(2500, 2500), resolutionunit=3
    )
    (folder / "ann/a.geojson").write_text(json.dumps(features))
    source = find_pictures(folder)
    with load_patches(source, choose_geometry(source, None), folder) as patches:
        tiles = patches.tiles.take(np.arange(len(patches.labels)))
    places = [name.partition("#")[2] for name in patches.picture_names]
    labels = [patches.classes[label] for label in patches.labels]
    assert [tile.mean() < 130 for tile in tiles] == [label == "tumor" for label in labels]
    return dict(zip(places, labels, strict=True))


def test_tiles_take_the_class_that_covers_them_and_holes_are_respected(tmp_path):
    tumour = shapely.box(-5, -5, 205, 205) - shapely.box(101, 101, 199, 199)
    features = [outline(tumour, "Tumor"), outline(shapely.box(200, 0, 400, 100), "Stroma")]
    assert cut(tmp_path, {"type": "FeatureCollection", "features": features}) == {
        "x=0&y=0": "tumor",
        "x=100&y=0": "tumor",
        "x=0&y=100": "tumor",
        "x=200&y=0": "stroma",
    }


def test_where_only_tumour_is_outlined_the_rest_is_other_unless_ignored(tmp_path):
    features = [
        outline(shapely.box(0, 0, 200, 200), "Tumor"),
        outline(shapely.box(200, 100, 300, 200), "Ignore*"),
    ]
    found = cut(tmp_path, features)
    assert [place for place, label in found.items() if label == "other"] == ["x=200&y=0"]


def test_the_rest_is_other_only_within_the_region_that_was_annotated(tmp_path):
    features = [
        outline(shapely.box(0, 0, 200, 200), "Tumor"),
        outline(shapely.box(0, 100, 400, 200), "Region*"),
    ]
    found = cut(tmp_path, features)
    assert [place for place, label in found.items() if label == "other"] == ["x=200&y=100"]


def test_another_slides_outlines_do_not_make_all_of_this_one_other(tmp_path):
    with pytest.raises(InputError, match="another slide's"):
        cut(tmp_path, [outline(shapely.box(5000, 0, 6000, 200), "Tumor")])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_what_qupath_really_writes(tmp_path, encoding):
    overlapping = shapely.MultiPolygon([shapely.box(0, 0, 20, 10), shapely.box(10, 0, 30, 10)])
    drawn, cell = outline(overlapping, "Tumor"), outline(shapely.box(50, 0, 60, 10), "Tumor")
    drawn["properties"]["measurements"] = {"Positive %": float("nan")}
    cell["properties"] = {"object_type": "cell", "classification": {"name": "Tumor"}}
    line = outline(shapely.LineString([(0, 0), (9, 9)]), "Stroma")
    (tmp_path / "a.geojson").write_text(json.dumps([drawn, cell, line]), encoding)
    [(name, area)] = read_class_areas(tmp_path / "a.geojson").items()
    assert name == "tumor" and area.equals(shapely.box(0, 0, 30, 10))


JSON = st.recursive(
    st.none() | st.integers() | st.sampled_from(["Polygon", "MultiPolygon", "Point", "x"]),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(st.sampled_from(["type", "coordinates", "name", "names"]), inner)
    ),
)


@given(geometry=JSON, classification=JSON)
def test_odd_geojson_gives_a_message(tmp_path_factory, geometry, classification):
    path = tmp_path_factory.mktemp("odd") / "a.geojson"
    for name in (classification, "Tumor"):
        path.write_text(
            json.dumps([{"geometry": geometry, "properties": {"classification": name}}])
        )
        with pytest.raises(InputError, match=r"a\.geojson"):
            read_class_areas(path)
