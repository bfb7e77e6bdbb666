"""A map and its regions in the forms that other programs read."""

import csv
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from lobule.core.spreadsheet import csv_text
from lobule.results.region import Annotation
from lobule.tissue.status import Status
from lobule.tumour.class_map import ClassMap, ClassRegion
from lobule.tumour.drawn import Drawn
from lobule.tumour.outputs.colours import class_colours
from lobule.tumour.piece_findings import PIECE_COLUMNS, PieceFinding
from lobule.tumour.probability_map import ProbabilityMap
from lobule.tumour.regions import Region

_MEASUREMENTS = ("area_mm2", "extent_mm", "mean_probability", "max_probability", "score")
# Only tissue is light, so that an edited mask.png can be given back as a mask.
_MASK_COLOURS = {
    Status.GLASS: (0, 0, 0),
    Status.TISSUE: (255, 255, 255),
    Status.INK: (0, 90, 181),
    Status.BLUR: (170, 85, 0),
    Status.UNREAD: (150, 0, 90),
    Status.OUTSIDE_MASK: (70, 70, 70),
    Status.NOT_ASSESSED: (110, 110, 110),
    Status.UNFAMILIAR: (0, 110, 90),
}


def tiles_csv(probabilities: ProbabilityMap, classes: ClassMap | None) -> bytes:
    rows, columns = np.nonzero(probabilities.examined)
    table = (
        probabilities.x_edges[columns],
        probabilities.y_edges[rows],
        np.diff(probabilities.x_edges)[columns],
        np.diff(probabilities.y_edges)[rows],
        probabilities.values[rows, columns],
    )
    if classes:
        named = dict(zip(("x", "y", "width", "height", "probability"), table, strict=True))
        if not classes.model.has_decision:
            del named["probability"]
        named["predicted"] = np.array(classes.names)[classes.leading[rows, columns]]
        by_class = zip(classes.names, classes.values[rows, columns].round(6).T, strict=True)
        named |= _probabilities(dict(by_class))
        return csv_text(
            list(named), zip(*(one.tolist() for one in named.values()), strict=True)
        ).encode()
    lines = map("{},{},{},{},{:.6f}\n".format, *(column.tolist() for column in table))
    return ("x,y,width,height,probability\n" + "".join(lines)).encode()


def pieces_csv(pieces: Sequence[PieceFinding]) -> bytes:
    table = io.StringIO()
    writer = csv.DictWriter(table, PIECE_COLUMNS, lineterminator="\n")
    writer.writeheader()
    writer.writerows(piece.record() for piece in pieces)
    return table.getvalue().encode()


def region_record(region: Region, classes: ClassMap | None) -> dict[str, Any]:
    record = {"id": region.id, "piece": region.piece, **_measurements(region), **_box(region)}
    if classes:
        record["predicted"] = classes.predicted(region.squares, is_tumour=True)
        record |= _probabilities(classes.means(region.squares))
    return record


def class_region_record(region: ClassRegion) -> dict[str, Any]:
    measured = _measurements(region) | _probabilities(region.probabilities)
    return {"id": region.id, "predicted": region.predicted, **measured, **_box(region)}


def class_annotations(classes: ClassMap) -> tuple[Annotation, ...]:
    """Each area in which a class leads, under that class and in its colour."""
    colours = class_colours(classes.model)
    return tuple(
        Annotation(
            one.id,
            one.outline,
            f"{one.predicted} {one.id}",
            one.predicted,
            _measurements(one) | _probabilities(one.probabilities),
            colour=colours[one.predicted],
        )
        for one in classes.regions
    )


def annotation_of(
    region: Region | Drawn, is_accepted: bool, classes: ClassMap | None
) -> Annotation:
    """A region under the class that says why it is tumour, or that it is not."""
    if isinstance(region, Drawn):
        classification = "Drawn"
    elif region.is_suspicious:
        classification = "Suspicious"
    else:
        classification = "Accepted" if is_accepted else "Weak"
    name, measured = f"Region {region.id}", _measurements(region)
    if classes and isinstance(region, Region):
        name += f": {classes.predicted(region.squares, is_tumour=True)}"
        measured |= _probabilities(classes.means(region.squares))
    is_tumour = classification != "Weak"
    return Annotation(region.id, region.outline, name, classification, measured, is_tumour)


def mask_png(probabilities: ProbabilityMap, size: tuple[int, int]) -> bytes:
    """A picture of what was examined, and of why the rest was not."""
    mask = Image.fromarray(probabilities.status[probabilities.cells_at(size)])
    mask.putpalette([value for status in Status for value in _MASK_COLOURS[status]])
    data = io.BytesIO()
    mask.save(data, "PNG", compress_level=1)
    return data.getvalue()


def _box(region: Region | ClassRegion) -> dict[str, int]:
    left, top, right, bottom = map(int, region.outline.bounds)
    return {"x": left, "y": top, "width": right - left, "height": bottom - top}


def _probabilities(by_class: dict[str, Any]) -> dict[str, Any]:
    return {f"probability_{name}": value for name, value in by_class.items()}


def _measurements(region: Region | Drawn | ClassRegion) -> dict[str, float]:
    return {name: getattr(region, name) for name in _MEASUREMENTS if hasattr(region, name)}
