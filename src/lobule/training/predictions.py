"""A model's prediction for each labelled picture, which is the one that `lobule map` gives."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lobule.core.answers import Answer
from lobule.core.errors import InputError, reason_of
from lobule.core.labels import label_key
from lobule.core.progress import Progress
from lobule.core.reasons import Reason
from lobule.datasets.dataset import Dataset, Item
from lobule.datasets.labels import has_own_labels, sides_note, tumour_labels_for
from lobule.datasets.splits import Indices
from lobule.evaluation.class_scores import ClassScores, score_classes
from lobule.evaluation.paired import DECISIONS, Comparison, compare
from lobule.evaluation.scores import Scores, resample, score
from lobule.inference.card import ModelCard
from lobule.inference.model import PatchModel
from lobule.inference.rule import moved
from lobule.slides.opening import open_slide
from lobule.slides.precedence import run_scale
from lobule.slides.scale import given_scale
from lobule.training.fingerprints import Fingerprints, of_file, on_card
from lobule.training.patches import Patches, choose_geometry, load_patches
from lobule.tumour.analysis import analyse_slide
from lobule.tumour.decision import is_patch
from lobule.tumour.regions import SUSPICIOUS_FROM


@dataclass(frozen=True)
class Predictions:
    """A model's prediction for each picture: the mean of its tiles or, if mapped, its score."""

    files: tuple[str, ...]
    patients: NDArray[np.intp]
    labels: NDArray[np.intp]
    is_tumour: NDArray[np.bool_]
    by_class: NDArray[np.float32]
    probabilities: NDArray[np.float64]
    threshold: float
    called: NDArray[np.intp]
    """The predicted class, as an index into the model's classes."""

    def class_scores(self, card: ModelCard, labels: Sequence[str]) -> ClassScores:
        """The scores of every class. `labels` are the data's, and must be among the card's."""
        known = [label_key(name) for name in card.classes]
        truth = np.array([known.index(label_key(name)) for name in labels])[self.labels]
        as_written = self.by_class.astype(float).round(6)
        return score_classes(card.classes, truth, self.called, as_written, self.patients)

    def scores(self) -> Scores:
        return score(self.is_tumour, self.probabilities, self.threshold, self.patients)

    def against(self, baseline: "Predictions", names: tuple[str, str]) -> Comparison:
        """A paired comparison on the pictures that both answered."""
        theirs = {file: at for at, file in enumerate(baseline.files)}
        if not (both := [at for at, file in enumerate(self.files) if file in theirs]):
            raise InputError(f"{names[0]} and {names[1]} answered none of the same pictures")
        same = [theirs[self.files[at]] for at in both]
        new, old = (
            resample(
                self.is_tumour[both], one.probabilities[rows], one.threshold, self.patients[both]
            )
            for one, rows in ((self, both), (baseline, same))
        )
        # A tile's probability and a slide's score are on different scales, so no Brier score.
        return compare(new, old, names, (*DECISIONS, "auc"))


def predict(
    model: PatchModel,
    patches: Patches,
    indices: Indices,
    tumour: tuple[str, ...],
    progress: Progress,
) -> Predictions:
    """Score tiles through the runtime that maps slides, and average those of each picture."""
    blocks, done = [], 0
    for block in patches.tiles.blocks(indices):
        progress("Scoring", done, len(indices))
        blocks.append(model.predict(block, model.card.views))
        done += len(block)
    return by_picture(np.concatenate(blocks), model.card, patches, indices, tumour)


def by_picture(
    probabilities: NDArray[np.float32],
    card: ModelCard,
    patches: Patches,
    indices: Indices,
    tumour: tuple[str, ...],
) -> Predictions:
    pictures, starts, counts = np.unique(
        patches.pictures[indices], return_index=True, return_counts=True
    )
    by_class = np.add.reduceat(probabilities, starts)
    by_class /= counts[:, None]
    labels = patches.labels[indices[starts]]
    # As written to a file, so that a reader of it reaches the same calls.
    of_tumour = card.tumour_probability(by_class).astype(float).clip(0, 1).round(6)
    threshold = moved(card.threshold, 1 - card.rule.operating_point)
    return Predictions(
        tuple(patches.picture_names[picture] for picture in pictures),
        patches.patients[indices[starts]],
        labels,
        np.isin(patches.classes, tumour)[labels],
        by_class,
        of_tumour,
        threshold,
        card.most_probable(by_class, of_tumour >= threshold),
    )


