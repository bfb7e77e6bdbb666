"""The random forest of Chawla, Pushpalatha, Poornima and Saxena, on WDBC."""

import numpy as np
from matplotlib.figure import Figure
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler

from lobule.core.charts import SERIES, new_chart
from lobule.cytology.columns.wisconsin import WDBC
from lobule.evaluation import feature_figures, figures
from lobule.evaluation.counts import proportion
from lobule.evaluation.scores import score
from lobule.papers import wisconsin
from lobule.papers.results import Options, Reproduction, compare, compare_estimate, tally

ACCURACY = 97.07
COUNTS = {"tp": 59, "fn": 4, "fp": 1, "tn": 107}
SEED = 42
# A forest whose trees split evenly calls the case benign.
OVER_HALF = float(np.nextafter(0.5, 1))
FIGURES = tuple(
    f"forest-{name}"
    for name in ("confusion", "roc", "precision-recall", "importance", "correlation", "splits")
)


def reproduce(options: Options) -> Reproduction:
    data = wisconsin.load(options, WDBC).complete()
    model, truth, probability = _one_split(data, SEED)
    scores = score(truth, probability, OVER_HALF)
    repeats, accuracies = options.repeats or 50, []
    for seed in range(repeats):
        options.progress("Other splits", seed, repeats)
        _, other_truth, other = _one_split(data, seed)
        accuracies.append(float(np.mean((other >= OVER_HALF) == other_truth)))
    mean = float(np.mean(accuracies))

    rows = (
        compare_estimate("Accuracy, %", ACCURACY, scores.accuracy, 0.01, 100),
        *(compare(cell.upper(), n, getattr(scores.counts, cell)) for cell, n in COUNTS.items()),
        compare_estimate("Sensitivity, %", None, scores.sensitivity, scale=100),
        compare_estimate("Specificity, %", None, scores.specificity, scale=100),
        compare_estimate("AUC", None, scores.auc),
        compare_estimate(
            f"Accuracy, %, mean of {repeats} splits",
            None,
            proportion(mean * len(truth), len(truth)),
            scale=100,
        ),
    )
    curves = {"Random forest": (truth, probability)}
    return Reproduction(
        "Random forest: 100 trees, features scaled to 0..1, split 70/30",
        str(data),
        rows,
        f"{tally(rows)} published figures are reproduced with seed {SEED}. That is one split: "
        f"over {repeats} splits the accuracy is {100 * mean:.2f}% with a standard deviation of "
        f"{100 * np.std(accuracies):.2f}.",
        (
            *data.notes,
            "The forest says whether a present mass is malignant. It is not the chance of "
            "developing cancer, as the paper's application has it.",
        ),
        {
            "forest-confusion": figures.confusion_figure(
                {"Random forest": scores.counts.matrix}, ["benign", "malignant"]
            ),
            "forest-roc": figures.roc_figure(curves),
            "forest-precision-recall": figures.precision_recall_figure(curves),
            "forest-importance": feature_figures.importance_figure(
                WDBC.features, model[-1].feature_importances_, x_label="Gini importance"
            ),
            "forest-correlation": feature_figures.correlation_figure(WDBC.features, data.values),
            "forest-splits": _splits_figure(accuracies),
        },
    )


def _one_split(data: wisconsin.Dataset, seed: int) -> tuple[Pipeline, np.ndarray, np.ndarray]:
    train, test = train_test_split(np.arange(len(data.values)), test_size=0.3, random_state=seed)
    model = make_pipeline(MinMaxScaler(), RandomForestClassifier(100, random_state=seed))
    model.fit(data.values[train], data.positive[train])
    return model, data.positive[test], model.predict_proba(data.values[test])[:, -1]


def _splits_figure(accuracies: list[float]) -> Figure:
    figure, axes = new_chart("Accuracy from split to split", "Accuracy, %", "Splits")
    axes.bar(*np.unique(100 * np.array(accuracies), return_counts=True), width=0.45)
    axes.axvline(ACCURACY, color=SERIES[1], label="published")
    axes.legend(fontsize=8, frameon=False)
    return figure
