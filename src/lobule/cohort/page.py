"""`cohort.html`: one file that loads nothing, with what needs attention first."""

import hashlib
from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import jinja2

from lobule.cohort.outcome import Outcome
from lobule.cohort.summary import carried_columns
from lobule.core.files import write_whole
from lobule.core.notice import RESEARCH_USE
from lobule.slides.slide import printable

_GROUPS = ("failed", "cannot_assess", "doubtful", "suspicious", "not_suspicious")


def write_page(path: Path, outcomes: Sequence[Outcome]) -> None:
    source, script = (
        files(__package__).joinpath(name).read_text("utf-8")
        for name in ("page.html.jinja", "page.js")
    )
    counts = Counter(group for each in outcomes for group in _groups(each))
    made = next((each.record for each in outcomes if not each.failed), None)
    page = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True).render(
        rows=[(_groups(each), each) for each in sorted(outcomes, key=_urgency)],
        groups={group: counts[group] for group in _GROUPS if counts[group]},
        carried=carried_columns(outcomes),
        made=made,
        notice=RESEARCH_USE,
        script=script,
        script_sha256=hashlib.sha256(script.encode()).digest(),
        base64=lambda data: b64encode(data).decode(),
    )
    write_whole(path, printable(page))


def _groups(outcome: Outcome) -> list[str]:
    """A doubtful slide still counts under its answer."""
    decision = outcome.record["decision"]
    if outcome.failed:
        return ["failed"]
    return ["doubtful", decision] if outcome.doubt and decision != "cannot_assess" else [decision]


def _urgency(outcome: Outcome) -> tuple[int, float]:
    return _GROUPS.index(_groups(outcome)[0]), -(outcome.record.get("tumour_area_mm2") or 0)
