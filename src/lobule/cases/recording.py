"""Recording details, specimens and accepted values, as edits of a case."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from lobule.cases.assessment import assess
from lobule.cases.case import Case, Change, ConflictError, now
from lobule.cases.changes import Edit, check_untouched, with_specimen
from lobule.cases.details import OF_THE_PATIENT, read_details
from lobule.cases.ids import new_id
from lobule.cases.specimen import Offer, Specimen
from lobule.clinical.fields import FieldError, setting
from lobule.core.errors import InputError
from lobule.core.reasons import because

MAX_SPECIMENS = 20

Wanted = Mapping[str, str | None]
"""Checked details. None clears one."""


def new_case(details: Mapping[str, object], author: str) -> Case:
    stated = {name: value for name, value in read_details(details).items() if value is not None}
    patient, own = _parted(stated)
    _require_identity(patient)
    added = Change(now(), author, "added", {name: (None, value) for name, value in stated.items()})
    return Case(new_id(), patient, (Specimen(1, own, assess(stated, ())),), (added,))


def updated(number: int | None, wanted: Wanted, seen: int | None, case: Case) -> Edit | None:
    """The patient's own details need no specimen to be named."""
    is_of_all = number is None and wanted.keys() <= OF_THE_PATIENT
    specimen = case.specimens[0] if is_of_all else chosen(case, number).only
    old = case.patient | specimen.details
    edits = {name: (old.get(name), new) for name, new in wanted.items() if old.get(name) != new}
    # Typing an accepted value that is out of date makes it the pathologist's own.
    confirmed = wanted.keys() & set(specimen.assessment.outdated) - edits.keys()
    edits |= {name: (old[name], old[name]) for name in confirmed}
    check_untouched(case, seen, edits, specimen=specimen.number)
    patient, own = _parted(old | dict(wanted))
    _require_identity(patient)
    accepted = {name: one for name, one in specimen.accepted.items() if name not in confirmed}
    after = with_specimen(case, replace(specimen, details=own, accepted=accepted))
    return Edit(replace(after, patient=patient), "updated", edits) if edits else None


def with_new_specimen(wanted: Wanted, case: Case) -> Edit:
    if len(case.specimens) >= MAX_SPECIMENS:
        raise InputError(f"a case holds {MAX_SPECIMENS} specimens at most")
    # The history still speaks of a specimen that was removed, so its number is not used again.
    used = [one.number for one in case.specimens] + [one.specimen or 0 for one in case.changes]
    specimen = Specimen(max(used) + 1, {}, assess({}, ()))
    added = replace(case, specimens=(*case.specimens, specimen))
    return replace(updated(specimen.number, wanted, None, added) or Edit(added, ""), action="added")


def without_specimen(number: int | None, case: Case) -> Edit:
    gone = chosen(case, number)
    if len(case.specimens) == 1:
        raise InputError("a case keeps at least one specimen: delete the case instead")
    if gone.signatures:
        raise InputError("a specimen that was signed stays in its case: amend it instead")
    if gone.attachments:
        raise InputError("the specimen still has attachments: move or detach them first")
    kept = tuple(one for one in case.specimens if one is not gone.only)
    edits = {name: (value, None) for name, value in gone.only.details.items()}
    return Edit(replace(case, specimens=kept), "removed", dict(edits))


def with_accepted(number: int | None, offers: Sequence[Offer | str], case: Case) -> Edit | None:
    """An offer may be named by its fact, if there is only one for that."""
    specimen = chosen(case, number).only
    taken = [_still_offered(one, specimen.assessment.offers) for one in offers]
    by_name = {one.name: one for one in taken}
    if len(by_name) < len(set(taken)):
        raise InputError("two of these values are for the same fact: accept one of them")
    after = replace(
        specimen,
        details=specimen.details | {one.name: one.value for one in taken},
        accepted=specimen.accepted | by_name,
    )
    edits = {one.name: (specimen.details.get(one.name), one.value) for one in taken}
    origins = "; ".join(dict.fromkeys(one.origin for one in taken))
    return Edit(with_specimen(case, after), f"accepted ({origins})", dict(edits)) if taken else None


def chosen(case: Case, number: int | None) -> Case:
    """The specimen of that number, or else the only one."""
    return case.specimen(case.only.number if number is None else number)


def _still_offered(wanted: Offer | str, offers: Sequence[Offer]) -> Offer:
    if isinstance(wanted, Offer):
        if wanted not in offers:
            template = "that value is no longer offered: look at the case again"
            raise ConflictError(because("not_offered", template))
        return offers[offers.index(wanted)]
    [name] = read_details({wanted: None})
    found = [one for one in offers if one.name == name]
    if not found:
        raise InputError(
            because("not_offered", "nothing is offered for {fact}", fact=setting(name))
        )
    if len(found) > 1:
        either = " or ".join(f"{one.value} ({one.origin})" for one in found)
        template = "{fact} may be {either}: say which, by its slide or its specimen"
        raise InputError(because("several_offers", template, fact=setting(name), either=either))
    return found[0]


def _parted(details: Wanted) -> tuple[dict[str, str], dict[str, str]]:
    """The patient's details, and the specimen's."""
    stated = {name: value for name, value in details.items() if value is not None}
    patient = {name: value for name, value in stated.items() if name in OF_THE_PATIENT}
    return patient, {name: value for name, value in stated.items() if name not in patient}


def _require_identity(patient: Mapping[str, str]) -> None:
    if "name" not in patient and "patient_id" not in patient:
        raise FieldError("name", "a case needs a name or a patient number")
