"""What differs between two versions of a specimen. A change that was put back is no difference."""

from typing import NamedTuple, Protocol

from lobule.cases.attachment import STAINS, Attachment
from lobule.cases.specimen import Assessment

Differences = dict[str, tuple[str | None, str | None]]
"""The old and the new value, under the names that a case's history uses."""


class Version(Protocol):
    """A signature, or a specimen as it is now."""

    @property
    def details(self) -> dict[str, str]: ...

    @property
    def attachments(self) -> tuple[Attachment, ...]: ...

    @property
    def assessment(self) -> Assessment: ...


class _Item(NamedTuple):
    words: str | None
    substance: object = None
    """What may differ although the words do not."""


def differences(old: Version, new: Version) -> Differences:
    shared = {one.number for one in old.attachments} & {one.number for one in new.attachments}
    before, after = _items(old, shared), _items(new, shared)
    found: Differences = {}
    for name in before | after:
        then, now = before.get(name, _Item(None)), after.get(name, _Item(None))
        if then != now:
            found[name] = (None, "changed") if then.words == now.words else (then.words, now.words)
    return found


def changed_results(old: Assessment, new: Assessment) -> Differences:
    """The calculations that are withdrawn, or give other values. New wording is no change."""
    found: Differences = {}
    for name, then in old.calculations.items():
        now = new.calculations.get(name)
        if now is None or not then.gives_the_same(now):
            found[then.title] = (then.headline, now.headline if now else None)
    return found


def _items(version: Version, shared: set[int]) -> dict[str, _Item]:
    """A slide that only one of the versions has is one difference, whatever was found on it."""
    origins = version.assessment.origins
    items = {name: _Item(value, origins.get(name)) for name, value in version.details.items()}
    for one in version.attachments:
        items[one.label] = _Item("attached")
        if one.number in shared:
            items |= {f"{one.label} {name}": item for name, item in _of_attachment(one).items()}
    return items


def _of_attachment(one: Attachment) -> dict[str, _Item]:
    items = {
        "block": _Item(one.block),
        "stain": _Item(STAINS[one.stain]),
        "role": _Item(one.role),
        "microns per pixel": _Item(f"{one.mpp:g}" if one.mpp else None),
        **{f"region {id}": _Item(verdict) for id, verdict in one.verdicts.items()},
    }
    if one.drawn:
        items["drawn regions"] = _Item(str(len(one.drawn)), [each.corners for each in one.drawn])
    if finding := one.finding:
        made_by = (finding.model_sha256, finding.other_models, finding.lobule_version)
        items["answer"] = _Item(finding.signal.replace("_", " "))
        items["analysis"] = _Item(finding.model or "failed", (made_by, finding.aspirates))
        if finding.tissue:
            items["threshold"] = _Item(f"{finding.tissue.threshold:.3g}", finding.tissue.threshold)
    for name, measures in one.measures.items():
        items[name] = _Item("measured", (measures.model_sha256, measures.figures))
    return items
