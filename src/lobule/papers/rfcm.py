"""Fuzzy c-means from the density start and from a random one, on the paper's four tables."""

from collections.abc import Iterator

import numpy as np
from sklearn.datasets import load_iris, load_wine

from lobule.core.errors import MissingExtraError
from lobule.cytology.cluster_inputs import scaled
from lobule.cytology.columns.wisconsin import WBC, WPBC
from lobule.estimators.fuzzy_cmeans import FuzzyCMeans
from lobule.evaluation.agreement import agreement
from lobule.evaluation.cluster_figures import membership_figure
from lobule.evaluation.counts import proportion
from lobule.papers import wisconsin
from lobule.papers.results import (
    Options,
    Reproduction,
    Row,
    compare,
    compare_estimate,
    comparison_figure,
    tally,
)

PUBLISHED = {("WBC", "FCM"): 95.75, ("WBC", "RFCM"): 97.21, ("WPBC", "RFCM"): 96.82}
STARTS = {"FCM": "random", "RFCM": "density"}
SCALES = {"standard": "standardised", "log": "on logarithms"}
TOLERANCE = 0.5
FIGURES = tuple(f"rfcm-{name}" for name in ("wbc", "wpbc", "iris", "wine", "accuracy"))


def reproduce(options: Options) -> Reproduction:
    given = [wisconsin.load(options, WBC, WPBC)] if options.data else []
    notes = [note for data in given for note in data.notes]
    if not any(data.layout is WBC for data in given):
        try:
            given.insert(0, wisconsin.packaged(WBC))
        except MissingExtraError as error:
            notes.append(f"WBC was not measured, as {error}.")
    if not any(data.layout is WPBC for data in given):
        notes.append(f"WPBC has no packaged copy: {wisconsin.where_to_get(WPBC)}.")
    given = [data.complete() for data in given]
    tables = {data.layout.name.upper(): (data.values, data.positive) for data in given}
    tables |= {"Iris": load_iris(return_X_y=True), "Wine": load_wine(return_X_y=True)}

    repeats = options.repeats or 10
    rows: list[Row] = []
    effort, figures, alike = [], {}, 0
    for done, (table, (values, labels)) in enumerate(tables.items()):
        options.progress("Clustering", done, len(tables))
        fits = {name: _fits(values, labels, start, repeats) for name, start in STARTS.items()}
        rows += _table_rows(table, values, labels, fits)
        alike += _reach_one_optimum([model for models in fits.values() for model in models])
        means = [np.mean([model.n_iter_ for model in models]) for models in fits.values()]
        effort.append(f"{table} {means[0]:.0f} and {means[1]:.0f}")
        figures[f"rfcm-{table.lower()}"] = membership_figure(
            values, fits["RFCM"][0].memberships_, f"RFCM on {table}"
        )
    rows += [
        compare(f"{table}, {method}", published, None)
        for (table, method), published in PUBLISHED.items()
        if table not in tables
    ]
    figures["rfcm-accuracy"] = comparison_figure(rows, "Agreement with labels", "Accuracy, %")
    return Reproduction(
        "Revised fuzzy c-means: accuracy in %",
        "; ".join([*map(str, given), "Iris and Wine from scikit-learn"]),
        tuple(rows),
        f"{tally(rows)} published figures that could be measured are reproduced within "
        f"{TOLERANCE} points. Both starts reach the same clusters on {alike} of {len(tables)} "
        "tables, and where they do the revised start cannot raise the accuracy.",
        (
            *notes,
            f"FCM starts at random and RFCM from dense rows; each figure is the mean of {repeats} "
            "starts with m = 2, on the rows with no value missing.",
            f"Mean iterations of FCM and RFCM: {', '.join(effort)}.",
            "The WPBC figure needs 107 and 76 right in its clusters, but only 47 recurred.",
        ),
        figures,
    )


def _fits(values: np.ndarray, labels: np.ndarray, start: str, repeats: int) -> list[FuzzyCMeans]:
    count = len(np.unique(labels))
    return [
        FuzzyCMeans(count, init=start, random_state=seed).fit(values) for seed in range(repeats)
    ]


def _table_rows(
    table: str, values: np.ndarray, labels: np.ndarray, fits: dict[str, list[FuzzyCMeans]]
) -> Iterator[Row]:
    variants = {
        f"RFCM, {title}": _fits(scaled(values, scale), labels, "density", len(fits["RFCM"]))
        for scale, title in SCALES.items()
        if scale != "log" or table == "WBC"
    }
    for method, models in (fits | variants).items():
        right = np.mean([_agreeing(labels, model) for model in models])
        found, published = proportion(float(right), len(labels)), PUBLISHED.get((table, method))
        yield compare_estimate(f"{table}, {method}", published, found, TOLERANCE, 100)


def _reach_one_optimum(models: list[FuzzyCMeans]) -> bool:
    first = models[0].labels_
    return all(_agreeing(first, model) == len(first) for model in models)


def _agreeing(labels: np.ndarray, model: FuzzyCMeans) -> int:
    accuracy = agreement(labels, model.labels_, model.n_clusters).accuracy
    return round((accuracy.value or 0) * accuracy.n)