_Scaled = list[tuple[Item, float | None]]
"""Pictures, each with the scale to open it with."""
_Answer = tuple[np.ndarray, float, int]
"""A picture's probabilities by class, its score, and the index of its predicted class."""


@dataclass(frozen=True)
class Unassessed:
    file: str
    is_tumour: bool
    why: Reason
    label: str


@dataclass(frozen=True)
class Answers:
    classes: tuple[str, ...]
    predictions: Predictions
    unassessed: tuple[Unassessed, ...]
    notes: tuple[str, ...]
    fingerprints: Fingerprints


def answers_for(
    model: PatchModel,
    dataset: Dataset,
    mpp: float | None,
    tumour: Sequence[str],
    progress: Progress,
) -> Answers:
    """Predict every item. Patches and annotated tiles are scored in batches; the rest is mapped."""
    fields = larger_pictures(model, dataset, mpp)
    mapped = {item.file for item, _ in fields}
    rest = replace(dataset, items=tuple(item for item in dataset.items if item.file not in mapped))
    made, patches = _score_tiles(model, rest, mpp, progress) if rest.items else (None, None)
    named = {label_key(str(item.label)) for item, _ in fields}
    classes = tuple(sorted(named.union(patches.classes if patches else ())))
    if not model.card.has_decision and not has_own_labels(model.card, classes):
        raise InputError(
            f"the model '{model.card.name}' tells apart {', '.join(model.card.classes)}, "
            f"but the data is labelled {', '.join(classes[:12])}"
        )
    tumour = tumour_labels_for(model.card, classes, tumour)
    sides = sides_note(classes, tumour) if model.card.has_decision else ()
    notes = (*(patches or dataset).notes, *sides)
    is_tumour, seen = np.isin(classes, tumour), patches.fingerprints if patches else {}
    if made and not fields:
        return Answers(classes, replace(made, is_tumour=is_tumour[made.labels]), (), notes, seen)

    rows, refused = (_as_scores(made, patches) if made and patches else []), []
    for (item, _), answer in zip(fields, _map_all(model, dataset, fields, progress), strict=True):
        label = label_key(str(item.label))
        if isinstance(answer, Reason):
            refused.append(Unassessed(item.file, label in tumour, answer, label))
        else:
            rows.append((item.file, str(item.patient), label, *answer))
    if not rows:
        raise InputError(f"no picture can be assessed; {refused[0].file}: {refused[0].why}")
    files, patients, names, by_class, scores, called = zip(*rows, strict=True)
    labels = np.array([classes.index(name) for name in names])
    made = Predictions(
        files, np.unique(patients, return_inverse=True)[1], labels, is_tumour[labels],
        np.array(by_class), np.array(scores), SUSPICIOUS_FROM, np.array(called),
    )  # fmt: skip
    for patient, own in _fingerprints(model, dataset, fields, mpp).items():
        seen.setdefault(patient, set()).update(own)
    return Answers(classes, made, tuple(refused), (*notes, *_counted_apart(refused)), seen)


def larger_pictures(model: PatchModel, dataset: Dataset, mpp: float | None) -> _Scaled:
    """The pictures that are no patch. One that is unreadable or has no scale counts as a patch."""
    known = dataset.patch_scale if mpp is None else None
    if known and known.is_certain and is_patch((known.side_px, known.side_px), known.mpp, model):
        return []
    opened = []
    for item in (item for item in dataset.items if not item.annotations):
        with suppress(InputError, OSError), open_slide(dataset.folder / item.file) as picture:
            opened.append((item, picture.bounds[2:], picture.scale.mpp if picture.scale else None))
    run = run_scale(mpp, (stated for item, _, stated in opened if item.mpp is None))
    larger = []
    for item, size, stated in opened:
        given = run.given(item.mpp, bool(stated))
        if (used := given or stated) and not is_patch(size, used, model):
            larger.append((item, given and given_scale(given).mpp))
    return larger


