"""Correcting a slide's scale, and handing a pathologist's verdicts on to training."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from lobule.cases.case import AttachmentKind, Case
from lobule.cases.changes import Edit, change, with_attachment
from lobule.cases.findings import under_review
from lobule.cases.service import Cases
from lobule.core.errors import InputError
from lobule.slides.opening import usable_scale
from lobule.slides.scale import given_scale

# QuPath's own classes. Training skips Ignore*, so a region that nobody judged teaches nothing.
_CLASSES = {
    "accept": {"name": "Tumor", "color": [200, 0, 0]},
    "reject": {"name": "Other", "color": [255, 200, 0]},
    None: {"name": "Ignore*", "color": [180, 180, 180]},
}


def rescale(cases: Cases, case: Case | str, number: int, mpp: float) -> Case:
    """Set a slide's microns per pixel. What was found and judged at another scale is dropped."""
    given_scale(mpp)

    def edit(latest: Case) -> Edit | None:
        one = latest.attachment(number)
        if one.kind == AttachmentKind.CYTOLOGY:
            raise InputError(f"{one.label} is a table, which has no scale")
        known = one.mpp or (one.finding.settings.get("mpp") if one.finding else None)
        if known and math.isclose(known, mpp, rel_tol=1e-4):
            return None
        old = None if known is None else f"{known:g}"
        rescaled = with_attachment(latest, replace(one, mpp=mpp, finding=None))
        return Edit(rescaled, "scale set", {f"{one.label} microns per pixel": (old, f"{mpp:g}")})

    return change(cases.store, cases.get(case).id, cases.author, edit)


def scale_the_unscaled(
    cases: Cases, case: Case | str, mpp_of: Callable[[Path], float | None]
) -> None:
    """Give its own scale to each slide or picture that is not analysed, and that states none."""
    for one in cases.get(case).attachments:
        if one.kind != AttachmentKind.CYTOLOGY and not one.is_analysed:
            with cases.local_path(case, one.number) as path:
                mpp = None if usable_scale(path) else mpp_of(path)
            if mpp:
                rescale(cases, case, one.number, mpp)


def verdicts_geojson(cases: Cases, case: Case, number: int) -> dict[str, Any]:
    """Every region as a QuPath annotation whose class is its verdict. A drawn one is accepted."""
    one, result = case.attachment(number), cases.slide_result(case, number, reviewed=False)
    if not one.is_reviewed:
        raise InputError("there are no verdicts to export: accept, reject or draw a region first")
    verdicts = [one.verdicts.get(region.id) for region in result.regions]
    verdicts += ["accept"] * len(one.drawn)
    collection = under_review(result, {}, [region.corners for region in one.drawn]).geojson()
    for verdict, feature in zip(verdicts, collection["features"], strict=True):
        feature["properties"]["classification"] = _CLASSES[verdict]
    return collection
