"""An input, described once for options, table columns and forms, and read as people type it."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from lobule.core.errors import InputError
from lobule.core.reasons import Reason, because

ABOVE_ZERO = 1e-9
UNKNOWN_WORDS = ("not known", "unk", "?", "not done", "not tested")
_BLANK = frozenset({"", "na", "n/a", "nan", "null"})
FRACTION = r"(?i)^\s*\(?(\d+)\s*(?:/|of|out of)\s*(\d+)\)?\s*(?:\(?sn\)?|positive)?\s*$"
_UNITS = dict.fromkeys(("y", "yr", "yrs", "year"), "years")
_QUANTITY = r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?)\s*([a-z%]*)"


class FieldError(InputError):
    """A value that cannot be used. `field` names it, so that a form can show the message there."""

    def __init__(self, field: str, reason: Reason | str) -> None:
        super().__init__(reason)
        self.field = field


def setting(name: str) -> Reason:
    """A field, by the name that each interface has for it. `name` is never a user's text."""
    return because("setting", f"{{@{name}}}")


def settings(names: Iterable[str]) -> Reason:
    *others, last = (f"{{@{name}}}" for name in names)
    return because("settings", " and ".join(filter(None, (", ".join(others), last))))


def _folded(value: object) -> str:
    return unicodedata.normalize("NFKC", str(value)).strip().casefold()


def plain(text: str) -> str:
    """Text without the differences of case, spacing and punctuation that do not change a word."""
    return re.sub(r"[\s_()\[\]/]|(?<=[a-z])[-−–,.]", "", _folded(text))


class Choice(NamedTuple):
    word: str
    code: float
    label: str = ""
    also: tuple[str, ...] = ()


