"""An input, described once for options, table columns and forms, and read as people type it."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

from lobule.core.errors import InputError
from lobule.core.reasons import Reason, because

ABOVE_ZERO = 1e-9
MAX_CHARACTERS = 200
UNKNOWN_WORDS = (
    *("not known", "unk", "?", "missing", "pending", "ND", "test not done"),
    *("not done", "not tested", "not performed", "not evaluated", "not assessed"),
    *("not available", "not applicable", "not recorded", "not reported", "not documented"),
)
"""What people and registries write, often in square brackets, where there is no value."""
_BLANK = frozenset({"", "na", "n/a", "nan", "null"})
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


def folded(value: object) -> str:
    return unicodedata.normalize("NFKC", str(value)).strip().casefold()


def plain(text: str) -> str:
    """Text without the differences of case, spacing and punctuation that do not change a word."""
    return re.sub(r"[\s_()\[\]/]|(?<=[a-z])[-−–,.]", "", folded(text))


_NO_VALUE = frozenset(map(plain, ("unknown", *UNKNOWN_WORDS)))


@dataclass(frozen=True)
class Column:
    """What a table's whole column says of the bare numbers in it."""

    heading: str
    unit: str
    """What its heading states, as one of the values of `Field.units`, or nothing."""
    numbers: frozenset[float]
    count: int
    """How many cells are filled, if all of them are numbers, and otherwise 0."""

    @cached_property
    def may_be_fractions(self) -> bool:
        is_whole = all(number.is_integer() for number in self.numbers)
        return not is_whole and max(self.numbers) <= 1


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
    brings: tuple["Field", ...] = ()  # those that `split` can find in its value

    share_units: ClassVar = {
        **dict.fromkeys(("%", "pct", "percent", "percentage"), "%"),
        **dict.fromkeys(("fraction", "proportion", "0-1"), "fraction"),
    }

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
    def is_share(self) -> bool:
        return self.unit == "%"

    @cached_property
    def spellings(self) -> dict[str, str]:
        """The names, as `plain` gives them, of an option or a keyword that holds it."""
        names = (plain(name) for name in (self.name, self.label, *self.aliases))
        return {name + ending: "" for name in names for ending in ("", plain(self.unit))}

    @property
    def stems(self) -> set[str]:
        """Its names without any unit."""
        return {re.sub(r"(mm|pct|gy|%)$", "", name) for name in self.spellings}

    @property
    def units(self) -> dict[str, str]:
        """The endings that a column's heading may have, and the unit that each states."""
        if self.is_share:
            return self.share_units
        spelt = {"mm": ("mm", "cm"), "years": ("years", *_UNITS)}.get(self.unit, (self.unit,))
        return {plain(unit): _UNITS.get(unit, unit) for unit in spelt if unit}

    @cached_property
    def headings(self) -> dict[str, str]:
        """The headings, as `plain` gives them, of a column that holds it, each with its unit."""
        return self.spellings | {
            stem + joint + ending: unit
            for stem in self.stems
            for joint in ("", "in")
            for ending, unit in self.units.items()
        }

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
        text = "" if value is None else folded(value)
        return text not in _BLANK and (plain(text) not in _NO_VALUE or plain(text) in self._codes)

    def read(self, value: object) -> float:
        """The number or code that a value stands for, or NaN if it is blank."""
        if not self.is_stated(value):
            return math.nan
        try:
            if len(str(value)) > MAX_CHARACTERS:
                raise ValueError
            return self._parse(folded(value))
        except FieldError:
            raise
        except ValueError:
            raise FieldError(self.name, self.complaint(str(value).strip())) from None

    def split(self, value: str) -> dict[str, str]:
        """Its own value and those of `brings`, by their names, if it holds more than its own."""
        return self._parts(value) if self.brings and len(value) <= MAX_CHARACTERS else {}

    def _parts(self, value: str) -> dict[str, str]:
        return {}

    def respell(self, cell: str, column: Column) -> str:
        """A cell, with what only its heading or its whole column says of it."""
        if self.is_share:
            return self.as_percentage(cell, column)
        return f"{cell} cm" if column.unit == "cm" and cell[-1:].isdecimal() else cell

    def as_percentage(self, cell: str, column: Column) -> str:
        """A cell of a column of shares, which may be fractions: a spreadsheet stores 90% as 0.9."""
        if not re.fullmatch(r"[^%]*\d", cell) or re.search(r"[/+]|(?i:allred|score)", cell):
            return cell
        if column.unit == "fraction":
            return re.sub(r"\d*[.,]?\d+", _times_100, cell) + "%"
        if not column.may_be_fractions:
            return f"{cell}%"
        template = (
            "the column {heading} has nothing above 1, so it may hold fractions or percentages: "
            "end its heading with (fraction), or write % in each cell"
        )
        heading = repr(column.heading[:40])
        raise FieldError(self.name, because("fraction_or_percentage", template, heading=heading))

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


def _times_100(number: re.Match[str]) -> str:
    return f"{float(number[0].replace(',', '.')) * 100:g}"


def match_names(
    fields: Iterable[Field], names: Iterable[str], *, are_headings: bool = False
) -> dict[str, str]:
    """For each field that one of `names` stands for, that name."""
    spelt: dict[str, list[str]] = {}
    for name in names:
        spelt.setdefault(plain(name), []).append(name)
    matches = {}
    for field in fields:
        spellings = field.headings if are_headings else field.spellings
        found = spelt.get(plain(field.name)) or [
            name for spelling in sorted(spellings.keys() & spelt.keys()) for name in spelt[spelling]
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
    known = {field.name: field for field in fields}
    names = match_names(known.values(), given)
    for stranger in sorted(given.keys() - names.values()):
        template = "there is no input {name}, or it is given twice; the inputs are {known}"
        raise FieldError(
            stranger, because("no_such_input", template, name=repr(stranger), known=settings(known))
        )
    values = {field: given[name] for field, name in names.items()}
    for field in (known[name] for name in names):
        parts = field.split(str(values[field.name]))
        values[field.name] = parts.get(field.name, values[field.name])
        for other in (other for other in field.brings if other.name in parts.keys() & known.keys()):
            if abs(other.read(values.get(other.name)) - other.read(parts[other.name])) > 0:
                raise disagreement(field, other)
            values[other.name] = parts[other.name]
    return values


def disagreement(field: Field, other: Field) -> FieldError:
    names = {"field": setting(field.name), "other": setting(other.name)}
    return FieldError(
        field.name, because("facts_disagree", "{field} disagrees with {other}", **names)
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
