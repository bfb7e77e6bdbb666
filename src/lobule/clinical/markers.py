"""ER, PR, HER2 and Ki-67 as they are scored, and the status that follows from a score.

Allison KH, et al. Arch Pathol Lab Med 2020;144:545-63 (ER and PR: positive from 1%).
Fitzgibbons PL, et al. Arch Pathol Lab Med 2014 (Allred: positive from 3).
Wolff AC, et al. J Clin Oncol 2018;36(20) (HER2). Ki-67's limit of 10% is PREDICT's.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from lobule.clinical.fields import (
    UNKNOWN_WORDS,
    Choice,
    Column,
    Field,
    FieldError,
    folded,
    plain,
    setting,
)
from lobule.clinical.scores import Score, Share, read_score
from lobule.core.reasons import Reason, because

NEGATIVE, POSITIVE, EQUIVOCAL, UNKNOWN_MARKER = 0, 1, 8, 9
STATUS_WORDS = {
    NEGATIVE: "negative",
    POSITIVE: "positive",
    EQUIVOCAL: "equivocal",
    UNKNOWN_MARKER: "unknown",
}
_HER2_SCORES = {"0": NEGATIVE, "0+": NEGATIVE, "1+": NEGATIVE, "2+": EQUIVOCAL, "3+": POSITIVE}
_FIRST_SCORE = 30  # the code of HER2's 0, which the other scores follow

_CODES = {0: "negative", 1: "positive", 9: "unknown"}
_ROWS_THAT_SHOW_CODES = 10
_STATUSES = (
    Choice("positive", POSITIVE, also=("pos", "+ve", "yes", "true")),
    Choice("negative", NEGATIVE, also=("neg", "-ve", "no", "false")),
)
_NO_RESULT = (*UNKNOWN_WORDS, "indeterminate")
_UNSETTLED = (
    Choice("equivocal", EQUIVOCAL, also=("borderline",)),
    Choice("unknown", UNKNOWN_MARKER, also=_NO_RESULT),
)
_BARE_NUMBER = r"\d+([.,]\d+)?"


class Scored(float):
    """A status, which is all that a calculator needs, with the score that a report shows."""

    score: Score

    @staticmethod
    def of(status: int, score: Score) -> "Scored":
        scored = Scored(status)
        scored.score = score
        return scored


@dataclass(frozen=True)
class Marker(Field):
    """A bare number is refused, as 1 is PREDICT's "positive" and a pathologist's 1+ or 1%."""

    coded: bool = False
    examples: str = ""

    @property
    def expected(self) -> str:
        return self.examples

    def allows(self, number: Any) -> Any:
        return number != number

    def status(self, number: float) -> int:
        return int(number)

    def percentage(self, number: float) -> Share | None:
        """The share of cells in a result, if it has one."""
        return number.score.share if isinstance(number, Scored) else None

    def describe(self, number: float) -> tuple[str, str]:
        """Its status, and the score that this rests on, if there is one."""
        word = self.word(number)
        return STATUS_WORDS[self.status(number)], "" if word in STATUS_WORDS.values() else word

    def show(self, number: float) -> str:
        return ", ".join(filter(None, self.describe(number)))

    @property
    def units(self) -> dict[str, str]:
        return {"status": "status"}

    def respell(self, cell: str, column: Column) -> str:
        are_codes = column.unit == "status" or (not column.unit and self._are_codes(column))
        if are_codes and column.count and column.numbers <= _CODES.keys():
            return _CODES[int(float(cell))] if re.fullmatch(r"\d(\.0*)?", cell) else cell
        return cell

    def _are_codes(self, column: Column) -> bool:
        """Whether a column of 0, 1 and 9 can be nothing but PREDICT's codes."""
        return column.count >= _ROWS_THAT_SHOW_CODES

    def complaint(self, value: str) -> Reason:
        if not re.fullmatch(_BARE_NUMBER, value):
            return super().complaint(value)
        return because(
            "bare_number",
            "{field} is {value}, which could be a code, a score or a quantity: write {expected}",
            field=setting(self.name),
            value=value[:40],
            expected=self.expected,
        )


