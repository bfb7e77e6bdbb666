"""A table's evaluation as one page."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from matplotlib.figure import Figure

from lobule.cytology.validation import Plan
from lobule.evaluation.page import render

if TYPE_CHECKING:
    from lobule.cytology.comparison import TableEvaluation
    from lobule.cytology.outside_test import ModelValidation


def page_text(
    evaluation: "TableEvaluation | ModelValidation",
    headings: Sequence[str],
    sections: Mapping[str, Mapping[str, Figure]],
    plan: Plan | None,
) -> str:
    """A saved model has no `plan`."""
    return render(
        __package__,
        "comparison_page.html",
        title=f"Evaluation of {evaluation.table.name}",
        evaluation=evaluation,
        headings=headings,
        sections=sections,
        plan=plan,
    )
