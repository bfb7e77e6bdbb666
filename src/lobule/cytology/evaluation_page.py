"""The page and the figures of a table's evaluation. They alone need Matplotlib."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure

from lobule.cytology.fitting.examples import Examples
from lobule.cytology.fitting.validation import Plan, Validation
from lobule.evaluation import figures
from lobule.evaluation.feature_figures import correlation_figure, importance_figure
from lobule.evaluation.page import render


def page_text(
    evaluation: Any,
    headings: Sequence[str],
    sections: Mapping[str, Mapping[str, Figure]],
    plan: Plan | None,
) -> str:
    """The HTML of a `TableEvaluation`, or of a `ModelValidation`, which has no `plan`."""
    return render(
        __package__,
        "evaluation_page.html",
        title=f"Evaluation of {evaluation.table.name}",
        evaluation=evaluation,
        headings=headings,
        sections=sections,
        plan=plan,
    )


def score_sections(
    results: Mapping[str, Validation], classes: tuple[str, str]
) -> dict[str, dict[str, Figure]]:
    """The figures of the scores, by section and title. `classes` are negative, then positive."""
    predictions = {name: (result.truth, result.probability) for name, result in results.items()}
    matrices = {name: result.scores.counts.matrix for name, result in results.items()}
    return {
        "Curves": {
            "ROC curves": figures.roc_figure(predictions),
            "Precision and recall": figures.precision_recall_figure(predictions),
            "Calibration": figures.reliability_figure(predictions),
        },
        "Confusion": {"Confusion matrices": figures.confusion_figure(matrices, classes)},
    }


def figure_sections(
    results: Mapping[str, Validation], examples: Examples
) -> dict[str, dict[str, Figure]]:
    """The figures of the scores and of the features, by section and title."""
    # Three or more levels have no order, and so no correlation.
    ordered = [at for at in range(len(examples.features)) if len(examples.levels.get(at, ())) <= 2]
    correlations = {}
    if ordered:
        names = [examples.features[at] for at in ordered]
        correlations["Correlation of features"] = correlation_figure(
            names, examples.values[:, ordered]
        )
    return score_sections(results, (examples.target.negative, examples.target.positive)) | {
        "Features": {
            f"Importance: {name}": importance_figure(
                examples.features,
                result.importance,
                f"Importance: {name}",
                "Rise in Brier score when shuffled",
            )
            for name, result in results.items()
        }
        | correlations,
    }
