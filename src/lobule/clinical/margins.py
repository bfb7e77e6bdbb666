"""The margins of an excision: their state, the nearest, and each one for each disease."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from lobule.clinical.fields import Field, one_of

NOT_ASSESSABLE = ("not-assessable", "cannot be assessed")
_SITES = ("anterior", "posterior", "superior", "inferior", "medial", "lateral")
_SIGNS, _BOUND = ("", "<", ">"), 1000
_HAIR_MM = 1e-6  # what makes a bound strict
_CLEAR = ("clear", "negative", "uninvolved", "not involved", "free")
_INVOLVED = ("involved", "positive")


class Span(NamedTuple):
    """The least and the most that a distance can be."""

    low_mm: float = 0
    high_mm: float = math.inf

    def within(self, other: "Span") -> "Span":
        return Span(max(self.low_mm, other.low_mm), min(self.high_mm, other.high_mm))

    @property
    def is_empty(self) -> bool:
        return self.low_mm > self.high_mm


_ON_THE_INK, _OFF_THE_INK = Span(0, 0), Span(_HAIR_MM)


class _Distance(Field):
    """It may be a bound, as in "<1" or ">10", which is held with `_BOUND` added for each step."""

    def word(self, number: float) -> str:
        step, distance = divmod(number, _BOUND)
        return _SIGNS[int(step)] + super().word(round(distance, 6))

    def show(self, number: float) -> str:
        return f"{self.word(number)} {self.unit}"

    def span(self, value: str) -> Span:
        step, distance = divmod(self.read(value), _BOUND)
        return {
            "": Span(distance, distance),
            "<": Span(_HAIR_MM, distance - _HAIR_MM),
            ">": Span(distance + _HAIR_MM),
        }[_SIGNS[int(step)]]

    def _parse(self, text: str) -> float:
        sign = text[0] if text[0] in _SIGNS else ""
        distance = super()._parse(text.removeprefix(sign).strip())
        if sign == "<" and not distance:
            raise ValueError
        return _SIGNS.index(sign) * _BOUND + distance


class _OneMargin(_Distance):
    """It may also be clear, with no distance."""

    def show(self, number: float) -> str:
        return {"0": "involved", ">0": "clear"}.get(self.word(number)) or super().show(number)

    def _parse(self, text: str) -> float:
        return super()._parse("0" if text in _INVOLVED else ">0" if text in _CLEAR else text)


MARGIN = one_of(
    "margin",
    "Margins",
    (_CLEAR[0], "", *_CLEAR[1:]),
    ("close", "close, but not on the ink", "clear but close"),
    (_INVOLVED[0], "", *_INVOLVED[1:]),
    NOT_ASSESSABLE,
    aliases=("margins",),
)
MARGIN_DISTANCE = _Distance(
    "margin_mm",
    "Nearest margin",
    limits=(0, 200),
    unit="mm",
    help="Such as 2 or <1. 0 is on the ink.",
)
MARGIN_SITE = one_of(
    "margin_site",
    "Which margin is nearest",
    ("anterior", "", "superficial"),
    ("posterior", "", "deep"),
    *((site, "") for site in _SITES[2:]),
)
EACH_MARGIN = {
    disease: {
        site: _OneMargin(
            f"{disease.lower()}_margin_{site}_mm",
            f"{site.capitalize()} margin, {disease}",
            limits=(0, 200),
            unit="mm",
            help="Or <1, >10, clear or involved.",
            advanced=True,
        )
        for site in _SITES
    }
    for disease in ("invasive", "DCIS")
}
"""By disease and site, such as `invasive_margin_anterior_mm` and `dcis_margin_lateral_mm`."""

MARGIN_FIELDS = (
    *(MARGIN, MARGIN_DISTANCE, MARGIN_SITE),
    *(field for fields in EACH_MARGIN.values() for field in fields.values()),
)


def recorded(facts: Mapping[str, str], disease: str) -> list[str]:
    """The names of those margins of one disease that were recorded."""
    return [field.name for field in EACH_MARGIN[disease].values() if field.name in facts]


def _nearest(facts: Mapping[str, str], *sites: str) -> Span:
    """A margin that was not recorded may be anything, if its disease has a margin at all."""
    spans = [
        fields[site].span(facts[fields[site].name]) if fields[site].name in facts else Span()
        for disease, fields in EACH_MARGIN.items()
        if recorded(facts, disease)
        for site in sites
    ]
    return Span(*map(min, zip(*spans, strict=True))) if spans else Span()


def at_odds(facts: Mapping[str, str]) -> tuple[str, str] | None:
    """The name of a margin fact that cannot be true beside the others, and why."""
    state = facts.get("margin")
    by_state = Span() if state is None else _ON_THE_INK if state == "involved" else _OFF_THE_INK
    by_distance = MARGIN_DISTANCE.span(facts["margin_mm"]) if "margin_mm" in facts else Span()
    by_each, summary = _nearest(facts, *_SITES), by_state.within(by_distance)
    ink = "involved means tumour on the ink, at 0 mm"
    if summary.is_empty:
        return "margin", "{@margin} disagrees with {@margin_mm}: " + ink
    if by_state.within(by_each).is_empty:
        return "margin", "{@margin} disagrees with the margins that are given one by one: " + ink
    nearest = summary.within(by_each)
    if nearest.is_empty:
        return "margin_mm", "{@margin_mm} is not the least of the margins that are given one by one"
    if (site := facts.get("margin_site")) and nearest.within(_nearest(facts, site)).is_empty:
        return "margin_site", "{@margin_site} disagrees with the margins that are given one by one"
    return None


def is_involved(facts: Mapping[str, str]) -> bool:
    """Whether any of the facts puts tumour on the ink."""
    said = facts.get("margin") == "involved" or facts.get("margin_mm") == "0"
    return said or _nearest(facts, *_SITES) == _ON_THE_INK