@dataclass(frozen=True)
class Field:
    """A number within `limits`, one of `choices`, or either. Every value is held as a float."""

    name: str
    label: str
    choices: tuple[Choice, ...] = ()
    limits: tuple[float, float] | None = None
    unit: str = ""
    whole: bool = False
    required: bool = False
    default: str | None = None
    help: str = ""
    aliases: tuple[str, ...] = ()
    coded: bool = True  # False where a code is only a place in the list, which no user should type
    ignored: str = ""  # a pattern for the parts of a word that carry nothing, as in pT2(m)
    advanced: bool = False
    registry_codes: tuple[int, ...] = ()  # what cancer registries write for "no number"
    out_of: "Field | None" = None  # the field that takes the 14 of "2/14"

    @property
    def is_typed(self) -> bool:
        """Whether a form needs a text box for it, and not a list."""
        return self.limits is not None

    @cached_property
    def _codes(self) -> dict[str, float]:
        return {
            plain(spelling): choice.code
            for choice in self.choices
            for spelling in (choice.word, choice.label, *choice.also)
            if spelling
        }

    @property
    def spellings(self) -> set[str]:
        """The names, as `plain` gives them, of a column or an option that holds it."""
        names = {plain(name) for name in (self.name, self.label, *self.aliases)}
        return names | {name + plain(self.unit) for name in names}

    @property
    def expected(self) -> str:
        words = [choice.word for choice in self.choices]
        if self.limits:
            kind = "a whole number" if self.whole else "a number"
            low = "above 0 and up" if self.limits[0] == ABOVE_ZERO else f"from {self.limits[0]:g}"
            words.insert(0, f"{kind} {low} to {self.limits[1]:g} {self.unit}".strip())
        return " or ".join(filter(None, (", ".join(words[:-1]), words[-1])))

    def allows(self, number: Any) -> Any:
        """Whether a number is valid, or which of an array's numbers are."""
        valid = number != number  # NaN stands for "not given"
        if self.limits:
            within = (number >= self.limits[0]) & (number <= self.limits[1])
            valid |= (within & (number // 1 == number)) if self.whole else within
        for choice in self.choices if self.coded else ():
            valid |= number == choice.code
        return valid

    def is_stated(self, value: object) -> bool:
        text = "" if value is None else _folded(value)
        return text not in _BLANK and (text != "unknown" or text in self._codes)

    def read(self, value: object) -> float:
        """The number or code that a value stands for, or NaN if it is blank."""
        if not self.is_stated(value):
            return math.nan
        try:
            return self._parse(_folded(value))
        except ValueError:
            raise FieldError(self.name, self.complaint(str(value).strip())) from None

    def spell_column(
        self, heading: str, numbers: Collection[float], filled: int
    ) -> dict[float, str]:
        """Spellings for those of a column's bare numbers that only the whole column explains.

        `filled` counts its cells if they are all numbers, and is 0 if some are words.
        """
        return {}

    def _parse(self, text: str) -> float:
        word = plain(text)
        for spelling in (word, re.sub(self.ignored, "", word)):
            if spelling in self._codes:
                return self._codes[spelling]
        if match := re.fullmatch(_QUANTITY, text):
            number, unit = float(match[1].replace(",", ".")), match[2]
            if (unit, self.unit) == ("cm", "mm"):
                number, unit = round(number * 10, 9), "mm"
            if _UNITS.get(unit, unit) in ("", self.unit.casefold()) and self.allows(number):
                return number
        raise ValueError

    def complaint(self, value: str) -> Reason:
        code, template = "bad_value", "{field} is {value}, but must be {expected}"
        if value in map(str, self.registry_codes):
            code, template = "registry_code", "{field} is {value}, a registry's code and no number"
        quoted = repr(value[:40])
        return because(
            code, template, field=setting(self.name), value=quoted, expected=self.expected
        )

    def word(self, number: float) -> str:
        """The spelling of a value that is stored, and that `read` turns back into it."""
        return next((c.word for c in self.choices if c.code == number), f"{number:.10g}")

    def show(self, number: float) -> str:
        shown = (c.label or c.word for c in self.choices if c.code == number)
        return next(shown, f"{number:.10g} {self.unit}".strip())


def one_of(
    name: str, label: str, *choices: tuple[str, ...], aliases: tuple[str, ...] = (), help: str = ""
) -> Field:
    """A field of words alone. Each choice is its word, its label, and other spellings."""
    listed = (
        Choice(word, code, shown, tuple(also)) for code, (word, shown, *also) in enumerate(choices)
    )
    return Field(name, label, tuple(listed), aliases=aliases, help=help, coded=False)


def match_names(fields: Iterable[Field], names: Iterable[str]) -> dict[str, str]:
    """For each field that one of `names` stands for, that name."""
    spelt: dict[str, list[str]] = {}
    for name in names:
        spelt.setdefault(plain(name), []).append(name)
    matches = {}
    for field in fields:
        found = spelt.get(plain(field.name)) or [
            name for spelling in sorted(field.spellings) for name in spelt.get(spelling, ())
        ]
        if len(found) > 1:
            both, template = " and ".join(found), "{names} both give {field}: keep one"
            reason = because("given_twice", template, names=both, field=setting(field.name))
            raise FieldError(field.name, reason)
        if found:
            matches[field.name] = found[0]
    return matches


def by_field(fields: Iterable[Field], given: Mapping[str, object]) -> dict[str, object]:
    """Values under their fields' own names. A misspelt name is an error, never a default."""
    fields = tuple(fields)
    names = match_names(fields, given)
    for stranger in sorted(given.keys() - names.values()):
        template = "there is no input {name}, or it is given twice; the inputs are {known}"
        known = settings(field.name for field in fields)
        raise FieldError(
            stranger, because("no_such_input", template, name=repr(stranger), known=known)
        )
    values = {field: given[name] for field, name in names.items()}
    for field in fields:
        if (total := field.out_of) and (parts := re.match(FRACTION, str(values.get(field.name)))):
            if abs(total.read(values.get(total.name)) - int(parts[2])) > 0:
                raise other_total(field, total)
            values[field.name], values[total.name] = parts.groups()
    return values


def other_total(field: Field, total: Field) -> FieldError:
    names = {"field": setting(field.name), "total": setting(total.name)}
    return FieldError(
        field.name, because("facts_disagree", "{field} disagrees with {total}", **names)
    )


@dataclass(frozen=True)
class Form:
    """What a calculator is and what it asks for. The first of `versions` is the default."""

    name: str
    title: str
    summary: str
    source: str
    fields: tuple[Field, ...]
    versions: tuple[str, ...] = ()
