"""The one reader of annotations: GeoJSON as QuPath exports it, and ASAP's or ImageScope's XML."""

import gzip
import json
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
import shapely
from shapely.affinity import translate

from lobule.core.errors import InputError, MissingFileError
from lobule.core.labels import label_key
from lobule.datasets.annotation_xml import parse_xml
from lobule.slides.qupath_frame import QuPathFrame, SlideGeometry

MAX_ANNOTATION_BYTES = 100_000_000
IGNORED, REGION = "ignore*", "region*"
"""QuPath's classes that end in a star are no kinds of tissue."""
_DAMAGE = (
    ValueError, RuntimeError, EOFError, msgspec.MsgspecError, shapely.errors.ShapelyError,
    gzip.BadGzipFile, zipfile.BadZipFile, zlib.error,
)  # fmt: skip


@dataclass(frozen=True)
class Outline:
    area: shapely.Geometry
    name: str
    """Its class, or empty."""
    is_annotation: bool
    """As opposed to a cell, a tile or another detection."""
    nucleus: shapely.Geometry | None = None
    """Of one of QuPath's cells, whose `area` takes in its cytoplasm."""
    title: str = ""
    """The name that it was given in QuPath, or empty."""

    @property
    def is_ignored(self) -> bool:
        return self.name.casefold().startswith("ignore")


@dataclass
class _Classification:
    name: str = ""
    names: tuple[str, ...] = ()


@dataclass
class _Properties:
    classification: _Classification | str | None = None
    name: Any = None
    objectType: str | None = None
    object_type: str | None = None  # QuPath 0.3
    childObjects: list["_Node"] = field(default_factory=list)


@dataclass
class _Node:
    """A collection, a feature or a bare geometry."""

    type: str = ""
    id: Any = None  # in QuPath 0.2, the kind of object
    features: list["_Node"] | None = None
    geometry: dict[str, Any] | None = None
    nucleusGeometry: dict[str, Any] | None = None
    properties: _Properties | None = None
    coordinates: Any = None
    geometries: list[Any] = field(default_factory=list)
    childObjects: list["_Node"] = field(default_factory=list)


ClassAreas = dict[str, shapely.Geometry]


def is_annotation_file(path: Path) -> bool:
    return path.suffix.lower() in (".geojson", ".json", ".gz", ".zip", ".xml")


def read_class_areas(path: Path, slide: SlideGeometry | None = None) -> ClassAreas:
    """The annotated area of each class, by its `label_key`. `slide` is as for `read_shapes`."""
    areas = defaultdict(list)
    for outline in read_outlines(path, slide):
        if outline.is_annotation and outline.name:
            areas[IGNORED if outline.is_ignored else label_key(outline.name)].append(outline.area)
    if not areas:
        raise InputError(
            f"{path} has no outline with a class: set each one's class in QuPath, its group in "
            "ASAP, or its layer's name in ImageScope"
        )
    return {name: shapely.union_all(parts) for name, parts in areas.items()}


def read_outlines(path: Path, slide: SlideGeometry | None = None) -> list[Outline]:
    """The shapes of an annotation file that have an area. `slide` is as for `read_shapes`."""
    return [outline for outline in read_shapes(path, slide) if outline.area.area > 0]


def read_shapes(path: Path, slide: SlideGeometry | None = None) -> list[Outline]:
    """Every area, line and point of an annotation file, made valid.

    They are in the level-0 pixels of `slide` or, without one, in the file's own coordinates.
    """
    if not path.exists():
        raise MissingFileError(f"{path} does not exist")
    is_xml = path.suffix.lower() == ".xml"
    try:
        if len(content := _content(path)) > MAX_ANNOTATION_BYTES:
            raise InputError(
                f"{path} is over {MAX_ANNOTATION_BYTES // 10**6} MB: export the annotations alone"
            )
        outlines = (
            [Outline(*one, True) for one in parse_xml(content)]
            if is_xml
            else _parse_geojson(content)
        )
    except InputError:
        raise
    except _DAMAGE as error:
        meant = "XML as ASAP or ImageScope" if is_xml else "GeoJSON as QuPath"
        raise InputError(f"{path} is not {meant} writes it: {error}") from error
    if slide is None:
        return outlines
    frame = QuPathFrame.of(slide)
    # QuPath alone crops a slide to the area that was scanned.
    left, top = frame.box[:2] if is_xml else (0, 0)

    def placed(shape: shapely.Geometry) -> shapely.Geometry:
        return frame.from_qupath(translate(shape, -left, -top) if left or top else shape)

    return [
        replace(one, area=placed(one.area), nucleus=placed(one.nucleus) if one.nucleus else None)
        for one in outlines
    ]


def _parse_geojson(content: bytes) -> list[Outline]:
    # QuPath writes NaN among its measurements, which strict parsers refuse.
    top = msgspec.convert(json.loads(content), _Node | list[_Node])
    nodes = _flattened(top if isinstance(top, list) else [top])
    return [_outline(node, shape) for node in nodes if (shape := _shape(node))]


def _content(path: Path) -> bytes:
    """QuPath can compress its export with gzip or zip."""
    with path.open("rb") as file:
        start = file.read(2)
        file.seek(0)
        if start == b"PK":
            with zipfile.ZipFile(file) as archive:
                names = [n for n in archive.namelist() if n.lower().endswith("json")]
                [name] = [name for name in names if not name.startswith("__MACOSX")]
                return archive.open(name).read(MAX_ANNOTATION_BYTES + 1)
        stream = gzip.GzipFile(fileobj=file) if start == b"\x1f\x8b" else file
        return stream.read(MAX_ANNOTATION_BYTES + 1)


def _flattened(nodes: Iterable[_Node]) -> Iterator[_Node]:
    for node in nodes:
        yield node
        nested = node.properties.childObjects if node.properties else ()
        yield from _flattened((*(node.features or ()), *node.childObjects, *nested))


def _shape(node: _Node) -> dict[str, Any] | None:
    if node.coordinates or node.geometries:
        return {"type": node.type, "coordinates": node.coordinates, "geometries": node.geometries}
    return node.geometry


def _valid(shape: dict[str, Any]) -> shapely.Geometry:
    # By "structure", parts that overlap add up; by default, their overlap would become a hole.
    return shapely.make_valid(shapely.from_geojson(json.dumps(shape)), method="structure")


def _outline(node: _Node, shape: dict[str, Any]) -> Outline:
    properties = node.properties or _Properties()
    name = properties.classification or ""
    if isinstance(name, _Classification):
        name = name.name or ": ".join(name.names)
    old_kind = re.fullmatch(r"Path(\w+)Object", str(node.id))
    kind = properties.objectType or properties.object_type or (old_kind and old_kind[1])
    nucleus = _valid(node.nucleusGeometry) if node.nucleusGeometry else None
    is_annotation = (kind or "annotation").lower() == "annotation"
    return Outline(_valid(shape), name, is_annotation, nucleus, str(properties.name or ""))
