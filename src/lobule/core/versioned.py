"""The one reader of stored JSON: it refuses a newer version, and brings an older one up to date."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec

from lobule.core.errors import InputError
from lobule.core.reasons import because

Migration = Callable[[dict[str, Any]], dict[str, Any]]
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class _Stamp:
    format_version: int


def check_version(found: int, known: int, name: str) -> None:
    """Refuse a document whose format is newer than the one that this release knows."""
    if found > known:
        template = (
            "{name} has format version {found}, from a newer Lobule; this one reads up to {known}: "
            "upgrade to open it"
        )
        raise InputError(because("newer_format", template, name=name, found=found, known=known))


@dataclass(frozen=True)
class Format(Generic[_Value]):
    """`migrations[0]` takes a document from version 1 to 2, and so on."""

    value_type: type[_Value]
    migrations: Sequence[Migration] = ()
    dec_hook: Callable[[type, Any], Any] | None = None

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def read(self, content: bytes | str, name: str) -> _Value:
        """`name` is what a message calls the document."""
        try:
            found = msgspec.json.decode(content, type=_Stamp).format_version
            check_version(found, self.version, name)
            if found == self.version:
                return msgspec.json.decode(content, type=self.value_type, dec_hook=self.dec_hook)
            document = msgspec.json.decode(content)
            for migrate in self.migrations[max(found, 1) - 1 :]:
                document = migrate(document)
            document["format_version"] = self.version
            return msgspec.convert(document, self.value_type, str_keys=True, dec_hook=self.dec_hook)
        except (msgspec.DecodeError, UnicodeError, RecursionError, LookupError, TypeError) as error:
            damage = because("damaged", "{name} is damaged: {why}", name=name, why=str(error))
            raise InputError(damage) from error
