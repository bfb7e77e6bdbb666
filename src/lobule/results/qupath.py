"""Annotations and detections as the GeoJSON that QuPath imports."""

from collections.abc import Iterator, Sequence
from typing import Any

import shapely
from msgspec.json import encode

from lobule.results.layers import Detections, rounded
from lobule.results.overlay import OUTLINE
from lobule.results.provenance import SlideRecord
from lobule.results.region import Annotation
from lobule.slides.qupath_frame import QuPathFrame
from lobule.slides.reader import Scene


def annotations_geojson(
    annotations: Sequence[Annotation], slide: SlideRecord, scene: Scene | None = None
) -> dict[str, Any]:
    """A feature collection, in the coordinates of `scene` or else of the largest scene."""
    frame = QuPathFrame.of(slide, scene)
    features = [_annotation(one, frame, slide.synthetic) for one in annotations]
    return {"type": "FeatureCollection", "features": features}


def annotation_files(
    stem: str, annotations: Sequence[Annotation], slide: SlideRecord
) -> Iterator[tuple[str, bytes]]:
    """`STEM.geojson` and, where a file has several scenes, `STEM-scene-N.geojson` for each."""
    yield f"{stem}.geojson", encode(annotations_geojson(annotations, slide))
    for name, scene in _scene_files(stem, slide):
        x, y, width, height = scene.box
        area = shapely.box(x, y, x + width, y + height)
        own = [one for one in annotations if area.intersects(one.outline)]
        yield name, encode(annotations_geojson(own, slide, scene))


def detection_files(
    stem: str, detections: Detections, slide: SlideRecord
) -> Iterator[tuple[str, Iterator[bytes]]]:
    """As `annotation_files`, each in pieces, as a slide can have millions of detections."""
    yield f"{stem}.geojson", _detections_geojson(detections, slide, QuPathFrame.of(slide))
    for name, scene in _scene_files(stem, slide):
        from_corner = detections.centres - scene.box[:2]
        own = detections[((from_corner >= 0) & (from_corner < scene.box[2:])).all(axis=1)]
        yield name, _detections_geojson(own, slide, QuPathFrame.of(slide, scene))


def _scene_files(stem: str, slide: SlideRecord) -> list[tuple[str, Scene]]:
    """QuPath opens each scene as an image or a plane of its own."""
    scenes = slide.scenes if len(slide.scenes) > 1 else ()
    return [(f"{stem}-scene-{number}.geojson", scene) for number, scene in enumerate(scenes, 1)]


def _annotation(annotation: Annotation, frame: QuPathFrame, is_synthetic: bool) -> dict[str, Any]:
    """QuPath takes a feature's `id` to be a UUID, so the number goes into the name."""
    polygons = [
        [_whole_pixels(frame, ring) for ring in shapely.get_rings(part)]
        for part in shapely.get_parts(annotation.outline)
        if part.area
    ]
    geometry: dict[str, Any] = {"type": "MultiPolygon", "coordinates": polygons}
    if len(polygons) == 1:
        geometry = {"type": "Polygon", "coordinates": polygons[0]}
    properties: dict[str, Any] = {
        "objectType": "annotation",
        "name": f"{annotation.name} (synthetic)" if is_synthetic else annotation.name,
    }
    if annotation.classification:
        colour = list(annotation.colour or OUTLINE)
        properties["classification"] = {"name": annotation.classification, "color": colour}
    properties["measurements"] = dict(annotation.measurements)
    return {"type": "Feature", "geometry": geometry | frame.plane, "properties": properties}


def _whole_pixels(frame: QuPathFrame, ring: shapely.Geometry) -> list[list[int]]:
    return frame.to_qupath(shapely.get_coordinates(ring)).astype(int).tolist()


def _detections_geojson(
    detections: Detections, slide: SlideRecord, frame: QuPathFrame
) -> Iterator[bytes]:
    classes = [{"name": name, "color": rgb} for name, rgb in detections.colours.items()]
    names = ("probability", *detections.measurement_names)
    yield b'{"type":"FeatureCollection","features":['
    for number, part in enumerate(detections.in_parts()):
        rings = frame.to_qupath(part.outlines(slide.mpp_x, slide.mpp_y)).round(2) + 0.0
        columns = (part.probability, *map(part.measured, part.measurement_names))
        rows = zip(*(rounded(column, 4) for column in columns), strict=True)
        features = [
            {
                "type": "Feature",
                "geometry": {"type": "Polygon", "coordinates": [[*ring, ring[0]]], **frame.plane},
                "properties": {
                    "objectType": "detection",
                    "classification": classes[index],
                    "measurements": dict(zip(names, values, strict=True)),
                },
            }
            for ring, index, values in zip(rings.tolist(), part.classes.tolist(), rows, strict=True)
        ]
        separator = b",\n" if number else b""
        yield separator + encode(features)[1:-1]
    yield b"]}\n"
