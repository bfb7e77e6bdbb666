"""Signing a case, and what a signature still covers."""

from dataclasses import dataclass, replace
from datetime import datetime

from lobule.cases.analysis import running
from lobule.cases.case import Case, ConflictError, NotFoundError, Signature, SignOff, now
from lobule.cases.changes import Edit
from lobule.cases.details import clean_text, label_of
from lobule.clinical.fields import FieldError
from lobule.core.errors import InputError
from lobule.core.reasons import because

MAX_REASON = 2000


def signed(case: Case, author: str, reason: str, seen: int | None) -> Edit:
    if seen not in (None, case.revision):
        template = "the case is at revision {latest}, not {seen}: look at it again, then sign"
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
    if running.state(case) == "running":
        raise ConflictError("an analysis is under way: sign when it has ended")
    if case.sign_off in ("signed", "amended"):
        raise InputError(because("signed", "the case is signed, and has not changed since"))
    signature = Signature(
        now(), author, reason, case.revision + 1, case.details, case.attachments, case.assessment
    )
    action = "signed as an amendment" if case.signatures else "signed"
    return Edit(replace(case, signatures=(*case.signatures, signature)), action)


def as_signed(case: Case, version: int) -> Case:
    """The case as it stood at its first signature, or its second, and so on."""
    if not 1 <= version <= len(case.signatures):
        template = "case {case} has no signed version {version}: it has {count}"
        values = {
            "case": case.id,
            "version": str(version),
            "count": str(len(case.signatures) or "none"),
        }
        raise NotFoundError(because("no_such_version", template, **values))
    signature = case.signatures[version - 1]
    return Case(
        case.id,
        signature.details,
        signature.assessment,
        case.changes[: signature.revision],
        signature.attachments,
        case.attached_so_far,
        signatures=case.signatures[:version],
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

    @staticmethod
    def of(case: Case, latest: Case | None = None) -> "Standing":
        """A case's standing. `latest` is the case as it is now, if `case` is a signed version."""
        version = len(case.signatures)
        if case.sign_off in ("unsigned", "changed"):
            names = (label_of(name, case.details) for name in case.changed_since_signing)
            return Standing(case.sign_off, version, changed=tuple(names))
        last = case.signatures[-1]
        is_superseded = len((latest or case).signatures) > version
        return Standing(
            case.sign_off, version, last.author, last.time, last.reason, (), is_superseded
        )

    def anonymous(self) -> "Standing":
        return replace(self, signer="", time=None, reason="")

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
        return f"Amended: version {self.version}, signed{who}. {self.reason}".strip()
