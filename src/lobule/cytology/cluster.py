"""Finding groups in a table without its labels."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np
import polars as pl
from sklearn.exceptions import ConvergenceWarning

from lobule import estimators
from lobule.core import notebook
from lobule.core.errors import InputError, refusal
from lobule.core.figure_files import figure_output, write_figure
from lobule.core.notice import RESEARCH_USE
from lobule.cytology.cluster_inputs import (
    SCALES,
    Names,
    interval_columns,
    numbers_only,
    originals,
    scaled,
    usable_values,
)
from lobule.cytology.fitting.examples import unmeasured_notes
from lobule.cytology.reading import TableSource, read_table
from lobule.cytology.screening import screen, unused_columns
from lobule.estimators.checks import check_choice, check_number
from lobule.evaluation.agreement import Agreement, agreement
from lobule.evaluation.estimate import Estimate
from lobule.tables.outcome import label_keys
from lobule.tables.table import Table
from lobule.tables.writing import write_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1
CLUSTERS_KIND = "table of clusters"
PLOT_KIND = "plot of clusters"
MAX_CLUSTERS = 50
MAX_FEATURES = 5_000


@dataclass(frozen=True, eq=False, repr=False)
class Clusters:
    table: Table
    method: str
    settings: Mapping[str, object]
    assignments: np.ndarray
    """Each row's cluster, numbered from 1 with the largest first; 0 for a row left out."""
    memberships: np.ndarray | None
    """Rows by clusters, for the fuzzy method; NaN for a row left out."""
    tree: np.ndarray | None
    """SciPy's linkage matrix of the clustered rows, for the interval method."""
    reasons: Mapping[int, str]
    """Why a row, by index, was left out."""
    sizes: tuple[int, ...]
    agreement: Agreement | None
    rates: Mapping[str, Estimate]
    """Sensitivity and the rest, where two clusters meet a known positive label."""
    notes: tuple[str, ...]
    clustered_rows: np.ndarray
    """Every row but those left out and the copies of another."""
    values: np.ndarray
    """Their values, filled and scaled."""

    def __repr__(self) -> str:
        return f"<Clusters of {self.table.name}: {self.method}, sizes {self.sizes}>"

    def _repr_html_(self) -> str:
        return notebook.view(
            f"Clusters of {self.table.name}, by the {self.method} method",
            notebook.table(*self.size_table()),
            notebook.figures({"The clusters": self.figure()}),
            notes=(*self.table.notes, *self.notes, *filter(None, [self.agreement_text])),
        )

    def size_table(self) -> tuple[list[str], list[list[int]]]:
        """A header, and for each cluster its number of cases and of each label."""
        found = self.agreement
        return (
            ["cluster", "cases", *(f"label {name}" for name in (found.labels if found else ()))],
            [[i + 1, n, *(found.table[i] if found else ())] for i, n in enumerate(self.sizes)],
        )

    @property
    def agreement_text(self) -> str | None:
        if not (found := self.agreement):
            return None
        return (
            f"Agreement with the labels: {found.accuracy.text(1, percent=True)}, "
            f"n = {found.accuracy.n:,}; adjusted Rand index {found.adjusted_rand:.3f}."
        )

    def frame(self) -> pl.DataFrame:
        columns = [self.table.ids, pl.Series("cluster", self.assignments).replace(0, None)]
        if self.memberships is not None:
            for number, column in enumerate(self.memberships.T, start=1):
                columns.append(pl.Series(f"membership_{number}", column, nan_to_null=True))
        if self.table.labels is not None:
            columns.append(self.table.labels.alias("label"))
        reasons = pl.repeat(None, len(self.table), dtype=pl.String, eager=True).alias("reason")
        rows = sorted(self.reasons)
        return pl.DataFrame([*columns, reasons.scatter(rows, [self.reasons[row] for row in rows])])

    def to_json(self) -> bytes:
        cases, parts = self.frame(), pl.selectors.starts_with("membership_")
        if self.memberships is not None:
            memberships = pl.when(pl.col("cluster").is_not_null()).then(pl.concat_list(parts))
            cases = cases.with_columns(memberships=memberships).drop(parts)
        return msgspec.json.encode(
            {
                "format_version": FORMAT_VERSION,
                "method": self.method,
                "settings": self.settings,
                "sizes": self.sizes,
                "agreement": self.agreement,
                "rates": self.rates,
                "notes": (*self.table.notes, *self.notes, RESEARCH_USE),
                "cases": msgspec.Raw(cases.write_json()),
            }
        )

    def figure(self) -> "Figure":
        """A dendrogram for the interval method, and a cluster plot for the fuzzy one."""
        from lobule.evaluation.cluster_figures import dendrogram_figure, membership_figure

        kept, title = self.clustered_rows, f"Clusters of {self.table.name}"
        if self.memberships is not None:
            return membership_figure(self.values, self.memberships[kept], title)
        ids = self.table.ids.gather(kept).to_list()
        return dendrogram_figure(np.asarray(self.tree), self.assignments[kept] - 1, ids, title)

    def save(self, path: str | os.PathLike[str]) -> None:
        write_table(self.frame(), Path(path), [self.table.path], CLUSTERS_KIND)

    def save_figure(self, path: str | os.PathLike[str]) -> None:
        """As .png, .svg or .pdf."""
        write_figure(self.figure(), figure_output(path, PLOT_KIND, [self.table.path]))