class NuclearMarker(Marker):
    """It is scored by the share of nuclei that stain."""

    limit: ClassVar[str]

    @property
    def is_typed(self) -> bool:
        return True

    @property
    def is_share(self) -> bool:
        return True

    @property
    def units(self) -> dict[str, str]:
        return super().units | self.share_units

    def word(self, number: float) -> str:
        if not isinstance(number, Scored):
            return super().word(number)
        score = number.score
        is_low = score.said == "low positive" and not (score.share and score.share.high <= 10)
        said = score.said if is_low or self._status_by(score) is None else None
        return ", ".join(filter(None, (said, str(score))))

    def describe(self, number: float) -> tuple[str, str]:
        status = STATUS_WORDS[self.status(number)]
        return status, str(number.score) if isinstance(number, Scored) else ""

    def respell(self, cell: str, column: Column) -> str:
        if column.unit in ("%", "fraction") or (not column.unit and column.may_be_fractions):
            return self.as_percentage(cell, column)
        return super().respell(cell, column)

    def _is_positive(self, pct: float) -> bool:
        raise NotImplementedError

    def _is_no_code(self, number: float) -> bool:
        """Whether a bare number can only be a percentage."""
        return False

    def _status_by(self, score: Score) -> int | None:
        """None if its numbers leave it open."""
        if not score.share:
            return None
        low, high = self._is_positive(score.share.low), self._is_positive(score.share.high)
        return int(low) if low == high else None

    def _parse(self, text: str) -> float:
        if self._codes.get(plain(text)) is not None and "allred" not in text:
            return super()._parse(text)
        bare = re.sub("positive|negative", "", text).strip(" ,:;()")
        if bare == "0" and "positive" not in text:
            return NEGATIVE
        if re.fullmatch(_BARE_NUMBER, bare) and self._is_no_code(float(bare.replace(",", "."))):
            text = text.replace(bare, f"{bare}%")
        score = self._score(text)
        status = self._status_by(score)
        said = None if score.said is None else int(score.said != "negative")
        if not score.is_possible or {status, said} == {NEGATIVE, POSITIVE}:
            raise self._refusal("facts_disagree", text, "which no one section could give")
        if status is None and said is not None:
            return Scored.of(said, score)
        if status is not None:
            return Scored.of(status, score)
        if score.share or score.h_score:
            problem = f"which may lie on either side of {self.limit}: add positive or negative"
            raise self._refusal("spans_limit", text, problem)
        raise ValueError

    def _score(self, text: str) -> Score:
        return read_score(text)

    def _refusal(self, code: str, text: str, problem: str) -> FieldError:
        template, value = "{field} is {value}, " + problem, repr(text[:40])
        return FieldError(self.name, because(code, template, field=setting(self.name), value=value))


class _Receptor(NuclearMarker):
    limit = "1%"

    @property
    def units(self) -> dict[str, str]:
        return super().units | {"allred": "Allred", "allredscore": "Allred", "hscore": "H-score"}

    def describe(self, number: float) -> tuple[str, str]:
        status, results = super().describe(number)
        if isinstance(number, Scored) and number == POSITIVE:
            share = number.score.share
            is_low = self.name == "er" and share and share.high <= 10
            if is_low or number.score.said == "low positive":
                status = "low positive"
        return status, results

    def respell(self, cell: str, column: Column) -> str:
        if column.unit in ("Allred", "H-score") and re.fullmatch(r"\d+(\.0*)?", cell):
            return f"{column.unit} {float(cell):g}"
        return super().respell(cell, column)

    def _are_codes(self, column: Column) -> bool:
        # As percentages, 0 and 1 would mean the same.
        return column.numbers == {0, 1} or super()._are_codes(column)

    def _is_positive(self, pct: float) -> bool:
        return pct >= 1

    def _status_by(self, score: Score) -> int | None:
        if (by_share := super()._status_by(score)) is not None:
            return by_share
        if score.allred is not None:
            return int(score.allred >= 3)
        # An H-score of 1 or 2 can come from under 1% of the cells, or from more.
        return None if score.h_score in (None, 1, 2) else int(bool(score.h_score))

    def _score(self, text: str) -> Score:
        score = read_score(text)
        if score.said == "low positive" and score.share and score.share.low > 10:
            raise self._refusal("facts_disagree", text, "but low positive ends at 10%")
        return score


class _Ki67(NuclearMarker):
    limit = "10%"

    def respell(self, cell: str, column: Column) -> str:
        may_be_a_code = re.fullmatch(r"9[89](\.0*)?", cell)
        if not (column.unit or may_be_a_code) and any(map(self._is_no_code, column.numbers)):
            return self.as_percentage(cell, column)
        return super().respell(cell, column)

    def _is_no_code(self, number: float) -> bool:
        return 10 <= number < 98

    def _is_positive(self, pct: float) -> bool:
        return pct > 10

    def _score(self, text: str) -> Score:
        score = read_score(text)
        if score != Score(score.share, said=score.said) or score.said == "low positive":
            raise ValueError
        return score


