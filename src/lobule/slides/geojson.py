"""Outlines in GeoJSON, as QuPath and other viewers export them."""

import gzip
import json
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import shapely

from lobule.core.errors import InputError, MissingFileError

MAX_GEOJSON_BYTES = 100_000_000
_DAMAGE = (
    ValueError, RuntimeError, EOFError, msgspec.MsgspecError, shapely.errors.ShapelyError,
    gzip.BadGzipFile, zipfile.BadZipFile, zlib.error,
)  # fmt: skip


@dataclass(frozen=True)
class Outline:
    area: shapely.Geometry
    """In level-0 pixels from the corner of the slide's bounds, as QuPath counts."""
    name: str
    """Its class, or empty."""
    is_annotation: bool
    """As opposed to a cell, a tile or another detection."""
    nucleus: shapely.Geometry | None = None
    """Of one of QuPath's cells, whose `area` takes in its cytoplasm."""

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


def is_geojson(path: Path) -> bool:
    return path.suffix.lower() in (".geojson", ".json", ".gz", ".zip")


def read_geojson(path: Path) -> list[Outline]:
    """Every shape that has an area, however deep in QuPath's hierarchy, made valid."""
    return [outline for outline in read_shapes(path) if outline.area.area > 0]


def read_shapes(path: Path) -> list[Outline]:
    """The same, with points and lines."""
    if not path.exists():
        raise MissingFileError(f"{path} does not exist")
    try:
        if len(content := _content(path)) > MAX_GEOJSON_BYTES:
            raise InputError(
                f"{path} is over {MAX_GEOJSON_BYTES // 10**6} MB: export the annotations alone"
            )
        # QuPath writes NaN among its measurements, which strict parsers refuse.
        top = msgspec.convert(json.loads(content), _Node | list[_Node])
        nodes = _flattened(top if isinstance(top, list) else [top])
        return [_outline(node, shape) for node in nodes if (shape := _shape(node))]
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{path} is not GeoJSON as QuPath writes it: {error}") from error


def _content(path: Path) -> bytes:
    """QuPath can compress its export with gzip or zip."""
    with path.open("rb") as file:
        start = file.read(2)
        file.seek(0)
        if start == b"PK":
            with zipfile.ZipFile(file) as archive:
                names = [n for n in archive.namelist() if n.lower().endswith("json")]
                [name] = [name for name in names if not name.startswith("__MACOSX")]
                return archive.open(name).read(MAX_GEOJSON_BYTES + 1)
        stream = gzip.GzipFile(fileobj=file) if start == b"\x1f\x8b" else file
        return stream.read(MAX_GEOJSON_BYTES + 1)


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
    return Outline(_valid(shape), name, (kind or "annotation").lower() == "annotation", nucleus)
