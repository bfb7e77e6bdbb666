"""A specimen's date, as people write one."""

import re
from contextlib import suppress
from datetime import date

from lobule.clinical.fields import FieldError
from lobule.core.reasons import because

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_FIRST_YEAR = 1900


def read_date(text: str) -> str:
    """The date as 2026-03-14. One whose day and month could be swapped is refused."""
    found = set()
    for year, month, day in _readings(text.casefold()):
        with suppress(ValueError):
            if year >= _FIRST_YEAR:
                found.add(date(year, month, day).isoformat())
    if len(found) == 1:
        return found.pop()
    if found:
        template = "{@date} is {value}, which may be {either}: write the one that you mean"
    else:
        template = "{@date} is {value}, but must be a date such as 2026-03-14"
    either = " or ".join(sorted(found))
    raise FieldError("date", because("bad_date", template, value=repr(text[:40]), either=either))


def _readings(text: str) -> list[tuple[int, int, int]]:
    """Each year, month and day that the text may stand for."""
    parts = re.findall(r"\d{1,4}|[^\W\d]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text))
    numbers = [int(part) for part in parts if part.isdecimal()]
    months = [
        number
        for number, month in enumerate(_MONTHS, 1)
        for part in parts
        if len(part) >= 3 and month.startswith(part)
    ]
    if len(parts) == 3 and len(months) == 1 and len(numbers) == 2:
        return [(max(numbers), months[0], min(numbers))]
    if len(parts) == len(numbers) == 3:
        first, second, third = numbers
        return [(first, second, third), (third, second, first), (third, first, second)]
    return []
