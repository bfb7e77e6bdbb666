"""A patient's case, as it is stored."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Annotated

import msgspec

from lobule.cases.attachment import Attachment, Bundle
from lobule.cases.differences import differences
from lobule.cases.ids import Id, read_reference, specimen_reference
from lobule.cases.specimen import Assessment, Signature, SignOff, Specimen
from lobule.core.errors import InputError
from lobule.core.reasons import because

FORMAT_VERSION = 5


def now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class Change:
    time: datetime
    author: str
    action: str
    edits: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)  # old, new
    specimen: int | None = None
    """The one that it changed, if it changed just one."""


@dataclass(frozen=True)
class OpenAnalysis:
    """An analysis that has started and not ended."""

    id: Id
    host: str


@dataclass(frozen=True)
class Case:
    """A patient with her specimens, or with just the one that was asked for.

    `details`, `assessment`, `signatures` and `sign_off` are those of its only specimen. Of a case
    with several, choose one first, with `specimen(number)`.
    """

    id: Id
    patient: dict[str, str]
    """The details that all specimens share: identity, history and risk factors."""
    specimens: Annotated[tuple[Specimen, ...], msgspec.Meta(min_length=1)]
    changes: Annotated[tuple[Change, ...], msgspec.Meta(min_length=1)]
    attachments: tuple[Attachment, ...] = ()
    attached_so_far: int = 0
    run: OpenAnalysis | None = None
    is_part: bool = False
    """Whether it stands for one specimen. The store holds only whole cases."""
    format_version: int = FORMAT_VERSION

    def __post_init__(self) -> None:
        numbers = {one.number for one in self.specimens}
        if len(numbers) < len(self.specimens) or {a.specimen for a in self.attachments} - numbers:
            raise InputError("a case's specimens and attachments do not fit together")

    def specimen(self, number: int) -> "Case":
        """The case with just this specimen and its attachments, to read or to pass to `Cases`."""
        if not (chosen := tuple(one for one in self.specimens if one.number == number)):
            raise NotFoundError(f"case {self.id} has no specimen {number}")
        attachments = tuple(one for one in self.attachments if one.specimen == number)
        return replace(self, specimens=chosen, attachments=attachments, is_part=True)

    @property
    def parts(self) -> tuple["Case", ...]:
        """The case with each of its specimens in turn."""
        return tuple(self.specimen(one.number) for one in self.specimens)

    @property
    def only(self) -> Specimen:
        """Its only specimen. If it has several, the error asks which is meant."""
        if len(self.specimens) > 1:
            template = "case {case} has {count} specimens: name one, as {choices}"
            choices = " or ".join(f"{one.reference} ({one.only.description})" for one in self.parts)
            values = {"case": self.id, "count": str(len(self.specimens)), "choices": choices}
            raise InputError(because("which_specimen", template, **values))
        return self.specimens[0]

    @property
    def reference(self) -> str:
        """Its id, or for one specimen the id and its number, such as 7K3M9-QXA2B-2."""
        return specimen_reference(self.id, self.only.number) if self.is_part else self.id

    @property
    def details(self) -> dict[str, str]:
        """Identity, text and clinical facts, by the names of `lobule case update`'s options."""
        return self.patient | self.only.details

    @property
    def assessment(self) -> Assessment:
        """What its findings and facts amount to, with the values that it is offered."""
        return self.only.assessment

    @property
    def signatures(self) -> tuple[Signature, ...]:
        return self.only.signatures

    @property
    def name(self) -> str:
        return self.patient.get("name", "")

    @property
    def title(self) -> str:
        return self.name or self.patient.get("patient_id", "")

    @property
    def revision(self) -> int:
        return len(self.changes)

    @property
    def changed_since_signing(self) -> tuple[str, ...]:
        return tuple(differences(self.signatures[-1], self)) if self.signatures else ()

    @property
    def sign_off(self) -> SignOff:
        if not self.signatures:
            return "unsigned"
        if self.changed_since_signing:
            return "changed"
        return "amended" if self.signatures[1:] else "signed"

    @property
    def is_signed(self) -> bool:
        """Whether its last signature covers all that it says."""
        return self.sign_off in ("signed", "amended")

    @property
    def bundles(self) -> list[Bundle]:
        """Every set of files that the store holds for it, the maps of signed versions included."""
        copies = [one.files for one in self.attachments if one.is_copy]
        versions = (signature for one in self.specimens for signature in one.signatures)
        ever = (*self.attachments, *(one for version in versions for one in version.attachments))
        made = (part for one in ever for part in (one.finding, *one.measures.values()))
        results = (part.results for part in made if part)
        return copies + list({bundle.id: bundle for bundle in results if bundle}.values())

    def attachment(self, number: int) -> Attachment:
        for one in self.attachments:
            if one.number == number:
                return one
        raise NotFoundError(f"case {self.reference} has no attachment {number}")


def named_by(case: Case | str) -> tuple[str, int | None]:
    """The id of the case that is meant, and the specimen's number if one is named."""
    if named := read_reference(case.reference if isinstance(case, Case) else case):
        return named
    raise NotFoundError("that is not a case's id, which looks like 7K3M9-QXA2B: list the cases")


class NotFoundError(InputError):
    """There is no such case, specimen or attachment."""


class ConflictError(InputError):
    """Someone else's change would be lost."""
