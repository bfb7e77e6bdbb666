"""The XML in which ASAP and Aperio ImageScope save annotations, in a slide's level-0 pixels."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np
import shapely
from shapely.affinity import scale

MAX_XML_TAGS = 2_000_000
_MAX_COORDINATE = 1e9
_UNNAMED = re.compile(r"none|(annotation|layer)( group)? \d+|_\d+|", re.IGNORECASE)
_CAMELYON_TUMOUR, _CAMELYON_HOLES = ("_0", "_1"), ("_2", "exclusion")
_RECTANGLE, _ELLIPSE, _ARROW, _RULER = "1", "2", "3", "4"  # ImageScope's types of region

Named = tuple[shapely.Geometry, str]


def parse_xml(content: bytes) -> list[Named]:
    """Each shape, without its holes, and its class or "". Any other XML raises `ValueError`."""
    root = _tree(content)
    if root.tag == "ASAP_Annotations":
        return _from_asap(root)
    if root.tag == "Annotations":
        return [one for layer in root.iterfind("Annotation") for one in _from_imagescope(layer)]
    raise ValueError(f"it starts with <{root.tag[:40]}>")


def _tree(content: bytes) -> Element:
    def refuse_doctype(*_: object) -> None:
        raise ValueError("it has a DOCTYPE, whose entities are never expanded")

    if content.count(b"<") > MAX_XML_TAGS:
        raise ValueError(f"it has over {MAX_XML_TAGS:,} tags")
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartDoctypeDeclHandler = refuse_doctype
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    try:
        parser.Parse(content.lstrip(), True)
    except (expat.ExpatError, LookupError) as error:
        raise ValueError(error) from None
    return builder.close()


def _from_asap(root: Element) -> list[Named]:
    annotations = root.findall("Annotations/Annotation")
    groups = [one.get("PartOfGroup", "").strip() for one in annotations]
    # Camelyon17 draws the normal tissue within its metastases.
    hole_groups = (*_CAMELYON_HOLES, "normal") if "metastases" in groups else _CAMELYON_HOLES
    shapes, holes = [], []
    for annotation, group in zip(annotations, groups, strict=True):
        vertices = annotation.findall("Coordinates/Coordinate")
        points = _points(sorted(vertices, key=lambda one: int(one.get("Order", 0))))
        if (kind := annotation.get("Type")) == "Measurement" or not len(points):
            continue
        shape = shapely.MultiPoint(points) if kind in ("Dot", "PointSet") else _polygon(points)
        if group.casefold() in hole_groups:
            holes.append(shape)
        elif group in _CAMELYON_TUMOUR:
            shapes.append((shape, "Tumor"))
        else:
            shapes.append((shape, _first_name(group, annotation.get("Name"))))
    return list(_without(holes, shapes))


def _from_imagescope(layer: Element) -> Iterator[Named]:
    shapes, holes = [], []
    layer_name, description = layer.get("Name"), _attribute(layer)
    for region in layer.iterfind("Regions/Region"):
        points, kind = _points(region.findall("Vertices/Vertex")), region.get("Type")
        if kind in (_ARROW, _RULER) or not len(points):
            continue
        corners = (*points.min(axis=0), *points.max(axis=0))
        if kind == _ELLIPSE and len(points) == 2:
            circle = shapely.Point(points.mean(axis=0)).buffer(1)
            shape = scale(circle, *np.ptp(points, axis=0) / 2)
        elif kind == _RECTANGLE and len(points) == 2:
            shape = shapely.box(*corners)
        else:
            shape = _polygon(points)
        if region.get("NegativeROA") == "1":
            holes.append(shape)
        else:
            names = (layer_name, _attribute(region), region.get("Text"), description)
            shapes.append((shape, _first_name(*names)))
    return _without(holes, shapes)


def _points(vertices: list[Element]) -> np.ndarray:
    """ASAP writes a decimal comma where the system's language has one."""
    cells = [[one.get(axis, "").replace(",", ".") for axis in "XY"] for one in vertices]
    points = np.array([[float(x), float(y)] for x, y in cells])
    if not (np.abs(points) < _MAX_COORDINATE).all():
        raise ValueError("a coordinate is no place on a slide")
    return points


def _polygon(points: np.ndarray) -> shapely.Geometry:
    if len(np.unique(points, axis=0)) < 3:
        return (
            shapely.LineString(points) if np.ptp(points, axis=0).any() else shapely.Point(points[0])
        )
    return shapely.make_valid(shapely.Polygon(points), method="structure")


def _attribute(element: Element) -> str | None:
    """ImageScope keeps a description in its first attribute, and measurements in the others."""
    first = element.find("Attributes/Attribute")
    value = None if first is None else first.get("Value")
    return value if value and any(map(str.isalpha, value)) else None


def _first_name(*names: str | None) -> str:
    given = ((name or "").strip() for name in names)
    return next((name for name in given if not _UNNAMED.fullmatch(name)), "")


def _without(holes: list[shapely.Geometry], shapes: list[Named]) -> Iterator[Named]:
    """A shape that lies wholly within a hole is an island, and stays."""
    tree = shapely.STRtree(holes)
    for shape, name in shapes:
        met = tree.geometries[tree.query(shape, "intersects")]
        cutting = met[~shapely.covers(met, shape)]
        yield shape - shapely.union_all(cutting) if len(cutting) else shape, name