class _Her2(Marker):
    def status(self, number: float) -> int:
        return _HER2_SCORES.get(self.word(number), int(number))

    @property
    def units(self) -> dict[str, str]:
        return super().units | dict.fromkeys(("ihc", "score", "ihcscore"), "score")

    def respell(self, cell: str, column: Column) -> str:
        if column.unit == "score" or {0, 3} <= column.numbers <= {0, 1, 2, 3}:
            return re.sub(r"^([123])(\.0*)?$", r"\1+", re.sub(r"^0\.0*$", "0", cell))
        return super().respell(cell, column)

    def _parts(self, value: str) -> dict[str, str]:
        """Both tests may be written as one, as in "2+, ISH negative"."""
        both = re.fullmatch(r"(.*?)[\s,;/(]*\b(?:[fcsd]|dd)?ish\b[\s:]*([^)]*)\)?", folded(value))
        if not (both and both[2]):
            return {}
        stain, ish = both[1], {"+": "positive", "-": "negative"}.get(both[2], both[2])
        # Before a 2+, the status is that of both tests: "negative (2+, ISH not amplified)".
        overall = re.fullmatch(r"(positive|negative)[\s,:(]*(2\+)", stain)
        if overall and HER2_ISH.read(overall[1]) == HER2_ISH.read(ish):
            stain = overall[2]
        return {self.name: stain, HER2_ISH.name: ish}

    def _are_codes(self, column: Column) -> bool:
        # A cohort without HER2-positive cancers has the scores 0 and 1 alone, however large it is.
        return 9 in column.numbers and super()._are_codes(column)

    def _parse(self, text: str) -> float:
        """A score may stand beside its status, as in "negative (1+)", if the two agree."""
        said = re.search(r"\b(?:positive|negative|equivocal)\b", text)
        if not (said and (score := text.replace(said[0], "", 1).strip(" ,:;()"))):
            return super()._parse(text)
        if STATUS_WORDS[self.status(number := super()._parse(score))] != said[0]:
            raise ValueError
        return number


def _receptor(name: str, label: str, *more: Choice, **settings: Any) -> NuclearMarker:
    scores = (Choice(f"Allred {n}", int(n >= 3)) for n in (0, *range(2, 9)))
    return _Receptor(
        name,
        label,
        (*_STATUSES, *more, *scores),
        aliases=(f"{name}_status", label.replace("Oe", "E")),
        examples="positive, negative, a percentage such as 90%, or a score such as Allred 7",
        help="Such as 90%, 81-90% or Allred 7. Positive from 1%, or Allred 3.",
        **settings,
    )


ER = _receptor("er", "Oestrogen receptor", required=True)
PR = _receptor("pr", "Progesterone receptor", *_UNSETTLED, default="unknown")
HER2_ISH = Field(
    "her2_ish",
    "HER2 in situ hybridisation",
    (
        Choice("amplified", POSITIVE, also=("positive", "pos")),
        Choice("not-amplified", NEGATIVE, "not amplified", ("non-amplified", "negative", "neg")),
        Choice("unknown", UNKNOWN_MARKER, "not done, or no result", (*_NO_RESULT, "equivocal")),
    ),
    aliases=("her2_fish", "ish", "fish"),
    coded=False,
)
HER2 = _Her2(
    "her2",
    "HER2",
    (
        *(
            Choice(score, code, also=(f"IHC {score}", f"score {score}"))
            for code, score in enumerate(_HER2_SCORES, _FIRST_SCORE)
        ),
        *_STATUSES,
        *_UNSETTLED,
    ),
    default="unknown",
    help="2+ is equivocal until there is an ISH result.",
    aliases=("her2_status",),
    examples="0, 0+, 1+, 2+, 3+, positive, negative, equivocal or unknown",
    brings=(HER2_ISH,),
)
KI67 = _Ki67(
    "ki67",
    "Ki-67",
    (*_STATUSES, *_UNSETTLED),
    default="unknown",
    help="Such as 25% or 20-30%. Positive above 10%.",
    aliases=("ki67_status", "ki67_index"),
    examples="a percentage such as 25%, or positive, negative or unknown",
)


def her2_status(stain: float | None, ish: float | None) -> tuple[int | None, bool]:
    """The status by both tests, and whether they are discordant. Either can make it positive."""
    by_stain = None if stain is None else HER2.status(stain)
    if ish is None or ish == UNKNOWN_MARKER:
        return by_stain, False
    is_discordant = {by_stain, ish} == {NEGATIVE, POSITIVE}
    return POSITIVE if is_discordant else int(ish), is_discordant


def in_words(facts: Mapping[str, str]) -> dict[str, tuple[str, str]]:
    """Each recorded marker's status and the results that it rests on, by the field's name."""
    described = {
        marker.name: marker.describe(marker.read(facts[marker.name]))
        for marker in (ER, PR, HER2, KI67)
        if marker.name in facts
    }
    by_stain, score = described.get("her2", ("", ""))
    ish = HER2_ISH.read(facts.get("her2_ish"))
    if ish in (NEGATIVE, POSITIVE):
        status, is_discordant = her2_status(HER2.read(facts.get("her2", "unknown")), ish)
        stain = score or (by_stain if by_stain != "unknown" else "")
        results = (stain, f"ISH {HER2_ISH.show(ish)}", "discordant" if is_discordant else "")
        described["her2"] = (STATUS_WORDS[status or NEGATIVE], ", ".join(filter(None, results)))
    elif by_stain == "equivocal":
        described["her2"] = (by_stain, ", ".join(filter(None, (score, "no ISH result"))))
    return {name: described[name] for name in ("er", "pr", "her2", "ki67") if name in described}
