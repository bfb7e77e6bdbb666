"""A nuclear immunostain's result as reports word it, such as "91-100%, strong" or "5+3=8"."""

import re
from dataclasses import dataclass
from typing import NamedTuple

_HAIR = 1e-9  # what makes a bound strict
_NUMBER = r"(\d+(?:[.,]\d+)?)"
_SIGNS = {
    "≤": ("<=", "=<", "≤", "up to", "at most"),
    "≥": (">=", "≥", "at least"),
    "<": ("<", "less than", "under", "below"),
    ">": (">", "more than", "greater than", "over", "above"),
    "": ("~", "about", "approximately", "approx.", "approx"),
}
_SIGN_OF = {spelling: sign for sign, spellings in _SIGNS.items() for spelling in spellings}
_SIGN = f"({'|'.join(map(re.escape, _SIGN_OF))})"
_ALLRED = r"\ballred(?:\W?score)?[\s:=(_-]*"
# In the order in which they are taken out of the text.
_PARTS = {
    "range": rf"(?:(?:~|about)\s*)?{_NUMBER}\s*%?\s*(?:[-–—−]|to)\s*{_NUMBER}\s*%",
    "share": rf"(?:{_SIGN}\s*|(?<![-−.,\d])){_NUMBER}\s*%",
    "h_score": r"\bh[- ]?score\s*[:=]?\s*(\d+)(?:\s*/\s*300)?|\b(\d+)\s*/\s*300\b",
    "allred_sum": rf"(?:{_ALLRED})?\b([0-5])\s*\+\s*([0-3])(?:\s*=\s*(\d)(?:\s*/\s*8)?)?",
    "allred": rf"{_ALLRED}(\d)(?:\s*/\s*8)?|\b(\d)\s*/\s*8\b",
    "intensity": r"\b(weak|moderate|strong)(?:ly)?\b(?: intensity)?",
    "said": r"\b(low[- ]?pos|pos|neg)(?:itive|ative)?\b",
}
_FILLER = r"(?:[\s,;:()]|of|with|in|tumou?r|cells|nuclei|staining)*"
# The most that each of Allred's proportion scores stands for. Each starts where the last ends.
_PROPORTIONS = (0, 1, 10, 100 / 3, 200 / 3, 100)


class Share(NamedTuple):
    """A percentage of cells: exact, a bound with its `sign`, or a range `up_to` another."""

    sign: str
    pct: float
    up_to: float | None = None

    @property
    def _is_strict(self) -> bool:
        return self.sign in ("<", ">") and 0 < self.pct < 100

    @property
    def low(self) -> float:
        return 0 if self.sign in ("<", "≤") else self.pct + _HAIR * self._is_strict

    @property
    def high(self) -> float:
        if self.up_to is not None:
            return self.up_to
        return 100 if self.sign in (">", "≥") else self.pct - _HAIR * self._is_strict

    def __str__(self) -> str:
        end = "" if self.up_to is None else f"-{self.up_to:g}"
        return f"{self.sign}{self.pct:g}{end}%"


@dataclass(frozen=True)
class Score:
    share: Share | None = None
    intensity: str | None = None
    allred: int | None = None
    h_score: int | None = None
    said: str | None = None
    """The status that was written beside it: positive, low positive or negative."""

    def __str__(self) -> str:
        parts = (
            self.share,
            self.intensity,
            self.allred is not None and f"Allred {self.allred}",
            self.h_score is not None and f"H-score {self.h_score}",
        )
        return ", ".join(str(part) for part in parts if part)

    @property
    def is_possible(self) -> bool:
        """Whether one stained section could give all of its parts."""
        low, high = (self.share.low, self.share.high) if self.share else (0, 100)
        if not low <= high <= 100 or self.allred in (1, 9) or (self.intensity and not high):
            return False
        if self.allred == 0:
            high = 0
        elif self.allred:  # the intensity is 1 to 3 of it, and the rest is the proportion
            least, most = max(self.allred - 3, 1), min(self.allred - 1, 5)
            low, high = max(low, _PROPORTIONS[least - 1], _HAIR), min(high, _PROPORTIONS[most])
        if self.h_score is not None:  # the share times 1 to 3, rounded
            low, high = max(low, (self.h_score - 0.5) / 3), min(high, self.h_score + 0.5)
        return low <= high and (self.h_score or 0) <= 300


def read_score(text: str) -> Score:
    """Raises `ValueError` if any of the text, which is in lower case, is left unexplained."""
    found = {}
    for name, pattern in _PARTS.items():
        if match := re.search(pattern, text):
            found[name] = [group for group in match.groups() if group]
            text = f"{text[: match.start()]} {text[match.end() :]}"
    is_repeated = {"range", "share"} <= found.keys()
    if not found or is_repeated or not re.fullmatch(_FILLER, text):
        raise ValueError
    totals = {int(total) for total in found.get("allred", ())}
    if parts := [int(part) for part in found.get("allred_sum", ())]:
        totals |= {parts[0] + parts[1], *parts[2:]}
    if len(totals) > 1 or parts[:2].count(0) == 1:
        raise ValueError
    said = found.get("said", [""])[0]
    return Score(
        _share(found.get("range"), found.get("share")),
        found.get("intensity", [None])[0],
        totals.pop() if totals else None,
        int(found["h_score"][0]) if "h_score" in found else None,
        {"pos": "positive", "neg": "negative", "low": "low positive"}.get(said[:3]),
    )


def _share(ends: list[str] | None, single: list[str] | None) -> Share | None:
    def number(text: str) -> float:
        return float(text.replace(",", "."))

    if ends:
        return Share("", *map(number, ends))
    return Share(_SIGN_OF.get(single[0], ""), number(single[-1])) if single else None
