"""A pathologist's review of an immunostain: what is counted, and the limit of positivity.

The stored nuclei stay as the network found them, and are graded and chosen anew when they are read.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import shapely

from lobule.cases.analysis.measuring import known_figures, notes_of, picture_of, stored_layers
from lobule.cases.analysis.review import new_rings
from lobule.cases.attachment import Attachment, CountingOutline, Measures
from lobule.cases.case import Case
from lobule.cases.changes import Edit, check_untouched, with_attachment
from lobule.cases.store.base import Store
from lobule.cases.wording import headline_of
from lobule.core.errors import InputError
from lobule.ihc.analysis import IhcScore, check_limit
from lobule.ihc.nuclei import StainedNuclei
from lobule.ihc.result import CLOSE_UPS_FILE
from lobule.ihc.tally import Tally
from lobule.results.detection import unexamined
from lobule.results.detection_overlay import close_up_strip, unpack_close_ups
from lobule.results.layers import Coverage, Detections
from lobule.tumour.drawn import Corners

IHC, LIMIT = IhcScore.name, "positive_from"


@dataclass(frozen=True, kw_only=True)
class ScoreChange:
    """Outlines are given by their corners in level-0 pixels, and erased by their number from 1."""

    positive_from: float | None = None
    count: Sequence[tuple[float, float]] | None = None
    leave_out: Sequence[tuple[float, float]] | None = None
    erase: int | None = None


def scores_of_slide(one: Attachment) -> Measures:
    if not (one.is_immunostain and (measures := one.measures.get(IHC)) and measures.results):
        raise InputError(f"{one.label} is no immunostain whose nuclei have been scored")
    return measures


def as_reviewed(found: Detections, measures: Measures, limit: float | None = None) -> Detections:
    """Those that count, graded at the kept limit or at this one. Other objects stay as they are."""
    if not isinstance(found, StainedNuclei):
        return found
    check_limit(limit)
    if measures.outlines:
        found = found[_is_counted(found.centres, measures.outlines)]
    return found.graded(limit or measures.figures[LIMIT])


def tally_of(
    one: Attachment, found: Detections, coverage: Coverage, limit: float | None = None
) -> Tally:
    nuclei = cast(StainedNuclei, as_reviewed(found, scores_of_slide(one), limit))
    return Tally(nuclei, coverage, one.stain)


def rescored(
    store: Store, number: int, change: ScoreChange, seen: int | None, case: Case
) -> Edit | None:
    """The case with this change to an immunostain, and the figures that follow from it."""
    one = case.attachment(number)
    old = scores_of_slide(one)
    names = {what: f"{one.label} {what}" for what in ("limit of positivity", "counted areas", IHC)}
    check_untouched(case, seen, {}, one.label, *names.values())
    limit = old.figures[LIMIT] if change.positive_from is None else change.positive_from
    outlines = _outlines_after(change, old)
    if (limit, outlines) == (old.figures[LIMIT], old.outlines):
        return None
    found, coverage = stored_layers(store, case.id, one, IHC)
    after = replace(one, measures=one.measures | {IHC: replace(old, outlines=outlines)})
    tally = tally_of(after, found, coverage, limit)
    is_usual = limit == cast(StainedNuclei, found).usual_limit(one.stain)
    area = {"examined_mm2": coverage.examined_mm2(_area(outlines, coverage))}
    notes = [
        *([f"The pathologist drew {_in_words(outlines)}."] if outlines else []),
        *([] if is_usual else ["The pathologist set the limit of positivity."]),
    ]
    others = {name: value for name, value in old.options.items() if name != LIMIT}
    new = replace(
        old,
        options=others if is_usual else others | {LIMIT: limit},
        outlines=outlines,
        figures=known_figures(tally.scores() | area | {LIMIT: limit}),
        notes=(*notes, *notes_of((*unexamined(coverage), *tally.remarks))),
    )
    words = (
        (f"{each.figures[LIMIT]:g}", _in_words(each.outlines) or None, headline_of(IHC, each))
        for each in (old, new)
    )
    edits = {name: (a, b) for name, a, b in zip(names.values(), *words, strict=True) if a != b}
    return Edit(
        with_attachment(case, replace(one, measures=one.measures | {IHC: new})), "reviewed", edits
    )


def picture_as_reviewed(store: Store, case_id: str, one: Attachment) -> bytes | None:
    """For a report: the close-ups that lie in what is counted, with the calls as they are now."""
    measures = one.measures[IHC]
    if not (measures.results and CLOSE_UPS_FILE in measures.results.sizes):
        is_reviewed = measures.outlines or LIMIT in measures.options
        return None if is_reviewed else picture_of(store, case_id, one, IHC)
    with store.folder(case_id, measures.results) as folder:
        close_ups = unpack_close_ups(folder / CLOSE_UPS_FILE)
    boxes = np.array([close_up.box for close_up in close_ups])
    is_shown = _is_counted(boxes[:, :2] + boxes[:, 2:] / 2, measures.outlines)
    if not (shown := [close_ups[at] for at in np.flatnonzero(is_shown)]):
        return None
    found, coverage = stored_layers(store, case_id, one, IHC)
    return close_up_strip(as_reviewed(found, measures), coverage, shown)


def _outlines_after(change: ScoreChange, old: Measures) -> tuple[CountingOutline, ...]:
    assert old.frame
    if change.erase is not None and not 1 <= change.erase <= len(old.outlines):
        raise InputError(f"this slide has no outline {change.erase}")
    outlines = [one for number, one in enumerate(old.outlines, 1) if number != change.erase]
    for is_left_out, stroke in ((False, change.count), (True, change.leave_out)):
        if stroke is not None:
            alike: list[Corners] = [
                one.corners for one in outlines if one.is_left_out == is_left_out
            ]
            rings = new_rings(stroke, old.frame.bounds, alike)
            outlines += [CountingOutline(is_left_out, ring) for ring in rings]
    return tuple(outlines)


def _joined(outlines: Sequence[CountingOutline], is_left_out: bool) -> shapely.Geometry:
    own = [shapely.Polygon(one.corners) for one in outlines if one.is_left_out == is_left_out]
    shapely.prepare(whole := shapely.union_all(own))
    return whole


def _is_counted(points: np.ndarray, outlines: Sequence[CountingOutline]) -> np.ndarray:
    counted, left_out = _joined(outlines, False), _joined(outlines, True)
    is_inside = counted.is_empty or shapely.intersects_xy(counted, points)
    return is_inside & ~shapely.intersects_xy(left_out, points)


def _area(outlines: Sequence[CountingOutline], coverage: Coverage) -> shapely.Geometry | None:
    if not outlines:
        return None
    x, y, counted = coverage.x_edges, coverage.y_edges, _joined(outlines, False)
    whole = shapely.box(x[0], y[0], x[-1], y[-1]) if counted.is_empty else counted
    return whole - _joined(outlines, True)


def _in_words(outlines: Sequence[CountingOutline]) -> str:
    left_out = sum(one.is_left_out for one in outlines)
    counts = {"to count": len(outlines) - left_out, "to leave out": left_out}
    return " and ".join(
        f"{count} {'area' if count == 1 else 'areas'} {what}"
        for what, count in counts.items()
        if count
    )
