"""A map and its regions in the forms that other programs read."""

import csv
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from lobule.results.region import Annotation
from lobule.tissue.status import Status
from lobule.tumour.drawn import Drawn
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
}


def tiles_csv(probabilities: ProbabilityMap) -> bytes:
    rows, columns = np.nonzero(probabilities.examined)
    table = (
        probabilities.x_edges[columns],
        probabilities.y_edges[rows],
        np.diff(probabilities.x_edges)[columns],
        np.diff(probabilities.y_edges)[rows],
        probabilities.values[rows, columns],
    )
    lines = map("{},{},{},{},{:.6f}\n".format, *(column.tolist() for column in table))
    return ("x,y,width,height,probability\n" + "".join(lines)).encode()


def pieces_csv(pieces: Sequence[PieceFinding]) -> bytes:
    table = io.StringIO()
    writer = csv.DictWriter(table, PIECE_COLUMNS, lineterminator="\n")
    writer.writeheader()
    writer.writerows(piece.record() for piece in pieces)
    return table.getvalue().encode()


def region_record(region: Region) -> dict[str, Any]:
    left, top, right, bottom = map(int, region.outline.bounds)
    box = {"x": left, "y": top, "width": right - left, "height": bottom - top}
    return {"id": region.id, "piece": region.piece, **_measurements(region), **box}


def annotation_of(region: Region | Drawn, is_accepted: bool) -> Annotation:
    """A region under the class that says why it is tumour, or that it is not."""
    if isinstance(region, Drawn):
        classification = "Drawn"
    elif region.is_suspicious:
        classification = "Suspicious"
    else:
        classification = "Accepted" if is_accepted else "Weak"
    return Annotation(
        region.id,
        region.outline,
        f"Region {region.id}",
        classification,
        _measurements(region),
        is_tumour=classification != "Weak",
    )


def mask_png(probabilities: ProbabilityMap, size: tuple[int, int]) -> bytes:
    """A picture of what was examined, and of why the rest was not."""
    mask = Image.fromarray(probabilities.status[probabilities.cells_at(size)])
    mask.putpalette([value for status in Status for value in _MASK_COLOURS[status]])
    data = io.BytesIO()
    mask.save(data, "PNG", compress_level=1)
    return data.getvalue()


def _measurements(region: Region | Drawn) -> dict[str, float]:
    return {name: getattr(region, name) for name in _MEASUREMENTS if hasattr(region, name)}
