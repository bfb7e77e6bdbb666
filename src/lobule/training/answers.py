"""A model's answer for each labelled picture, which is the one that `lobule map` gives."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lobule.core.errors import InputError, reason_of
from lobule.core.labels import label_key
from lobule.core.progress import Progress, silent
from lobule.core.reasons import Reason
from lobule.datasets.dataset import Dataset, Item
from lobule.datasets.labels import sides_note, tumour_labels_for
from lobule.inference.model import PatchModel
from lobule.inference.rule import moved
from lobule.slides.opening import open_slide
from lobule.slides.precedence import run_scale
from lobule.slides.scale import given_scale
from lobule.training.patches import choose_geometry, load_patches
from lobule.training.scoring import Predictions, predict
from lobule.tumour.analysis import analyse
from lobule.tumour.decision import is_patch
from lobule.tumour.options import SlideOptions
from lobule.tumour.regions import SUSPICIOUS_FROM

_Scaled = list[tuple[Item, float | None]]
"""Pictures, each with the scale to open it with."""


@dataclass(frozen=True)
class Unassessed:
    file: str
    is_tumour: bool
    why: Reason


@dataclass(frozen=True)
class Answers:
    classes: tuple[str, ...]
    predictions: Predictions
    unassessed: tuple[Unassessed, ...]
    notes: tuple[str, ...]
    fingerprints: tuple[str, ...]
    """As in `Patches`."""


@dataclass(frozen=True)
class _Tiles:
    made: Predictions
    classes: tuple[str, ...]
    patients: tuple[str, ...]
    fingerprints: tuple[str, ...]
    notes: tuple[str, ...]


def answers_for(
    model: PatchModel,
    dataset: Dataset,
    mpp: float | None,
    tumour: Sequence[str],
    progress: Progress,
) -> Answers:
    """Patches and the tiles of outlined slides are scored in batches. Other pictures are mapped."""
    fields = larger_pictures(model, dataset, mpp)
    mapped = {item.file for item, _ in fields}
    rest = replace(dataset, items=tuple(item for item in dataset.items if item.file not in mapped))
    tiles = _score_tiles(model, rest, mpp, progress) if rest.items else None
    named = {label_key(str(item.label)) for item, _ in fields}
    classes = tuple(sorted(named.union(tiles.classes if tiles else ())))
    tumour = tumour_labels_for(model.card, classes, tumour)
    notes = (*(tiles or dataset).notes, *sides_note(classes, tumour))
    marks = tiles.fingerprints if tiles else ()
    is_tumour = np.isin(classes, tumour)
    if tiles and not fields:
        made = replace(tiles.made, is_tumour=is_tumour[tiles.made.labels])
        return Answers(classes, made, (), notes, marks)

    rows, refused = (_as_scores(tiles) if tiles else []), []
    for (item, _), answer in zip(fields, _map_all(model, dataset, fields, progress), strict=True):
        label = label_key(str(item.label))
        if isinstance(answer, Reason):
            refused.append(Unassessed(item.file, label in tumour, answer))
        else:
            rows.append((item.file, str(item.patient), label, *answer))
    if not rows:
        raise InputError(f"no picture can be assessed; {refused[0].file}: {refused[0].why}")
    files, patients, names, by_class, scores = zip(*rows, strict=True)
    labels = np.array([classes.index(name) for name in names])
    made = Predictions(
        files, np.unique(patients, return_inverse=True)[1], labels, is_tumour[labels],
        np.array(by_class), np.array(scores), SUSPICIOUS_FROM,
    )  # fmt: skip
    marks += _fingerprints(model, dataset, fields, mpp, set(tiles.patients if tiles else ()))
    return Answers(classes, made, tuple(refused), (*notes, *_counted_apart(refused)), marks)


def larger_pictures(model: PatchModel, dataset: Dataset, mpp: float | None) -> _Scaled:
    """Those that are no patch. One that does not open or has no scale is left to the loader."""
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
) -> _Tiles:
    geometry = choose_geometry(dataset, mpp, model.card.tile_px, model.card.mpp)
    with load_patches(dataset, geometry, Path(tempfile.gettempdir()), progress) as patches:
        made = predict(model, patches, np.arange(len(patches.labels)), (), progress)
    return _Tiles(made, patches.classes, patches.patient_names, patches.fingerprints, patches.notes)


def _as_scores(tiles: _Tiles) -> list[tuple[str, str, str, np.ndarray, float]]:
    """Beside mapped pictures, a tile's probability is put on the scale of their scores."""
    made = tiles.made
    patients = (tiles.patients[at] for at in made.patients)
    labels = (tiles.classes[at] for at in made.labels)
    scores = np.floor(moved(made.probabilities, made.threshold) * 1e6) / 1e6
    return list(zip(made.files, patients, labels, made.by_class, scores, strict=True))


def _map_all(
    model: PatchModel, dataset: Dataset, fields: _Scaled, progress: Progress
) -> list[tuple[np.ndarray, float] | Reason]:
    """Each picture's mean probabilities by class and its score, or why it has none."""
    single = replace(model, threads=1) if len(fields) > 1 else model
    single.warm_up()

    def answer(field: tuple[Item, float | None]) -> tuple[np.ndarray, float] | Reason:
        item, mpp = field
        try:
            result = analyse(dataset.folder / item.file, single, SlideOptions(mpp=mpp), silent)
        except (InputError, OSError) as error:
            return reason_of(error)
        if result.score is None:
            return result.why
        if "first" not in result.looks:
            return np.full(len(model.card.classes), np.nan), result.score
        return np.nanmean(result.passes[0].values, axis=(0, 1)), result.score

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
    model: PatchModel, dataset: Dataset, fields: _Scaled, mpp: float | None, known: set[str]
) -> tuple[str, ...]:
    if not model.card.data.get("fingerprints"):
        return ()
    firsts = {item.patient: item for item, _ in reversed(fields) if item.patient not in known}
    some = replace(dataset, items=tuple(firsts.values()))
    with suppress(InputError):  # pictures that the loader refuses cannot have trained the model
        geometry = choose_geometry(some, mpp, model.card.tile_px, model.card.mpp)
        with load_patches(some, geometry, Path(tempfile.gettempdir())) as patches:
            return patches.fingerprints
    return ()


def _counted_apart(refused: Sequence[Unassessed]) -> list[str]:
    examples = {one.why.code: one for one in reversed(refused)}
    with_tumour = Counter(one.why.code for one in refused if one.is_tumour)
    return [
        f"Not assessed, and in no score: {count:,} picture(s), {with_tumour[code]:,} of tumour, "
        f"such as {examples[code].file}: {examples[code].why}"
        for code, count in Counter(one.why.code for one in refused).most_common()
    ]
