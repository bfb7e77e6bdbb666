"""`cohort.html`: what needs attention first, with the pictures in the results' folders."""

import hashlib
from base64 import b64encode
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.resources import files

from lobule.cohort.outcome import Outcome
from lobule.core.notice import RESEARCH_USE
from lobule.core.rounding import two_places
from lobule.slides.slide import printable

_GROUPS = ("failed", "cannot_assess", "doubtful", "suspicious", "not_suspicious", "no_decision")


def page_text(outcomes: Sequence[Outcome], carried: Mapping[str, str]) -> str:
    """The page, for results with a decision. `carried` has the headings of a manifest's columns."""
    import jinja2

    source, script = (
        files(__package__).joinpath(name).read_text("utf-8")
        for name in ("page.html.jinja", "page.js")
    )
    counts = Counter(group for each in outcomes for group in _groups(each))
    made = next((each.record for each in outcomes if not each.failed), None)
    page = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True).render(
        rows=[(_groups(each), each) for each in sorted(outcomes, key=_urgency)],
        groups={group: counts[group] for group in _GROUPS if counts[group]},
        carried=carried,
        made=made,
        two_places=two_places,
        notice=RESEARCH_USE,
        script=script,
        script_sha256=hashlib.sha256(script.encode()).digest(),
        base64=lambda data: b64encode(data).decode(),
    )
    return printable(page)


def _groups(outcome: Outcome) -> list[str]:
    """A doubtful slide still counts under its answer."""
    decision = outcome.record["decision"]
    if outcome.failed:
        return ["failed"]
    return ["doubtful", decision] if outcome.doubt and decision != "cannot_assess" else [decision]


def _urgency(outcome: Outcome) -> tuple[bool, float, bool]:
    """Failures, then slides that cannot be assessed, then the highest score."""
    score = outcome.record.get("score")
    if outcome.record["decision"] == "no_decision":
        score = 0
    return not outcome.failed, -(2 if score is None else score), not outcome.doubt
