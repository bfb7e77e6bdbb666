"""The ids of cases and of their files, and how one specimen of a case is named."""

import re
import secrets
from typing import Annotated

import msgspec

_LETTERS = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"  # no I, L, O or U, which are misread
_ID = "[0-9A-Z]{5}-[0-9A-Z]{5}"
ID_PATTERN = rf"\A{_ID}\Z"
Id = Annotated[str, msgspec.Meta(pattern=ID_PATTERN)]


def new_id() -> str:
    """Random, so that it says nothing of the patient and stays unique when stores are merged."""
    return "-".join("".join(secrets.choice(_LETTERS) for _ in range(5)) for _ in range(2))


def specimen_reference(case_id: str, number: int) -> str:
    return f"{case_id}-{number}"


def read_reference(text: str) -> tuple[str, int | None] | None:
    """The case's id in a reference, and the specimen's number if it has one."""
    match = re.fullmatch(rf"({_ID})(?:-([0-9]{{1,6}}))?", text.strip().upper())
    return match and (match[1], None if match[2] is None else int(match[2]))
