"""A case's history in a reader's words."""

from dataclasses import dataclass
from datetime import datetime

from lobule.cases.case import Case
from lobule.cases.details import label_of, shown_as_edited
from lobule.cases.differences import Differences
from lobule.cases.signing import amendment


@dataclass(frozen=True)
class Entry:
    """One change. An amendment has its reason, and all that differs from the version before."""

    revision: int
    time: datetime
    author: str
    action: str
    edits: Differences
    specimen: int | None
    """Only in a case that has had several."""
    reason: str


def history(case: Case) -> list[Entry]:
    """Every change of a whole case, oldest first."""
    details = {part.only.number: part.details for part in case.parts}
    signed = {
        signature.revision: one.signatures[:version]
        for one in case.specimens
        for version, signature in enumerate(one.signatures, 1)
    }
    has_several = any((change.specimen or 1) > 1 for change in case.changes)
    entries = []
    for revision, change in enumerate(case.changes, 1):
        edits = {
            label_of(name, details.get(change.specimen or 1, {})): (
                shown_as_edited(name, old),
                shown_as_edited(name, new),
            )
            for name, (old, new) in change.edits.items()
        }
        versions = signed.get(revision, ())
        entries.append(
            Entry(
                revision,
                change.time,
                change.author,
                change.action,
                edits | amendment(versions),
                change.specimen if has_several else None,
                versions[-1].reason if versions else "",
            )
        )
    return entries
