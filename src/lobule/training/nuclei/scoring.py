"""How well found nuclei agree with marked ones, with intervals by patient."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial import KDTree
from scipy.special import stdtrit

from lobule.cells.geometry import area_and_centroid
from lobule.cells.nuclei import CLASSES, DIRECTIONS, Nuclei
from lobule.evaluation.estimate import TAIL, Estimate
from lobule.training.nuclei.annotations import UNKNOWN
from lobule.training.nuclei.fields import AnnotatedField

MATCH_PX = 6
MATCH_IOU = 0.5
DOTS, CLASS_MEAN = "detection F", "mean F of the classes"
OUTLINES, AREA_ERROR = "outline F", "median error of area"
_RESAMPLES = 1000


@dataclass(frozen=True)
class Found:
    """The nuclei that a model found, in a field's pixels."""

    centres: NDArray
    classes: NDArray
    outlines: NDArray

    @classmethod
    def of(cls, nuclei: Nuclei) -> "Found":
        _, middles = area_and_centroid(nuclei.radii[..., None] * DIRECTIONS)
        return cls(nuclei.peaks + middles, nuclei.classes.argmax(axis=1), nuclei.outlines)


@dataclass(frozen=True)
class Tally:
    patient: str
    counts: dict[str, tuple[int, int, int]]
    """By score: the nuclei that were matched, found and marked."""
    area_errors: NDArray


def tally(field: AnnotatedField, found: Found) -> Tally:
    """An outlined field is scored by its outlines, and any other by its dots."""
    columns, rows = found.centres.astype(int).clip(0, np.array(field.pixels.shape[1::-1]) - 1).T
    counted = field.pixels[rows, columns, 3] > 0
    found = Found(found.centres[counted], found.classes[counted], found.outlines[counted])
    counts, errors = {}, np.zeros(0)
    if len(field.centres) and field.is_outlined.all():
        errors = _area_errors(field, found)
        counts[OUTLINES] = len(errors), len(found.centres), len(field.centres)
    else:
        counts[DOTS] = matches(found.centres, field.centres)
    if (field.classes != UNKNOWN).all():
        for place, name in enumerate(CLASSES):
            ours, theirs = (
                found.centres[found.classes == place],
                field.centres[field.classes == place],
            )
            counts[f"{name} F"] = matches(ours, theirs)
    return Tally(field.patient, counts, errors)


def scores_of(tallies: Iterable[Tally], resamples: int = _RESAMPLES) -> dict[str, Estimate]:
    """F is twice the matches over the found and the marked. `n` counts marked nuclei."""
    tallies = list(tallies)
    scores: dict[str, Estimate] = {}
    for names in ([DOTS], [f"{name} F" for name in CLASSES], [OUTLINES]):
        by_patient = defaultdict(list)
        for each in tallies:
            if names[0] in each.counts:
                by_patient[each.patient].append(each)
        if not by_patient:
            continue
        patients = list(by_patient.values())
        counts = np.array(
            [np.sum([[t.counts[n] for n in names] for t in own], 0) for own in patients]
        )
        random = np.random.default_rng(0)
        drawn = random.integers(len(patients), size=(1 + resamples, len(patients)))
        drawn[0] = np.arange(len(patients))
        matched, found, marked = np.moveaxis(counts[drawn].sum(axis=1), 2, 0)
        values = 2 * matched / np.maximum(found + marked, 1)
        new = {n: _estimate(values[:, at], marked[0, at]) for at, n in enumerate(names)}
        if len(names) > 1:
            new[CLASS_MEAN] = _estimate(values.mean(axis=1), marked[0].sum())
        if names == [OUTLINES] and matched.all():
            errors = [np.concatenate([t.area_errors for t in own]) for own in patients]
            medians = [np.median(np.concatenate([errors[at] for at in row])) for row in drawn]
            new[AREA_ERROR] = _estimate(np.array(medians), matched[0, 0])
        alone = len(patients) == 1
        scores |= {n: replace(v, low=None, high=None) if alone else v for n, v in new.items()}
    return scores


def why_no_gain(ours: Sequence[Tally], theirs: Sequence[Tally], baseline: str) -> str | None:
    """Why a model must not be recommended in place of another, from tallies of the same fields.

    It takes a paired t-interval of each patient's F, of all the matches that were counted.
    """
    owners = np.unique([one.patient for one in ours], return_inverse=True)[1]

    def by_patient(tallies: Sequence[Tally]) -> NDArray:
        counts = np.array([np.sum([*one.counts.values()], axis=0) for one in tallies])
        matched, found, marked = (np.bincount(owners, column) for column in counts.T)
        return 2 * matched / np.maximum(found + marked, 1)

    gains = by_patient(ours) - by_patient(theirs)
    if (count := len(gains)) > 1:
        margin = stdtrit(count - 1, 1 - TAIL) * gains.std(ddof=1) / np.sqrt(count)
        if gains.mean() > margin:
            return None
        if gains.mean() < -margin:
            return f"it did worse than {baseline}"
    return f"these {count:,} patient(s) do not show that it is better than {baseline}"


def _estimate(values: NDArray, n: int) -> Estimate:
    low, high = np.quantile(values, [TAIL, 1 - TAIL]).round(4).tolist()
    return Estimate(round(float(values[0]), 4), low, high, int(n))


def matches(found: NDArray, marked: NDArray) -> tuple[int, int, int]:
    near = KDTree(found).sparse_distance_matrix(KDTree(marked), MATCH_PX, output_type="ndarray")
    return len(_one_to_one(near["i"], near["j"])[0]), len(found), len(marked)


def _area_errors(field: AnnotatedField, found: Found) -> NDArray:
    """Of the outlines that match, as shares of the marked area."""
    picture = shapely.box(0, 0, *field.pixels.shape[1::-1])
    ours, theirs = (
        shapely.make_valid(shapely.polygons(each)) & picture
        for each in (found.outlines, field.outlines)
    )
    first, second = shapely.STRtree(theirs).query(ours, "intersects")
    areas = shapely.area(ours), shapely.area(theirs)
    shared = shapely.area(ours[first] & theirs[second])
    is_match = shared >= MATCH_IOU * (areas[0][first] + areas[1][second] - shared)
    first, second = _one_to_one(first[is_match], second[is_match])
    return np.abs(areas[0][first] / areas[1][second] - 1)


def _one_to_one(first: NDArray, second: NDArray) -> tuple[NDArray, NDArray]:
    """The most of these pairs that can be kept with no member used twice."""
    if not len(first):
        return first, second
    graph = coo_array((np.ones(len(first), bool), (first, second))).tocsr()
    partners = maximum_bipartite_matching(graph, perm_type="column")
    return np.flatnonzero(partners >= 0), partners[partners >= 0]
