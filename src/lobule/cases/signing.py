"""Signing a case, and what a signature still covers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from lobule.cases.analysis import running
from lobule.cases.attachment import Attachment
from lobule.cases.case import Case, ConflictError, NotFoundError, now
from lobule.cases.changes import Edit, with_specimen
from lobule.cases.details import OF_THE_PATIENT, TEXTS, clean_text, label_of, shown_as_edited
from lobule.cases.differences import Differences, changed_results, differences
from lobule.cases.recording import chosen
from lobule.cases.specimen import Signature, SignOff, Specimen
from lobule.cases.store.base import Store
from lobule.cases.store.jobs import StoredJobs
from lobule.clinical.fields import FieldError, settings
from lobule.core.errors import InputError
from lobule.core.reasons import because

MAX_REASON = 2000
_UNSAID = (None, None)


def signed(
    store: Store, number: int | None, author: str, reason: str, seen: int | None, whole: Case
) -> Edit:
    case = chosen(whole, number)
    if seen not in (None, case.revision):
        template = "the case has changed since you saw it: look at it again, then sign"
        raise ConflictError(because("changed", template, latest=case.revision, seen=seen or 0))
    if not author:
        raise FieldError("author", because("missing", "signing needs {@author}"))
    if len(reason := clean_text(reason)) > MAX_REASON:
        template = "{@reason} may have {most:,} characters at most"
        raise FieldError("reason", because("too_long", template, most=MAX_REASON))
    if "conclusion" not in case.details:
        raise FieldError("conclusion", because("missing", "signing needs {@conclusion}"))
    if at_odds := case.assessment.disagreement:
        raise InputError(because("facts_disagree", "it cannot be signed, as {why}", why=at_odds))
    if outdated := case.assessment.outdated:
        template = "it cannot be signed while {facts} is out of date: accept or type it again"
        raise InputError(because("outdated", template, facts=settings(outdated)))
    if running.state(case) == "running":
        raise ConflictError(because("busy", "an analysis is under way: sign when it has ended"))
    if waiting := _queued(store, whole, case):
        template = (
            "{slide} waits in the workbench's queue: sign when it is analysed, or cancel that"
        )
        raise ConflictError(because("busy", template, slide=waiting.label.lower()))
    if case.is_signed and not superseded_results(case):
        raise InputError(because("signed", "it is signed, and has not changed since"))
    if case.signatures and not reason:
        raise FieldError("reason", because("missing", "an amendment needs {@reason}"))
    signature = Signature(
        now(), author, reason, case.revision + 1, case.details, case.attachments, case.assessment
    )
    action = "signed as an amendment" if case.signatures else "signed"
    specimen = replace(case.only, signatures=(*case.signatures, signature))
    return Edit(with_specimen(whole, specimen), action)


def _queued(store: Store, whole: Case, part: Case) -> Attachment | None:
    """An attachment of the specimen that a waiting job would change."""
    job = StoredJobs.beside(store).find(whole.id)
    if job is None:
        return None
    measured = {number for number, _ in job.measures}
    is_assessed = None in job.specimens or part.only.number in job.specimens
    for one in part.attachments:
        if one.number in measured or (is_assessed and one.is_due(job.again)):
            return one
    return None


def superseded_results(case: Case) -> Differences:
    """What a specimen was signed with, and this release's rules give otherwise."""
    if case.is_signed and (then := case.signatures[-1].assessment).rules != case.assessment.rules:
        return changed_results(then, case.assessment)
    return {}


def amendment(signatures: Sequence[Signature]) -> Differences:
    """What the last of these signatures changed, by label and in a reader's words."""
    if len(signatures) < 2:
        return {}
    old, new = signatures[-2:]
    changed = differences(old, new) | changed_results(old.assessment, new.assessment)
    return {
        label_of(name, new.details): (shown_as_edited(name, then), shown_as_edited(name, since))
        for name, (then, since) in changed.items()
    }


def as_signed(case: Case, version: int) -> Case:
    """A specimen as it stood at its first signature, or its second, and so on."""
    if not 1 <= version <= len(case.signatures):
        template = "case {case} has no signed version {version}: it has {count}"
        values = {
            "case": case.reference,
            "version": str(version),
            "count": str(len(case.signatures) or "none"),
        }
        raise NotFoundError(because("no_such_version", template, **values))
    signature = case.signatures[version - 1]
    specimen = Specimen(
        case.only.number,
        signature.details,
        signature.assessment,
        signatures=case.signatures[:version],
    )
    return replace(
        case,
        patient={name: signature.details[name] for name in OF_THE_PATIENT & {*signature.details}},
        specimens=(specimen,),
        changes=case.changes[: signature.revision],
        attachments=signature.attachments,
        run=None,
    )


@dataclass(frozen=True)
class Standing:
    """What a report says of its own authority. Only a signature that holds has a signer."""

    sign_off: SignOff
    version: int = 0
    signer: str = ""
    time: datetime | None = None
    reason: str = ""
    changed: tuple[str, ...] = ()
    is_superseded: bool = False
    amended: Differences = field(default_factory=dict)
    """What an amendment changed. Free text is only said to have changed."""

    @staticmethod
    def of(case: Case, latest: Case | None = None) -> "Standing":
        """A case's standing. `latest` is the case as it is now, if `case` is a signed version."""
        version = len(case.signatures)
        if case.sign_off in ("unsigned", "changed"):
            names = (label_of(name, case.details) for name in case.changed_since_signing)
            return Standing(case.sign_off, version, changed=tuple(names))
        last = case.signatures[-1]
        is_superseded = len((latest or case).signatures) > version
        changed = {} if last.assessment.is_of_release_2 else amendment(case.signatures)
        texts = {text.label for text in TEXTS.values() if text.name != "date"}
        amended = {name: _UNSAID if name in texts else pair for name, pair in changed.items()}
        return Standing(
            case.sign_off, version, last.author, last.time, last.reason, (), is_superseded, amended
        )

    def anonymous(self) -> "Standing":
        return replace(
            self, signer="", time=None, reason="", amended=dict.fromkeys(self.amended, _UNSAID)
        )

    @property
    def words(self) -> str:
        if self.sign_off == "unsigned":
            return "Preliminary: not signed."
        if self.sign_off == "changed":
            return (
                f"Changed since signing, and not signed again. Signed version {self.version} "
                f"does not cover: {'; '.join(self.changed)}."
            )
        who = f" by {self.signer} on {self.time:%Y-%m-%d at %H:%M} UTC" if self.time else ""
        if self.sign_off == "signed":
            return f"Signed{who}."
        words = f"Amended: version {self.version}, signed{who}. {self.reason}".strip()
        changes = "; ".join(_in_words(name, *pair) for name, pair in self.amended.items())
        return f"{words}\nWhat changed: {changes}." if changes else words


def _in_words(name: str, old: str | None, new: str | None) -> str:
    if old is None:
        return name if new is None else f"{name}: {new}"
    return f"{name}: {new or 'removed'} (was {old})"
