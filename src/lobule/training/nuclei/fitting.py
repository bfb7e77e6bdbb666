"""The recipes of the nucleus network."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.spatial import KDTree

from lobule.cells.model import NucleusModel
from lobule.cells.nuclei import RAYS
from lobule.training.augment import another_microscope
from lobule.training.export import stored_weights, traced
from lobule.training.loop import Recipe, learn
from lobule.training.networks.nuclei import OWN_LAYERS, NucleusNetwork
from lobule.training.nuclei.field import OUTLINE_POINTS, MarkedField
from lobule.training.nuclei.finishing import found_in
from lobule.training.nuclei.scoring import MATCH_PX, Found
from lobule.training.nuclei.task import FindingNuclei
from lobule.training.run import Epoch, TrainingRun
from lobule.training.weights import load_into, starting_weights

_IMAGENET = "timm/resnet18.tv_in1k"
_FROM_IMAGENET = Recipe(
    epochs=80, batch=8, learning_rate=1.5e-3, weight_decay=0.05, anneal=True, average_share=0.1,
    augment=another_microscope,
)  # fmt: skip
_ADAPTING = replace(_FROM_IMAGENET, epochs=10, learning_rate=3e-4, freeze_statistics=True)
_FAINTEST_PEAK = 0.1


def fit_network(
    train: Sequence[MarkedField],
    validation: Sequence[MarkedField],
    start: NucleusModel | None,
    outliner: NucleusModel | None,
    run: TrainingRun,
) -> tuple[bytes, list[Epoch]]:
    """The network as ONNX, and how its training went."""
    torch.manual_seed(run.seed)
    network, recipe = NucleusNetwork(), _ADAPTING if start else _FROM_IMAGENET
    if start:
        load_into(network, stored_weights(start.path))
    elif state := starting_weights(_IMAGENET, run.weights):
        load_into(network, state, OWN_LAYERS)
    if outliner:
        train = [with_outlines(field, outliner) for field in train]
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    history = learn("nuclei", network, FindingNuclei(train, validation, recipe), recipe, run)
    return traced(network, 64, ("centre", "kind", "radii"), is_dense=True), history


def with_outlines(field: MarkedField, model: NucleusModel) -> MarkedField:
    """Each dot takes the outline of the nucleus that the model finds there, if it finds one."""
    found = Found.of(found_in(model, field, _FAINTEST_PEAK))
    gaps, nearest = KDTree(found.centres).query(field.centres, distance_upper_bound=MATCH_PX)
    chosen = np.isfinite(gaps) & ~field.is_outlined
    chosen &= np.bincount(nearest, minlength=len(found.centres) + 1)[nearest] == 1
    outlines = field.outlines.copy()
    repeated = np.arange(OUTLINE_POINTS) * RAYS // OUTLINE_POINTS
    outlines[chosen] = found.outlines[nearest[chosen]][:, repeated]
    return replace(field, outlines=outlines)