def _score_tiles(
    model: PatchModel, dataset: Dataset, mpp: float | None, progress: Progress
) -> tuple[Predictions, Patches]:
    geometry = choose_geometry(dataset, mpp, model.card.tile_px, model.card.mpp)
    with load_patches(dataset, geometry, Path(tempfile.gettempdir()), progress) as patches:
        return predict(model, patches, np.arange(len(patches.labels)), (), progress), patches


def _as_scores(made: Predictions, patches: Patches) -> list[tuple[str, str, str, *_Answer]]:
    """Beside mapped pictures, a tile's probability is put on the scale of their scores."""
    patients = (patches.patient_names[at] for at in made.patients)
    labels = (patches.classes[at] for at in made.labels)
    scores = np.floor(moved(made.probabilities, made.threshold) * 1e6) / 1e6
    return list(zip(made.files, patients, labels, made.by_class, scores, made.called, strict=True))


def _map_all(
    model: PatchModel, dataset: Dataset, fields: _Scaled, progress: Progress
) -> list[_Answer | Reason]:
    """Each picture's answer, or why it has none."""
    single = replace(model, threads=1) if len(fields) > 1 else model
    single.warm_up()

    def answer(field: tuple[Item, float | None]) -> _Answer | Reason:
        item, mpp = field
        try:
            result = analyse_slide(dataset.folder / item.file, model=single, mpp=mpp)
        except (InputError, OSError) as error:
            return reason_of(error)
        if result.decision is Answer.CANNOT_ASSESS:
            return result.why
        strength = result.score or 0.0  # a model with no tumour decision has none, and none is read
        if (chances := result.class_probabilities) and result.predicted:
            means = np.array(list(chances.values()))
            return means, strength, model.card.classes.index(result.predicted)
        means = np.nanmean(result.passes[0].values, axis=(0, 1))
        return means, strength, int(model.card.most_probable(means, strength >= SUSPICIOUS_FROM))

    found = [answer(fields[0])]  # opens the networks that the threads then share
    pool = ThreadPoolExecutor(model.threads)
    try:
        for one in pool.map(answer, fields[1:]):
            found.append(one)
            progress("Mapping", len(found), len(fields))
    finally:
        pool.shutdown(cancel_futures=True)
    return found


def _fingerprints(
    model: PatchModel, dataset: Dataset, fields: _Scaled, mpp: float | None
) -> Fingerprints:
    """Of each mapped file and, in case they were saved anew, of the pixels of one a patient."""
    found: Fingerprints = defaultdict(set)
    for item, _ in fields:
        found[str(item.patient)] |= of_file(dataset.folder / item.file)
    if not on_card(model):
        return found
    firsts = {item.patient: item for item, _ in reversed(fields)}
    some = replace(dataset, items=tuple(firsts.values()))
    with suppress(InputError):  # pictures that the loader refuses cannot have trained the model
        geometry = choose_geometry(some, mpp, model.card.tile_px, model.card.mpp)
        with load_patches(some, geometry, Path(tempfile.gettempdir())) as patches:
            for patient, own in patches.fingerprints.items():
                found[patient] |= own
    return found


def _counted_apart(refused: Sequence[Unassessed]) -> list[str]:
    examples = {one.why.code: one for one in reversed(refused)}
    with_tumour = Counter(one.why.code for one in refused if one.is_tumour)
    return [
        f"Not assessed, and in no score: {count:,} picture(s), {with_tumour[code]:,} of tumour, "
        f"such as {examples[code].file}: {examples[code].why}"
        for code, count in Counter(one.why.code for one in refused).most_common()
    ]
