"""Assessing again, on opening a store, the cases that an earlier release's rules assessed."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from lobule.cases.analysis import findings
from lobule.cases.assessment import assess
from lobule.cases.case import RULES, Attachment, Case, Change, now
from lobule.cases.store.base import Store
from lobule.clinical import FORMS
from lobule.core.errors import InputError

RENEWED = "assessed again by a newer release's rules"
_BATCH = 200


def renew_all(store: Store) -> None:
    ids = store.assessed_before(RULES)
    for start in range(0, len(ids), _BATCH):
        store.replace_all(list(_each_renewed(store, ids[start : start + _BATCH])))


def _each_renewed(store: Store, ids: list[str]) -> Iterator[tuple[Case, int]]:
    for case_id in ids:
        with suppress(InputError):  # one damaged case must not lock the others in
            case = store.get(case_id)
            yield _renewed(store, case), case.revision


def _renewed(store: Store, case: Case) -> Case:
    """The history keeps each result that today's rules give differently."""
    attachments = tuple(_measured_again(store, case.id, one) for one in case.attachments)
    renewed = replace(case, attachments=attachments, assessment=assess(case.details, attachments))
    edits = {}
    for name, form in FORMS.items():
        old, new = (one.assessment.calculations.get(name) for one in (case, renewed))
        headlines = (old.headline if old else None, new.headline if new else None)
        if headlines[0] != headlines[1] and not (old and new and old.gives_the_same(new)):
            edits[form.title] = headlines
    if not edits:
        return renewed
    return replace(renewed, changes=(*case.changes, Change(now(), "Lobule", RENEWED, edits)))


def _measured_again(store: Store, case_id: str, one: Attachment) -> Attachment:
    """From its stored map, which knows what its model finds."""
    with suppress(InputError, OSError):
        if one.finding and one.finding.tissue:
            result = findings.stored_result(store, case_id, one)
            return replace(one, finding=findings.measured(one.finding, result, one.verdicts))
    return one
