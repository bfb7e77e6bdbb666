"""Assessing again, on opening a store, the cases that an earlier release's rules assessed."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from lobule.cases.analysis import findings
from lobule.cases.assessment import reassessed
from lobule.cases.attachment import Attachment
from lobule.cases.case import Case, Change, now
from lobule.cases.differences import changed_results
from lobule.cases.specimen import RULES
from lobule.cases.store.base import Store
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
    rules = min(one.assessment.rules for one in case.specimens)
    attachments = tuple(_from_its_map(store, case.id, one, rules) for one in case.attachments)
    renewed = reassessed(replace(case, attachments=attachments))
    changes = [
        Change(now(), "Lobule", RENEWED, edits, new.number)
        for old, new in zip(case.specimens, renewed.specimens, strict=True)
        if (edits := changed_results(old.assessment, new.assessment))
    ]
    return replace(renewed, changes=(*case.changes, *changes))


def _from_its_map(store: Store, case_id: str, one: Attachment, rules: int) -> Attachment:
    """With what earlier releases did not record of a slide, and its stored map still knows."""
    with suppress(InputError, OSError):
        if one.finding and one.finding.tissue and not one.finding.unreviewed:
            unreviewed = findings.answer_of(findings.stored_map(store, case_id, one))
            result = findings.stored_result(store, case_id, one)
            extent_mm = findings.reviewed_extent_mm(result)
            tissue = replace(one.finding.tissue, reviewed_extent_mm=extent_mm)
            one = replace(one, finding=replace(one.finding, unreviewed=unreviewed, tissue=tissue))
            if rules == 1:  # its findings misnamed what their model finds
                return findings.measured(one, result, one.verdicts)
    return one
