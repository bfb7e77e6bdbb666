"""A pathologist's verdicts, threshold and drawing, as an edit of the case."""

from collections.abc import Mapping
from dataclasses import replace

from lobule.cases import findings
from lobule.cases.assessment import figure
from lobule.cases.case import Case, Verdict
from lobule.cases.changes import Edit, check_untouched, with_attachment
from lobule.cases.findings import under_review
from lobule.cases.store.base import Store
from lobule.core.errors import InputError
from lobule.tumour.drawn import Corners, tidied

MOST_DRAWN = 100


def reviewed(
    store: Store,
    number: int,
    verdicts: Mapping[int, Verdict | None],
    threshold: float | None,
    draw: Corners | None,
    seen: int | None,
    case: Case,
) -> Edit | None:
    one = case.attachment(number)
    label, old, drawn = one.label, one.verdicts, {region.id for region in one.drawn}
    # Each of these makes a region's number mean another region.
    renumbering = [label, f"{label} threshold", f"{label} microns per pixel"]
    check_untouched(case, seen, {}, *renumbering, f"{label} drawn regions")
    result = findings.stored_result(store, case.id, one, reviewed=False)
    assert one.finding
    edits: dict[str, tuple[str | None, str | None]] = {}
    kept = old
    if threshold is not None and threshold != result.threshold:
        edits[f"{label} threshold"] = (f"{result.threshold:g}", f"{threshold:g}")
        result, kept, drawn = result.at_threshold(threshold), {}, set()
    erased = {region for region in drawn if verdicts.get(region) == "reject"}
    rings: list[Corners] = [region.corners for region in one.drawn if region.id not in erased]
    if draw is not None:
        if len(rings) >= MOST_DRAWN:
            raise InputError(f"a slide holds {MOST_DRAWN} drawn regions at most")
        rings.append(tidied(draw, result.map))
    new = {
        id: verdict for id, verdict in {**kept, **verdicts}.items() if verdict and id not in drawn
    }
    finding = findings.measured(one.finding, under_review(result, new, rings), new)
    after = replace(one, finding=finding)
    for region in sorted(old.keys() | new.keys()):
        if old.get(region) != new.get(region):
            edits[f"{label} region {region}"] = (old.get(region), new.get(region))
    if erased or draw is not None:
        before, now = (
            ", ".join(f"{figure(region.area_mm2)} mm²" for region in each.drawn) or None
            for each in (one, after)
        )
        edits[f"{label} drawn regions"] = (before, now)
    check_untouched(case, seen, edits)
    return Edit(with_attachment(case, after), "reviewed", edits) if edits else None