def cluster(
    source: TableSource,
    method: str = "fuzzy",
    clusters: int = 2,
    *,
    scale: str | None = None,
    fuzziness: float | None = None,
    start: str | None = None,
    seed: int | None = None,
    centres: Names = None,
    radii: Names = None,
    lower: Names = None,
    upper: Names = None,
    distance: str | None = None,
    linkage: str | None = None,
) -> Clusters:
    """Cluster the cases of a table. Labels are used only afterwards, to measure agreement.

    `scale`, `fuzziness`, `start` and `seed` belong to the "fuzzy" method, the others to "interval".
    """
    method = method.strip().lower()
    check_choice("the method", method, ("fuzzy", "interval"))
    check_number("the number of clusters", clusters, 2, MAX_CLUSTERS)
    foreign: Mapping[str, Mapping[str, object]] = {
        "interval": {"scale": scale, "fuzziness": fuzziness, "start": start, "seed": seed},
        "fuzzy": {"centres": centres, "radii": radii, "lower": lower, "upper": upper}
        | {"distance": distance, "linkage": linkage},
    }
    if given := [name for name, value in foreign[method].items() if value is not None]:
        template = "{@" + given[0] + "} is not an option of the {method} method"
        raise refusal("does_not_apply", template, method=method)
    table, notes = numbers_only(read_table(source))
    if len(table.feature_names) > MAX_FEATURES:
        template = "{table} has over {most:,} features; choose with {@columns}"
        raise refusal("too_large", template, table=table.name, most=MAX_FEATURES)

    screening = screen(table)
    notes += screening.notes
    if method == "fuzzy":
        form, scale = "points", (scale or "standard").lower()
        check_choice("the scale", scale, SCALES)
        check_number("the seed", seed or 0, 0, 2**32 - 1)
        model = estimators.FuzzyCMeans(clusters, init=(start or "density").lower())
        model.set_params(fuzziness=2.0 if fuzziness is None else fuzziness, random_state=seed or 0)
    else:
        table, form, note = interval_columns(table, centres, radii, lower, upper)
        notes.append(note)
        scale = "none"
        model = estimators.IntervalClustering(clusters, form=form)
        model.set_params(distance=(distance or model.distance).lower())
        model.set_params(linkage=(linkage or model.linkage).lower())
    notes += unmeasured_notes(table) + unused_columns(table)
    original = originals(table)
    kept, values, reasons, filling = usable_values(table, original, screening.reasons, form, scale)
    if len(values) < clusters:
        raise InputError(f"cannot make {clusters} clusters from {len(values)} usable cases")
    values = scaled(values, scale)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # a note instead
        found = model.fit_predict(values)

    sizes = np.bincount(found, minlength=clusters)
    by_size = (-sizes).argsort(kind="stable")
    assignments, memberships = np.zeros(len(table), int), None
    assignments[kept] = by_size.argsort()[found] + 1
    against_labels = _against_labels(table, assignments, clusters)
    original[list(reasons)] = list(reasons)
    if method == "fuzzy":
        memberships = np.full((len(table), clusters), np.nan)
        memberships[kept] = model.memberships_[:, by_size]
        memberships = memberships[original]
        notes += _fuzzy_cautions(model)
    return Clusters(
        table,
        method,
        {"features": table.feature_names, "scale": scale} | model.get_params(),
        assignments[original],
        memberships,
        getattr(model, "linkage_", None),
        reasons,
        tuple(sizes[by_size].tolist()),
        *against_labels,
        (*notes, *filling),
        kept,
        values,
    )


def _fuzzy_cautions(model: "estimators.FuzzyCMeans") -> list[str]:
    cautions = []
    if model.n_iter_ == model.max_iter:
        cautions.append(f"The memberships had not settled after {model.max_iter:,} iterations.")
    if model.memberships_.max() < 1.05 / model.n_clusters:
        cautions.append(
            "Every case belongs equally to all clusters, so these assignments mean little. "
            "Try a lower fuzziness, such as 1.2, or fewer columns."
        )
    return cautions


def _against_labels(
    table: Table, assignments: np.ndarray, n_clusters: int
) -> tuple[Agreement | None, dict[str, Estimate]]:
    if table.labels is None:
        return None, {}
    spelling = pl.col("label").first().over("key")
    both = pl.DataFrame({"label": table.labels, "key": label_keys(table.labels)})
    labels = both.select(spelling).to_series()
    known = labels.is_not_null().to_numpy() & (assignments > 0)
    if not 2 <= labels.filter(known).n_unique() <= MAX_CLUSTERS:
        return None, {}
    result = agreement(labels.filter(known).to_numpy(), assignments[known] - 1, n_clusters)
    try:
        positives = labels.filter(table.outcome().is_positive)
    except InputError:
        # Agreement needs no positive label, so only one that the user named has to be valid.
        if table.positive is not None:
            raise
        return result, {}
    if n_clusters > 2 or len(result.labels) > 2 or positives.is_empty():
        return result, {}
    return result, result.counts(positives[0]).rates()
