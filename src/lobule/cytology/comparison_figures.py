"""The figures of a table's evaluation, for its page, a notebook, or files of their own."""

from collections.abc import Mapping

from matplotlib.figure import Figure

from lobule.cytology.examples import Examples
from lobule.cytology.validation import Validation
from lobule.evaluation import figures
from lobule.evaluation.feature_figures import correlation_figure, importance_figure


def score_sections(
    results: Mapping[str, Validation], classes: tuple[str, str]
) -> dict[str, dict[str, Figure]]:
    """`classes` are the negative label and the positive one."""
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
