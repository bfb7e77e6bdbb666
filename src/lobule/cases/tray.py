"""A specimen's attachments as a whole: the order in which to read them, and their tally."""

from collections import Counter
from collections.abc import Iterable

from lobule.cases.attachment import Attachment
from lobule.core.answers import Answer

_GROUPS = (
    *("suspicious", "without an answer", "waiting for analysis"),
    *("to be read by eye", "not suspicious", "immunostained"),
)


def _group(one: Attachment) -> str:
    """A slide that no model has cleared comes before those that one has."""
    if one.is_read_by_eye:
        return "to be read by eye"
    if one.is_immunostain:
        return "immunostained"
    if one.finding is None:
        return "waiting for analysis"
    answers = {Answer.SUSPICIOUS: "suspicious", Answer.NOT_SUSPICIOUS: "not suspicious"}
    return answers.get(one.finding.signal, "without an answer")


def most_suspicious_first(attachments: Iterable[Attachment]) -> list[Attachment]:
    """Within a group, by a pathologist's confirmation and then by the model's score."""

    def urgency(one: Attachment) -> tuple[int, bool, float]:
        tissue = one.finding and one.finding.tissue
        is_confirmed = bool(one.drawn) or "accept" in one.verdicts.values()
        return _GROUPS.index(_group(one)), not is_confirmed, -((tissue and tissue.score) or 0)

    return sorted(attachments, key=urgency)


def tally(slides: Iterable[Attachment]) -> str:
    """Such as "4 suspicious, 2 to be read by eye, 6 not suspicious"."""
    counts = Counter(map(_group, slides))
    return ", ".join(f"{counts[group]} {group}" for group in _GROUPS if counts[group])
