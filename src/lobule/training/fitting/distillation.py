"""Distillation: soft targets from other models, for a smaller network to learn from."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import softmax
from torch import Tensor

from lobule.core.errors import InputError
from lobule.core.files import replacing
from lobule.core.progress import Progress
from lobule.datasets.splits import Indices, subsample
from lobule.inference.model import PatchModel
from lobule.training.fitting import export
from lobule.training.fitting.loop import as_input, device, half_precision
from lobule.training.fitting.weights import load_into, starting_weights
from lobule.training.networks import dinov2
from lobule.training.patches import Patches
from lobule.training.run import TrainingRun

DINOV2_WEIGHTS = "facebook/dinov2-small"
TEACHERS_SHARE = 0.6
_VIEWS = 2
_TILES_AT_ONCE = 32
_MAX_FITTED_TILES = 30_000


def resnet_teacher(patches: Patches, run: TrainingRun) -> PatchModel | None:
    """The first teacher that was trained here as a ResNet, and so can run in PyTorch."""
    models = [one for one in run.teachers if isinstance(one, PatchModel)]
    for one in models:
        if one.card.classes != patches.classes:
            raise InputError(f"the teacher {one.card.name} has other classes than this data")
    return next((one for one in models if one.card.method in ("resnet", "dense", "close")), None)


def soft_targets(
    patches: Patches, indices: Indices, run: TrainingRun
) -> Callable[[Indices, Tensor], Tensor]:
    """All teachers judge the main source's tiles once, and a ResNet judges each augmented one.

    Only the second passes on how the teacher copes with other stains. No teacher overrules the
    tumour-free tiles of another source: they are there to correct it.
    """
    teacher = resnet_teacher(patches, run)
    is_main = patches.sources == np.bincount(patches.sources[indices]).argmax()
    targets = torch.from_numpy(_soft_labels(patches, indices[is_main[indices]], run))
    if teacher is None:
        return lambda batch, inputs: targets[batch]
    network = export.network_of(teacher, len(patches.classes))
    load_into(network, export.stored_weights(teacher.path))
    network.eval().to(device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    is_heard = is_main | np.isin(patches.classes, run.tumour)[patches.labels]
    shares = torch.from_numpy(is_heard)[:, None] * TEACHERS_SHARE

    @torch.no_grad()
    def blended(batch: Indices, inputs: Tensor) -> Tensor:
        with half_precision(device()):
            predictions = network(inputs.to(device())).float().softmax(1).cpu()
        return torch.lerp(targets[batch], predictions, shares[batch])

    return blended


def _soft_labels(patches: Patches, taught: Indices, run: TrainingRun) -> NDArray[np.float32]:
    """For each tile and class, its label, blended if `taught` with the teachers' mean answer."""
    targets = np.eye(len(patches.classes), dtype=np.float32)[patches.labels]
    predictions = []
    for number, teacher in enumerate(run.teachers):
        kept = run.checkpoints / f"teacher-{number}.npy"
        if not kept.exists():
            ask = partial(_model, teacher) if isinstance(teacher, PatchModel) else _dinov2
            with replacing(kept) as scratch:
                np.save(scratch, ask(patches, taught, run))
        predictions.append(np.log(np.load(kept, allow_pickle=False).clip(1e-6)))
    targets[taught] += TEACHERS_SHARE * (
        softmax(np.mean(predictions, axis=0), axis=-1) - targets[taught]
    )
    return targets


def _model(teacher: PatchModel, patches: Patches, taught: Indices, run: TrainingRun) -> NDArray:
    views = min(_VIEWS, teacher.card.views)
    return _each(lambda tiles: teacher.predict(tiles, views), patches, taught, run.progress)


def _dinov2(patches: Patches, taught: Indices, run: TrainingRun) -> NDArray:
    """A logistic regression on frozen features, too simple to learn wrong labels by heart."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    weights = starting_weights(DINOV2_WEIGHTS, None) or {}

    def features(tiles: NDArray) -> NDArray:
        with half_precision(torch.device("cpu")):
            return dinov2.features(weights, as_input(tiles)).numpy()

    sample = subsample(taught, _MAX_FITTED_TILES, run.seed)
    if len(set(patches.labels[sample])) < len(patches.classes):
        raise InputError("the teacher dinov2 needs every class in the source with the most tiles")
    known = _each(features, patches, sample, run.progress)
    probe = make_pipeline(StandardScaler(), LogisticRegression(C=0.002, max_iter=300))
    probe.fit(known, patches.labels[sample])
    if len(sample) == len(taught):
        return probe.predict_proba(known)
    return _each(lambda tiles: probe.predict_proba(features(tiles)), patches, taught, run.progress)


def _each(
    work: Callable[[NDArray], NDArray], patches: Patches, indices: Indices, progress: Progress
) -> NDArray:
    answers: list[NDArray] = []
    for tiles in patches.tiles.blocks(indices, _TILES_AT_ONCE):
        progress("Asking a teacher", len(answers) * _TILES_AT_ONCE, len(indices))
        answers.append(work(tiles))
    return np.concatenate(answers)
