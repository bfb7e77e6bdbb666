import json
import math
from types import SimpleNamespace

import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from lobule import InputError, analyse_slide, evaluate_patches, evaluate_results, map_slides
from lobule.datasets import annotation_xml
from lobule.datasets.annotations import read_class_areas, read_shapes
from lobule.training.patches import find_pictures
from tests.slide_kit import enlarged, scene, write_svs

OUTER, HOLE, ISLAND = (shapely.box(a, a, b, b) for a, b in ((0, 100), (20, 80), (40, 60)))


def asap(*shapes):
    def annotation(shape, group):
        points = reversed(list(enumerate(shapely.get_coordinates(shape))))
        inner = "".join(f'<Coordinate Order="{n}" X="{x}" Y="{y}"/>' for n, (x, y) in points)
        kind = "Polygon" if shape.area else "Dot"
        return (
            f'<Annotation Name="Annotation 0" Type="{kind}" PartOfGroup="{group}">'
            f"<Coordinates>{inner}</Coordinates></Annotation>"
        )

    body = "".join(annotation(*one) for one in shapes)
    return f"<ASAP_Annotations><Annotations>{body}</Annotations></ASAP_Annotations>"


def region(shape, kind=0, negative=0, text=""):
    inner = "".join(f'<Vertex X="{x}" Y="{y}" Z="0"/>' for x, y in shapely.get_coordinates(shape))
    return (
        f'<Region Type="{kind}" NegativeROA="{negative}" Text="{text}">'
        f"<Attributes/><Vertices>{inner}</Vertices></Region>"
    )


def imagescope(name, *regions):
    layer = f'<Annotation Name="{name}"><Regions>{"".join(regions)}</Regions></Annotation>'
    return f'<Annotations MicronsPerPixel="4">{layer}</Annotations>'


def geojson(shape):
    properties = {"classification": {"name": "Tumor"}}
    return json.dumps([{"geometry": shape.__geo_interface__, "properties": properties}])


def written(path, text, encoding="utf-8"):
    path.write_text(text, encoding)
    return path


@pytest.mark.parametrize(
    "text",
    [
        asap((OUTER, "_0"), (HOLE, "_2"), (ISLAND, "_1")),
        asap((OUTER, "Tumor"), (HOLE, "Exclusion"), (ISLAND, "Tumor")).replace(".", ","),
        asap((OUTER, "metastases"), (HOLE, "normal"), (ISLAND, "metastases")),
        imagescope("Tumor", region(OUTER), region(HOLE, negative=1), region(ISLAND, kind=1)),
        imagescope(
            "", *(region(s, 0, n, "Tumor") for s, n in ((OUTER, 0), (HOLE, 1), (ISLAND, 0)))
        ),
    ],
    ids=range(5),
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_holes_are_cut_and_islands_kept(tmp_path, text, encoding):
    [(name, area)] = read_class_areas(written(tmp_path / "a.XML", text, encoding)).items()
    assert name in ("tumor", "metastases") and area.equals(OUTER - HOLE | ISLAND)


def test_ellipses_dots_and_rulers(tmp_path):
    corners = shapely.LineString([(10, 20), (50, 40)])
    text = imagescope("Layer 1", *(region(corners, kind) for kind in (1, 2, 3, 4)))
    box, ellipse = read_shapes(written(tmp_path / "a.xml", text))
    assert box.area.bounds == ellipse.area.bounds == corners.bounds and box.name == ""
    assert ellipse.area.area == pytest.approx(math.pi * 20 * 10, rel=0.01)
    [dot] = read_shapes(written(tmp_path / "a.xml", asap((shapely.Point(3, 4), "None"))))
    assert (dot.area.bounds, dot.name) == ((3, 4, 3, 4), "")


def test_only_qupath_counts_from_the_scanned_area(tmp_path):
    slide = SimpleNamespace(bounds=(30, 10, 500, 500), scenes=(), exif_orientation=1)
    files = {"a.xml": asap((ISLAND, "Tumor")), "a.geojson": geojson(ISLAND)}
    found = [read_class_areas(written(tmp_path / n, text), slide) for n, text in files.items()]
    assert [one["tumor"].bounds[:2] for one in found] == [(40, 40), (70, 50)]


def test_xml_gives_what_the_same_outline_gives_as_geojson(tmp_path):
    tumour, found = shapely.box(200, 200, 600, 500), []
    texts = geojson(tumour), asap((tumour, "Tumor")), imagescope("Tumor", region(tumour))
    for number, (suffix, text) in enumerate(zip((".geojson", ".xml", ".xml"), texts, strict=True)):
        (folder := tmp_path / str(number)).mkdir()
        slide = write_svs(folder / "a.svs", [enlarged(scene(), 2)], 4)
        outline = written(slide.with_suffix(suffix), text)
        masked = analyse_slide(slide, mask=outline, look="quick").tissue_area_mm2
        tiles = evaluate_patches(folder, independent=True).predictions
        map_slides(slide, folder / "results", look="quick", workers=1)
        dice = evaluate_results(folder / "results").dice.pooled.value
        found.append((masked, tiles.files, tiles.is_tumour.tolist(), dice))
    assert found[0] == found[1] == found[2]
    assert found[0][0] == pytest.approx(tumour.area * 4**2 / 1e6, rel=0.15) and found[0][3] > 0


def test_a_scanners_own_xml_does_not_make_a_folder_one_of_annotated_slides(tmp_path):
    for name, text in (("tumor/a", "<Metadata/>"), ("normal/b", imagescope(""))):
        (tmp_path / name).parent.mkdir()
        written(tmp_path / f"{name}.xml", text).with_suffix(".svs").touch()
    assert [item.label for item in find_pictures(tmp_path, True).items] == ["normal", "tumor"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('<!DOCTYPE a [<!ENTITY b "Tumor">]>' + asap((OUTER, "&b;")), "DOCTYPE"),
        (asap((OUTER, "Tumor"))[:-9], "line 1"),
        (asap((OUTER, "Tumor")).replace("100.0", "nan"), "coordinate"),
        ('<?xml version="1.0" encoding="none"?><Annotations/>', "encoding"),
        ("<OME/>", "<OME>"),
        ("<Annotations>" + "<a/>" * 100 + "</Annotations>", "over 100 tags"),
        ("", "no element"),
    ],
    ids=range(7),
)
def test_bad_xml_names_its_file_and_the_cause(tmp_path, monkeypatch, text, cause):
    monkeypatch.setattr(annotation_xml, "MAX_XML_TAGS", 100)
    with pytest.raises(InputError, match=rf"a\.xml is not XML as ASAP .*{cause}"):
        read_shapes(written(tmp_path / "a.xml", text))


POINTS = st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=7)


@given(drawn=POINTS, hole=POINTS, kind=st.integers(0, 5))
def test_any_scribble_gives_a_valid_shape(tmp_path_factory, drawn, hole, kind):
    regions = region(shapely.MultiPoint(drawn), kind), region(shapely.MultiPoint(hole), kind, 1)
    path = written(tmp_path_factory.mktemp("xml") / "a.xml", imagescope("Tumor", *regions))
    assert all(one.area.is_valid for one in read_shapes(path))
