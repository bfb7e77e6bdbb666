"""Outlines in GeoJSON, as QuPath and other viewers export them."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import shapely

from lobule.core.errors import InputError

MAX_GEOJSON_BYTES = 100_000_000


@dataclass(frozen=True)
class Outline:
    area: shapely.Geometry
    """In level-0 pixels from the corner of the slide's bounds, as QuPath counts."""
    name: str
    """Its class, or empty."""
    is_annotation: bool
    """As opposed to a cell, a tile or another detection."""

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


@dataclass
class _Node:
    """A collection, a feature or a bare geometry."""

    type: str = ""
    features: list["_Node"] | None = None
    geometry: dict[str, Any] | None = None
    properties: _Properties | None = None
    coordinates: Any = None
    geometries: list[Any] = field(default_factory=list)


def read_geojson(path: Path) -> list[Outline]:
    """Every shape that has an area, made valid."""
    if path.stat().st_size > MAX_GEOJSON_BYTES:
        raise InputError(
            f"{path} is over {MAX_GEOJSON_BYTES // 10**6} MB: export the annotations alone"
        )
    try:
        # QuPath writes NaN among its measurements, which strict parsers refuse.
        top = msgspec.convert(json.loads(path.read_bytes()), _Node | list[_Node])
        nodes = top if isinstance(top, list) else top.features or [top]
        outlines = [_outline(node, shape) for node in nodes if (shape := _shape(node))]
    except (ValueError, msgspec.MsgspecError, RecursionError, shapely.errors.ShapelyError) as e:
        raise InputError(f"{path} is not GeoJSON as QuPath writes it: {e}") from e
    return [outline for outline in outlines if outline.area.area > 0]


def _shape(node: _Node) -> dict[str, Any] | None:
    if node.coordinates or node.geometries:
        return {"type": node.type, "coordinates": node.coordinates, "geometries": node.geometries}
    return node.geometry


def _outline(node: _Node, shape: dict[str, Any]) -> Outline:
    # By "structure", parts that overlap add up; by default, their overlap would become a hole.
    area = shapely.make_valid(shapely.from_geojson(json.dumps(shape)), method="structure")
    properties = node.properties or _Properties()
    name = properties.classification or ""
    if isinstance(name, _Classification):
        name = name.name or ": ".join(name.names)
    kind = properties.objectType or properties.object_type or "annotation"
    return Outline(area, name, kind == "annotation")
