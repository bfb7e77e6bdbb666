"""Changing a stored case: read it, edit it, and write it only if nobody else has meanwhile."""

import random
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

from lobule.cases.assessment import reassessed
from lobule.cases.attachment import Attachment
from lobule.cases.case import Case, Change, ConflictError, now
from lobule.cases.details import FACTS, OF_THE_PATIENT, TEXTS, label_of, shown_as_edited
from lobule.cases.specimen import Specimen
from lobule.cases.store.base import Store
from lobule.cases.store.files import kept_if_recorded
from lobule.clinical.fields import setting
from lobule.core.reasons import Reason, because

_PATIENCE_SECONDS = 60
_QUOTED_CHARACTERS = 60

Edits = Mapping[str, tuple[str | None, str | None]]


@dataclass(frozen=True)
class Clash:
    """What somebody else changed meanwhile, to `theirs`. The values are as a reader sees them."""

    name: str
    label: str
    author: str
    theirs: str | None
    yours: str | None

    @property
    def reason(self) -> Reason:
        return because(
            "clash",
            "{author} changed {what} to {theirs}" + " (yours: {yours})" * bool(self.yours),
            author=self.author,
            what=setting(self.name) if self.name in FACTS or self.name in TEXTS else self.name,
            theirs=_quoted(self.theirs),
            yours=_quoted(self.yours),
        )


def _quoted(value: str | None) -> str:
    if value is None:
        return "nothing"
    return repr(value[:_QUOTED_CHARACTERS] + "…" * (len(value) > _QUOTED_CHARACTERS))


class ClashError(ConflictError):
    """Writing again with `revision` overwrites these clashes, and none that is newer.

    `unopposed` is the rest of the change, which can be written without them. One typed value may
    give several details, as "2/14" gives the positive nodes and those examined.
    """

    def __init__(
        self, reason: Reason, revision: int, clashes: list[Clash], unopposed: dict[str, str | None]
    ) -> None:
        super().__init__(reason)
        self.revision, self.clashes, self.unopposed = revision, clashes, unopposed


@dataclass(frozen=True)
class Edit:
    case: Case
    action: str
    edits: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)


def applied(before: Case, edit: Edit, author: str) -> Case:
    """The assessments are made anew with each edit, so they never lag behind the facts."""
    old, new = (_by_specimen(case) for case in (before, edit.case))
    touched = [number for number in old | new if old.get(number) != new.get(number)]
    specimen = touched[0] if len(touched) == 1 else None
    change = Change(now(), author, edit.action, edit.edits, specimen)
    return reassessed(replace(edit.case, changes=(*before.changes, change)))


def _by_specimen(case: Case) -> dict[int, object]:
    return {part.only.number: (part.only, part.attachments) for part in case.parts}


@dataclass(frozen=True)
class Editor:
    """Someone who changes the cases of a store."""

    store: Store
    author: str
    warn: Callable[[Reason], None]
    """It is called before a signed specimen changes, and stops the change by raising."""

    def change(self, case_id: str, edit: Callable[[Case], Edit | None]) -> Case:
        """Apply `edit` to the latest revision, again if a writer came first. None is no change."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            before = self.store.get(case_id)
            edited = edit(before)
            if edited is None:
                return before
            after = applied(before, edited, self.author)
            signed = [part.only.number for part in before.parts if part.is_signed]
            self.warn_of([n for n in signed if not after.specimen(n).is_signed], before)
            used = {bundle.id for bundle in after.bundles}
            unused = [bundle for bundle in before.bundles if bundle.id not in used]
            with kept_if_recorded(self.store, case_id, unused):
                if self.store.replace(after, before.revision):
                    return after
            time.sleep(random.uniform(0, 0.02))
        raise ConflictError(f"case {case_id} is being changed too often to save this: try again")

    def warn_of(self, numbers: Iterable[int], case: Case) -> None:
        """Warn if any of these specimens, which are about to change, is signed."""
        parts = [part for part in map(case.specimen, numbers) if part.is_signed]
        if parts:
            template = (
                "this changes the signed report of the {which}. Its signed version is kept, and it "
                "is preliminary until the change is put back or an amendment is signed"
            )
            which = " and the ".join(part.only.description for part in parts)
            self.warn(because("changes_signed", template, which=which))


def check_untouched(
    case: Case, revision: int | None, edits: Edits, *also: str, specimen: int | None = None
) -> None:
    """Refuse to overwrite what somebody changed after the revision that the writer saw.

    `also` names what the edits rest on, which must not have changed either. With `specimen`,
    a fact of the same name in another specimen is no clash.
    """
    if revision is None:
        return
    if not 1 <= revision <= case.revision:
        raise ConflictError(f"case {case.id} has no revision {revision}")
    last_to_edit = {
        name: later
        for later in case.changes[revision:]
        for name in later.edits
        if not (specimen and later.specimen) or later.specimen == specimen or name in OF_THE_PATIENT
    }
    details = case.specimen(specimen).details if specimen else case.patient
    clashes = [
        Clash(
            name,
            label_of(name, details),
            later.author,
            shown_as_edited(name, later.edits[name][1]),
            shown_as_edited(name, edits[name][1]) if name in edits else None,
        )
        for name, later in last_to_edit.items()
        if name in edits or name in also
    ]
    if clashes:
        unopposed = {name: new for name, (_, new) in edits.items() if name not in last_to_edit}
        reason = _refusal(clashes, revision, case.revision)
        raise ClashError(reason, case.revision, clashes, unopposed)


def _refusal(clashes: list[Clash], seen: int, latest: int) -> Reason:
    each = {f"clash_{n}": clash.reason for n, clash in enumerate(clashes)}
    template = (
        "since you last looked, "
        + "; ".join(f"{{{key}}}" for key in each)
        + ": nothing was saved; look at the case again, then repeat your change"
    )
    return because("changed", template, seen=seen, latest=latest, **each)


def with_specimen(case: Case, changed: Specimen) -> Case:
    kept = (changed if one.number == changed.number else one for one in case.specimens)
    return replace(case, specimens=tuple(kept))


def with_attachment(case: Case, changed: Attachment) -> Case:
    kept = (changed if one.number == changed.number else one for one in case.attachments)
    return replace(case, attachments=tuple(kept))
