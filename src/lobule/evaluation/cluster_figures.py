"""Pictures of clusters, which are numbered from 0 in the arguments and from 1 in the legend."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import dendrogram

from lobule.core.charts import MUTED, SERIES, literal, new_chart

MAX_LEAVES = 50
MAX_POINTS = 5000


def dendrogram_figure(
    tree: np.ndarray, clusters: np.ndarray, ids: Sequence[str] = (), title: str = "Dendrogram"
) -> Figure:
    """The top of the tree: at most 50 branches, each named by its id or its number of cases."""
    n, n_clusters = len(clusters), clusters.max() + 1
    colours = [_colour(cluster) for cluster in clusters]
    for merge, child in enumerate(tree[:, 0].astype(int)):
        colours.append(colours[child] if merge < n - n_clusters else MUTED)

    def leaf_name(node: int) -> str:
        if node >= n:
            return f"({tree[node - n, 3]:.0f})"
        return literal(ids[node][:16]) if len(ids) else "(1)"

    drawn = dendrogram(
        tree,
        MAX_LEAVES,
        "lastp",
        no_plot=True,
        link_color_func=colours.__getitem__,
        leaf_label_func=leaf_name,
    )
    figure, axes = new_chart(title, "Case, or (number of cases)", "Distance", (8, 4.2))
    for x, y, colour in zip(drawn["icoord"], drawn["dcoord"], drawn["color_list"], strict=True):
        axes.plot(x, y, color=colour, linewidth=1.2)
    axes.set_xticks(5 + 10 * np.arange(len(drawn["ivl"])), drawn["ivl"], rotation=90, fontsize=7)
    for label, node in zip(axes.get_xticklabels(), drawn["leaves"], strict=True):
        label.set_color(colours[node])
    axes.set(xlim=(0, 10 * len(drawn["ivl"])), ylim=(0, None))
    axes.grid(visible=False, axis="x")
    return _with_sizes(figure, axes, clusters)


def membership_figure(
    values: np.ndarray, memberships: np.ndarray, title: str = "Fuzzy clusters"
) -> Figure:
    """At most 5,000 cases on their first two principal components, paler as they belong less."""
    shown = np.random.default_rng(0).permutation(len(values))[:MAX_POINTS]
    left, singular, _ = np.linalg.svd(values[shown] - values[shown].mean(0), full_matrices=False)
    points = np.pad(left * singular, ((0, 0), (0, 1)))
    shares = np.append(singular**2 / (singular**2).sum(), 0)
    x_label, y_label = (f"Component {i + 1} ({shares[i]:.0%} of variance)" for i in range(2))
    figure, axes = new_chart(title, f"{x_label}; paler cases belong less", y_label, (7, 4.4))
    clusters, even = memberships.argmax(axis=1), 1 / memberships.shape[1]
    strength = ((memberships[shown].max(axis=1) - even) / (1 - even)).clip(0, 1)
    colours = [_colour(cluster) for cluster in clusters[shown]]
    x, y = points.T[:2]
    axes.scatter(x, y, s=16, c=colours, alpha=0.2 + 0.75 * strength, linewidths=0)
    return _with_sizes(figure, axes, clusters)


def _colour(cluster: int) -> str:
    return SERIES[cluster % len(SERIES)]


def _with_sizes(figure: Figure, axes: Axes, clusters: np.ndarray) -> Figure:
    for cluster, size in enumerate(np.bincount(clusters)[: len(SERIES)]):
        axes.plot([], [], "s", color=_colour(cluster), label=f"Cluster {cluster + 1}: {size:,}")
    figure.legend(loc="outside right upper", fontsize=8, frameon=False)
    return figure
