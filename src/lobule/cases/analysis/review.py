"""A pathologist's review of a slide: verdicts, threshold, drawing and scale, as edits of a case."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from lobule.cases.analysis import findings
from lobule.cases.analysis.findings import under_review
from lobule.cases.attachment import Verdict
from lobule.cases.case import Case
from lobule.cases.changes import Edit, check_untouched, with_attachment
from lobule.cases.store.base import Store
from lobule.cases.wording import figure
from lobule.core.errors import InputError
from lobule.core.reasons import because
from lobule.slides.scale import given_scale
from lobule.tumour.drawn import Corners, Ring, tidied

MAX_DRAWN = 100
# QuPath's own classes. Training skips Ignore*, so a region that nobody judged teaches nothing.
_CLASSES = {
    "accept": {"name": "Tumor", "color": [200, 0, 0]},
    "reject": {"name": "Other", "color": [255, 200, 0]},
    None: {"name": "Ignore*", "color": [180, 180, 180]},
}


def reviewed(
    store: Store,
    number: int,
    verdicts: Mapping[int, Verdict | None],
    threshold: float | None,
    draw: Corners | None,
    seen: int | None,
    case: Case,
) -> Edit | None:
    """The case with these verdicts, this threshold and this drawing; None if nothing changes."""
    one = case.attachment(number)
    label, old, drawn = one.label, one.verdicts, {region.id for region in one.drawn}
    # Each of these makes a region's number mean another region.
    renumbering = [label, f"{label} threshold", f"{label} microns per pixel"]
    check_untouched(case, seen, {}, *renumbering, f"{label} drawn regions")
    result = findings.stored_result(store, case.id, one, reviewed=False)
    result.provenance.model.require_decision("a review of regions")
    if result.refusal and draw is not None:
        template = "nothing can be drawn on a slide that was not examined: {why}"
        raise InputError(because("not_examined", template, why=result.refusal))
    edits: dict[str, tuple[str | None, str | None]] = {}
    kept = old
    if threshold is not None and threshold != result.threshold:
        edits[f"{label} threshold"] = (f"{result.threshold:g}", f"{threshold:g}")
        result, kept, drawn = result.at_threshold(threshold), {}, set()
    erased = {region for region in drawn if verdicts.get(region) == "reject"}
    rings: list[Corners] = [region.corners for region in one.drawn if region.id not in erased]
    added = [] if draw is None else new_rings(draw, result.provenance.slide.bounds, rings)
    rings += added
    new = {
        id: verdict for id, verdict in {**kept, **verdicts}.items() if verdict and id not in drawn
    }
    after = findings.measured(one, under_review(result, new, rings), new)
    for region in sorted(old.keys() | new.keys()):
        if old.get(region) != new.get(region):
            edits[f"{label} region {region}"] = (old.get(region), new.get(region))
    if erased or added:
        before, now = (
            ", ".join(f"{figure(region.area_mm2)} mm²" for region in each.drawn) or None
            for each in (one, after)
        )
        edits[f"{label} drawn regions"] = (before, now)
    check_untouched(case, seen, edits)
    return Edit(with_attachment(case, after), "reviewed", edits) if edits else None


def new_rings(stroke: Corners, bounds: Sequence[int], drawn: Sequence[Corners]) -> list[Ring]:
    """What a stroke adds to the outlines of a slide. One that is sent again adds nothing."""
    added = [ring for ring in tidied(stroke, bounds) if ring not in drawn]
    if len(drawn) + len(added) > MAX_DRAWN:
        raise InputError(f"a slide holds {MAX_DRAWN} drawn regions at most")
    return added


def rescaled(number: int, mpp: float, case: Case) -> Edit | None:
    """The case with a slide at another scale, and without what was found and judged at the last."""
    given_scale(mpp)
    one = case.attachment(number)
    if not one.is_tissue:
        raise InputError(f"{one.label} is a table, which has no scale")
    known = one.mpp or (one.finding.settings.get("mpp") if one.finding else None)
    known = known or next((old.frame.mpp_x for old in one.measures.values() if old.frame), None)
    if known and math.isclose(known, mpp, rel_tol=1e-4):
        return None
    old = None if known is None else f"{known:g}"
    after = with_attachment(case, replace(one, mpp=mpp, finding=None, measures={}))
    return Edit(after, "scale set", {f"{one.label} microns per pixel": (old, f"{mpp:g}")})


def verdicts_geojson(store: Store, case: Case, number: int) -> dict[str, Any]:
    """Every region as a QuPath annotation whose class is its verdict. A drawn one is accepted."""
    one = case.attachment(number)
    result = findings.stored_result(store, case.id, one, reviewed=False)
    if not one.is_reviewed:
        raise InputError("there are no verdicts to export: accept, reject or draw a region first")
    verdicts = [one.verdicts.get(region.id) for region in result.regions]
    verdicts += ["accept"] * len(one.drawn)
    collection = under_review(result, {}, [region.corners for region in one.drawn]).geojson()
    for verdict, feature in zip(verdicts, collection["features"], strict=True):
        feature["properties"]["classification"] = _CLASSES[verdict]
    return collection
