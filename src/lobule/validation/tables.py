"""An evaluation's figures as rows of text, for the terminal and the page alike."""

from collections.abc import Mapping

from lobule.evaluation.estimate import Estimate
from lobule.evaluation.scores import TITLES
from lobule.validation.decisions import Decisions

Table = tuple[tuple[str, ...], list[list[str]]]
"""A header and its rows."""

_RATES = ("sensitivity", "specificity", "balanced_accuracy", "ppv", "npv")


def score_table(levels: Mapping[str, Decisions]) -> Table:
    any_apart = any(not one.assessed.all() for one in levels.values())
    columns = [_cells(one, any_apart) for one in levels.values()]
    header = "with 95% intervals", *(f"by {name}" for name in levels)
    return header, [[title, *(one[title] for one in columns)] for title in columns[0]]


def subgroup_table(column: str, parts: Mapping[str, Decisions]) -> Table:
    titles = "Positive", "Negative", "Not assessed", "Sensitivity", "Specificity", "AUC"
    rows = [
        [
            value,
            *(f"{n:,}" for n in (part.truth.sum(), (~part.truth).sum(), sum(part.unassessed))),
            *(_shown(part, name) for name in ("sensitivity", "specificity", "auc")),
        ]
        for value, part in parts.items()
    ]
    return (column, *titles), rows


def point_table(decisions: Decisions) -> Table:
    rows = [
        [
            f"{one.score:g}", _rate(one.sensitivity), _rate(one.specificity),
            f"{one.missed:,}", f"{one.false_alarms:,}",
        ]
        for one in decisions.points
    ]  # fmt: skip
    return ("From a score of", "Sensitivity", "Specificity", "Missed", "False alarms"), rows


def _cells(one: Decisions, any_apart: bool) -> dict[str, str]:
    right = one.assessed & ~one.wrong
    cells = {
        f"{side}: {good}, {bad}, not assessed": ", ".join(
            f"{(rows & among).sum():,}" for rows in (right, one.wrong, ~one.assessed)
        )
        for side, good, bad, among in (
            ("Positive", "found", "missed", one.truth),
            ("Negative", "cleared", "flagged", ~one.truth),
        )
    }
    cells |= {TITLES[name]: _shown(one, name) for name in (*_RATES, "auc", "brier")}
    if any_apart:
        for name, rate in zip(_RATES, one.of_all, strict=False):
            cells[f"{TITLES[name]}, if not assessed is wrong"] = _rate(rate)
    return cells


def _shown(decisions: Decisions, name: str) -> str:
    found: Estimate = getattr(decisions.scores, name, Estimate(None))
    if found.value is None:
        return "–"
    return _rate(found) if name in _RATES else found.text()


def _rate(rate: Estimate) -> str:
    return "–" if rate.value is None else rate.text(1, percent=True)
