"""The text that a search looks in. A query is folded in the same way, and so matches it."""

import re
import unicodedata

from lobule.cases.case import Case

_SEARCHED = ("name", "patient_id", "symptoms", "history", "notes", "diagnosis")
# Letters and marks that Unicode does not take apart.
_PLAIN = str.maketrans(
    {"æ": "ae", "œ": "oe", "þ": "th"}
    | dict(zip("ıłøđðħŧ", "iloddht", strict=True))
    | dict.fromkeys("’‘ʼʻ`´", "'")
    | dict.fromkeys("‐‑–—", "-")
)
_STAGE = re.compile(r"\b(?:stage\s+(?:yp)?(0|iv|i{1,3})([abc]?)|(?:yp)?(i{2,3})([abc]))\b")
_NOT_SUSPICIOUS = re.compile(r"\b(?:not|nothing|non)[\s_-]suspicious")


def folded(text: str) -> str:
    """Without case and accents. "IIB" is then no part of "IIIB", nor "suspicious" of its denial."""
    letters = unicodedata.normalize("NFKD", text.casefold().translate(_PLAIN))
    plain = re.sub("[\u0300-\u036f]", "", letters).translate(_PLAIN)
    return _STAGE.sub(_in_figures, _NOT_SUSPICIOUS.sub("nothing_flagged", plain))


def _in_figures(stage: re.Match[str]) -> str:
    numeral, letter = stage[1] or stage[3], stage[2] or stage[4] or ""
    return f"stage:{ {'0': 0, 'iv': 4}.get(numeral, len(numeral)) }{letter}"


def searched_text(case: Case) -> str:
    texts = [case.id, *(case.patient.get(name, "") for name in _SEARCHED)]
    for specimen in case.specimens:
        assessment = specimen.assessment
        texts += [assessment.headline, *(specimen.details.get(name, "") for name in _SEARCHED)]
        if stage := assessment.calculations.get("stage"):
            texts += [stage.headline, assessment.stage or ""]
    texts += [one.name for one in case.attachments]
    return "\n".join(map(folded, texts))
