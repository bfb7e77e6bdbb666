"""ER, PR, HER2 and Ki-67 as they are scored, and the status that follows from a score.

Allison KH, et al. Arch Pathol Lab Med 2020;144:545-63 (ER and PR: positive from 1%).
Fitzgibbons PL, et al. Arch Pathol Lab Med 2014 (Allred: positive from 3).
Wolff AC, et al. J Clin Oncol 2018;36(20) (HER2). Ki-67's limit of 10% is PREDICT's.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from lobule.clinical.fields import UNKNOWN_WORDS, Choice, Field, FieldError, plain, setting
from lobule.core.reasons import Reason, because

NEGATIVE, POSITIVE, EQUIVOCAL, UNKNOWN_MARKER = 0, 1, 8, 9
STATUS_WORDS = {
    NEGATIVE: "negative",
    POSITIVE: "positive",
    EQUIVOCAL: "equivocal",
    UNKNOWN_MARKER: "unknown",
}
# A value is one float: a status, or one of these plus the score or the percentage.
_ALLRED, _STAIN = 20, 30
_PERCENTAGES = {"": 1000, "<": 2000, ">": 3000}

_CODES = {0: "negative", 1: "positive", 9: "unknown"}
_ROWS_THAT_SHOW_CODES = 10
_STATUSES = (
    Choice("positive", POSITIVE, also=("pos", "+ve", "yes", "true")),
    Choice("negative", NEGATIVE, also=("neg", "-ve", "no", "false")),
)
_UNSETTLED = (
    Choice("equivocal", EQUIVOCAL, also=("borderline",)),
    Choice("unknown", UNKNOWN_MARKER, also=UNKNOWN_WORDS),
)


@dataclass(frozen=True)
class Marker(Field):
    """A bare number is refused, as 1 is PREDICT's "positive" and a pathologist's 1+ or 1%."""

    coded: bool = False
    examples: str = ""
    positive_pct: float | None = None
    """The percentage at which it turns positive, if it is given as one."""

    @property
    def is_typed(self) -> bool:
        return self.positive_pct is not None

    @property
    def expected(self) -> str:
        return self.examples

    def allows(self, number: Any) -> Any:
        return number != number

    def word(self, number: float) -> str:
        if measured := self.percentage(number):
            return f"{measured[0]}{measured[1]:g}%"
        return super().word(number)

    def show(self, number: float) -> str:
        word = self.word(number)
        return word if number in STATUS_WORDS else f"{STATUS_WORDS[self.status(number)]}, {word}"

    def percentage(self, number: float) -> tuple[str, float] | None:
        """Its sign (< or > or none) and its size."""
        signs = [sign for sign, start in _PERCENTAGES.items() if 0 <= number - start <= 100]
        return (signs[0], round(number % 1000, 6)) if signs else None

    def status(self, number: float) -> int:
        if measured := self.percentage(number):
            sign, share = measured
            return int(self._is_positive(share + {"": 0, "<": -1e-9, ">": 1e-9}[sign]))
        if number >= _STAIN:
            return (NEGATIVE, NEGATIVE, EQUIVOCAL, POSITIVE)[int(number - _STAIN)]
        return int(number - _ALLRED >= 3) if number >= _ALLRED else int(number)

    def spell_column(
        self, heading: str, numbers: Collection[float], filled: int
    ) -> dict[float, str]:
        name = plain(heading)
        for ending, spelling in self._spellings_by_heading.items():
            if name.endswith(ending):
                if "%" in spelling and max(numbers, default=0) <= 1:
                    return {}  # a spreadsheet stores 90% as 0.9
                return {number: spelling.format(number) for number in numbers}
        are_codes = name.endswith("status") or self._can_only_be_codes(numbers, filled)
        if filled and are_codes and set(numbers) <= _CODES.keys():
            return {number: _CODES[int(number)] for number in numbers}
        return {}

    @property
    def spellings(self) -> set[str]:
        endings = ("", "status", *self._spellings_by_heading)
        return {name + ending for name in super().spellings for ending in endings}

    @property
    def _spellings_by_heading(self) -> dict[str, str]:
        return dict.fromkeys(("%", "pct", "percent"), "{:g}%")

    def _can_only_be_codes(self, numbers: Collection[float], filled: int) -> bool:
        return filled >= _ROWS_THAT_SHOW_CODES

    def _is_positive(self, share: float) -> bool:
        return share >= (self.positive_pct or 0)

    def _parse(self, text: str) -> float:
        """A score may stand beside its status, as in "positive (90%)", if the two agree."""
        said = re.search(r"\b(?:posi|nega)tive\b", text)
        if not (said and (score := text.replace(said[0], "", 1).strip(" ,:;()"))):
            return self._score(text)
        if STATUS_WORDS[self.status(number := self._score(score))] != said[0]:
            raise ValueError
        return number

    def _score(self, text: str) -> float:
        match = re.fullmatch(r"([<>]?)\s*(\d+(?:[.,]\d+)?)\s*%", text)
        if not (match and self.positive_pct):
            return super()._parse(text)
        sign, share = match[1], float(match[2].replace(",", "."))
        spans_the_limit = {"<": share > self.positive_pct, ">": share < self.positive_pct}
        if share > 100 or spans_the_limit.get(sign):
            raise ValueError
        return _PERCENTAGES[sign] + share

    def complaint(self, value: str) -> Reason:
        if not re.fullmatch(r"\d+([.,]\d+)?", value):
            return super().complaint(value)
        return because(
            "bare_number",
            "{field} is {value}, which could be a code, a score or a quantity: write {expected}",
            field=setting(self.name),
            value=value[:40],
            expected=self.expected,
        )


class _Receptor(Marker):
    @property
    def _spellings_by_heading(self) -> dict[str, str]:
        allred = dict.fromkeys(("allred", "allredscore"), "Allred {:g}")
        return super()._spellings_by_heading | allred

    def _can_only_be_codes(self, numbers: Collection[float], filled: int) -> bool:
        # As percentages, 0 and 1 would mean the same.
        return set(numbers) == {0, 1} or super()._can_only_be_codes(numbers, filled)

    def _score(self, text: str) -> float:
        if match := re.fullmatch(r"(?:allred\s*(?:score)?:?)?\s*(\d)\s*/\s*8|allred:\s*(\d)", text):
            text = f"allred {match[1] or match[2]}"
        return NEGATIVE if text == "0" else super()._score(text)


class _Her2(Marker):
    def spell_column(
        self, heading: str, numbers: Collection[float], filled: int
    ) -> dict[float, str]:
        if {0, 3} <= set(numbers) <= {0, 1, 2, 3}:
            return {number: f"{number:g}+" for number in numbers}
        return super().spell_column(heading, numbers, filled)

    @property
    def _spellings_by_heading(self) -> dict[str, str]:
        return dict.fromkeys(("ihc", "score"), "{:g}+")

    def _can_only_be_codes(self, numbers: Collection[float], filled: int) -> bool:
        # A cohort without HER2-positive cancers has the scores 0 and 1 alone, however large it is.
        return 9 in numbers and super()._can_only_be_codes(numbers, filled)


class _Ki67(Marker):
    def spell_column(
        self, heading: str, numbers: Collection[float], filled: int
    ) -> dict[float, str]:
        spelt = super().spell_column(heading, numbers, filled)
        if not spelt and any(map(self._is_no_code, numbers)):
            return {number: f"{number:g}%" for number in numbers if number < 98}
        return spelt

    @staticmethod
    def _is_no_code(number: float) -> bool:
        return 10 <= number < 98

    def _is_positive(self, share: float) -> bool:
        return share > (self.positive_pct or 0)

    def _score(self, text: str) -> float:
        if text == "0":
            return NEGATIVE
        is_share = text.isdecimal() and self._is_no_code(int(text))
        return super()._score(f"{text}%" if is_share else text)


def _receptor(name: str, label: str, *more: Choice, **settings: Any) -> Marker:
    scores = (
        Choice(f"Allred {n}", _ALLRED + n, also=(f"Allred score {n}",)) for n in (0, *range(2, 9))
    )
    return _Receptor(
        name,
        label,
        (*_STATUSES, *more, *scores),
        aliases=(f"{name}_status",),
        examples="positive, negative, a percentage such as 90%, or a score such as Allred 7",
        positive_pct=1,
        **settings,
    )


_AS_SCORED = "Such as 90% or Allred 7. Positive from 1%, or Allred 3."
ER = _receptor("er", "Oestrogen receptor", required=True, help=_AS_SCORED)
PR = _receptor("pr", "Progesterone receptor", *_UNSETTLED, default="unknown", help=_AS_SCORED)
HER2 = _Her2(
    "her2",
    "HER2",
    (
        Choice("0", _STAIN, also=("0+", "IHC 0", "score 0")),
        *(Choice(f"{n}+", _STAIN + n, also=(f"IHC {n}+", f"score {n}+")) for n in (1, 2, 3)),
        *_STATUSES,
        *_UNSETTLED,
    ),
    default="unknown",
    help="2+ is equivocal until there is an ISH result.",
    aliases=("her2_status",),
    examples="0, 1+, 2+, 3+, positive, negative, equivocal or unknown",
)
HER2_ISH = Field(
    "her2_ish",
    "HER2 in situ hybridisation",
    (
        Choice("amplified", POSITIVE, also=("positive", "pos")),
        Choice("not-amplified", NEGATIVE, "not amplified", ("non-amplified", "negative", "neg")),
        Choice("unknown", UNKNOWN_MARKER, "not done, or no result", (*UNKNOWN_WORDS, "equivocal")),
    ),
    aliases=("her2_fish", "ish", "fish"),
    coded=False,
)
KI67 = _Ki67(
    "ki67",
    "Ki-67",
    (*_STATUSES, *_UNSETTLED),
    default="unknown",
    help="Such as 25%. Positive above 10%.",
    aliases=("ki67_status",),
    examples="a percentage such as 25%, or positive, negative or unknown",
    positive_pct=10,
)


def her2_status(stain: float | None, ish: float | None) -> int | None:
    by_stain = None if stain is None else HER2.status(stain)
    if ish is None or ish == UNKNOWN_MARKER:
        return by_stain
    if by_stain in (NEGATIVE, POSITIVE) and by_stain != ish:
        template = "{@her2} and {@her2_ish} disagree: review both, and record the one that stands"
        raise FieldError("her2_ish", because("facts_disagree", template))
    return int(ish)


def in_words(facts: Mapping[str, str]) -> dict[str, tuple[str, str]]:
    """Each recorded marker's status and the results that it rests on, by the field's name."""
    described = {}
    for marker in (ER, PR, HER2, KI67):
        if marker.name in facts:
            number = marker.read(facts[marker.name])
            status, share = STATUS_WORDS[marker.status(number)], marker.percentage(number)
            if marker is ER and share and not share[0] and 1 <= share[1] <= 10:
                status = "low positive"
            described[marker.name] = (status, "" if number in STATUS_WORDS else marker.word(number))
    ish = HER2_ISH.read(facts.get("her2_ish"))
    if ish in (NEGATIVE, POSITIVE):
        stain = HER2.read(facts.get("her2", "unknown"))
        try:
            status = STATUS_WORDS[her2_status(stain, ish) or NEGATIVE]
        except FieldError:
            status = "discordant"
        results = (
            facts.get("her2") if stain != UNKNOWN_MARKER else "",
            f"ISH {HER2_ISH.show(ish)}",
        )
        described["her2"] = (status, ", ".join(filter(None, results)))
    return {name: described[name] for name in ("er", "pr", "her2", "ki67") if name in described}
