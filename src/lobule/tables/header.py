"""The names of columns: comparing, completing and listing them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence


def name_key(name: str) -> str:
    """A name without case, accents, spaces or punctuation: "Patient_ID" gives "patientid"."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", name).casefold())


def unique_names(header: Sequence[str | None]) -> list[str]:
    """A name for each column. A blank or repeated heading takes its column's number."""
    names: dict[str, None] = {}
    for at, cell in enumerate(header, start=1):
        name = " ".join((cell or "").split()) or unnamed(at)
        if (name.startswith("^") and name.endswith("$")) or name == "*":  # patterns, to Polars
            name = f"({name})"
        while name in names:
            name = f"{name} ({unnamed(at)})"
        names[name] = None
    return list(names)


def listed(names: Iterable[str], most: int = 8) -> str:
    """Names with commas, for a message. Those after the first `most` are only counted."""
    names = list(names)
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def unnamed(position: int) -> str:
    return f"column {position}"


def is_unnamed(name: str) -> bool:
    return re.fullmatch(r"column \d+", name) is not None
