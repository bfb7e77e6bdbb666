"""Hierarchical clustering of intervals on WDBC, beside conventional clustering."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure
from scipy.cluster import hierarchy

from lobule.core.charts import new_chart
from lobule.core.progress import Progress
from lobule.cytology.columns.wisconsin import WDBC
from lobule.estimators.interval_clustering import IntervalClustering
from lobule.evaluation.agreement import agreement
from lobule.evaluation.cluster_figures import dendrogram_figure
from lobule.evaluation.counts import Counts
from lobule.evaluation.scores import TITLES
from lobule.papers import wisconsin
from lobule.papers.results import Options, Reproduction, Row, compare, compare_estimate, tally

PRINTED, CONVENTIONAL, DEFAULT = "HC-ID as printed", "Conventional", "Lobule's default"
CELLS = ("tp", "fn", "fp", "tn")
RATES = ("accuracy", "sensitivity", "specificity", "ppv", "npv", "lr_positive", "lr_negative")
PUBLISHED: dict[str, tuple[float | None, ...]] = {
    PRINTED: (130, 82, 34, 323, 0.796, 0.613, 0.905, 0.793, 0.798, 6.439, 0.427),
    CONVENTIONAL: (17, 195, 0, 357, 0.657, 0.080, 1, 1, 0.647, 58.826, 0.920),
    DEFAULT: (None,) * 11,
}
SAMPLE_SIZES = (50, 100, 200, 300, 400)
_STEMS = ("printed", "conventional", "default")
FIGURES = ("hcid-sample-size", *(f"hcid-dendrogram-{stem}" for stem in _STEMS))


def reproduce(options: Options) -> Reproduction:
    data = wisconsin.load(options, WDBC).complete()
    intervals, truth = np.hstack([data.values[:, 20:], data.values[:, 10:20]]), data.positive
    repeats = options.repeats or 50
    sizes = [*(size for size in SAMPLE_SIZES if size < len(truth)), len(truth)]
    by_size = _accuracy_by_size(intervals, truth, sizes, repeats, options.progress)

    rows, figures = {}, {"hcid-sample-size": _sample_size_figure(sizes, by_size)}
    for method, stem in zip(PUBLISHED, _STEMS, strict=True):
        tree, clusters = _cluster(method, intervals)
        rows[method] = list(_rows(method, _counts(truth, clusters)))
        figures[f"hcid-dendrogram-{stem}"] = dendrogram_figure(tree, clusters, title=method)
    shuffled = {method: by_size[method][-1] for method in (PRINTED, DEFAULT)}
    for method, accuracies in shuffled.items():
        for word, value in (("lowest", accuracies.min()), ("highest", accuracies.max())):
            name = f"{method}: {word} accuracy in {repeats} row orders"
            rows[method].append(compare(name, None, float(value), n=len(truth)))
    return Reproduction(
        "Hierarchical clustering of interval data: two clusters against the diagnosis",
        str(data),
        tuple(row for method in rows.values() for row in method),
        f"{tally(rows[CONVENTIONAL])} figures of the conventional method are reproduced, and "
        f"{tally(rows[PRINTED])} of HC-ID. As printed, its accuracy is "
        f"{shuffled[PRINTED].min():.3f} to {shuffled[PRINTED].max():.3f} with the rows shuffled, "
        f"against 0.796 published; Lobule's default gives {shuffled[DEFAULT].min():.3f}.",
        (
            *data.notes,
            "Intervals are the worst values ± their standard errors. The conventional method is "
            "complete linkage of the worst values.",
            "The printed distance ties at its maximum for all cases that do not overlap, so with "
            "complete linkage the order of the rows decides.",
            "Lobule's default is the square root of the sum of t², with Ward linkage. It was "
            "chosen with this table's labels in view, so it may do less well on others.",
        ),
        figures,
    )


def _cluster(method: str, intervals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if method == CONVENTIONAL:
        tree = hierarchy.linkage(intervals[:, :10], "complete")
        return tree, hierarchy.fcluster(tree, 2, "maxclust") - 1
    model = IntervalClustering(form="centre_radius")
    if method == PRINTED:
        model.set_params(distance="paper", linkage="complete", sort_rows=False)
    model.fit(intervals)
    return model.linkage_, model.labels_


def _counts(truth: np.ndarray, clusters: np.ndarray) -> Counts:
    return agreement(truth, clusters, 2).counts("True")


def _rows(method: str, counts: Counts) -> Iterator[Row]:
    rates = counts.rates()
    for name, published in zip(CELLS + RATES, PUBLISHED[method], strict=True):
        if name in CELLS:
            yield compare(f"{method}: {name.upper()}", published, getattr(counts, name))
        else:
            yield compare_estimate(f"{method}: {TITLES[name]}", published, rates[name], 0.001)


def _accuracy_by_size(
    intervals: np.ndarray, truth: np.ndarray, sizes: list[int], repeats: int, progress: Progress
) -> dict[str, np.ndarray]:
    """For each method, sizes by repeats. A sample of every row is a shuffle."""
    random = np.random.default_rng(0)
    found = {method: np.empty((len(sizes), repeats)) for method in PUBLISHED}
    for repeat in range(repeats):
        progress("Samples", repeat, repeats)
        for place, size in enumerate(sizes):
            rows = random.permutation(len(truth))[:size]
            for method, accuracies in found.items():
                counts = _counts(truth[rows], _cluster(method, intervals[rows])[1])
                accuracies[place, repeat] = (counts.tp + counts.tn) / size
    return found


def _sample_size_figure(sizes: list[int], by_size: dict[str, np.ndarray]) -> Figure:
    figure, axes = new_chart(
        "Accuracy by sample size", "Cases (bands hold 90% of samples)", "Accuracy", (6, 4.2)
    )
    for method, accuracies in by_size.items():
        (line,) = axes.plot(sizes, accuracies.mean(axis=1), marker="o", label=method)
        low, high = np.quantile(accuracies, [0.05, 0.95], axis=1)
        axes.fill_between(sizes, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    figure.legend(loc="outside lower center", ncols=3, fontsize=8, frameon=False)
    return figure
