"""The ways to fit a patch classifier. They differ in network and recipe, and in nothing else."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import torch
from torch import nn

from lobule.core.errors import InputError
from lobule.core.reasons import because
from lobule.datasets.splits import Indices, PatientSplit, hold_out, subsample
from lobule.inference.model import PatchModel
from lobule.training.disk_array import DiskArray
from lobule.training.fitting import export, sampler
from lobule.training.fitting.augment import (
    augment,
    augment_gently,
    augment_in_fours,
    cut_out,
    cut_out_in_fours,
)
from lobule.training.fitting.distillation import resnet_teacher, soft_targets
from lobule.training.fitting.loop import LabelledRows, Recipe, as_input, fit, outputs
from lobule.training.fitting.weights import load_into, starting_weights
from lobule.training.networks import densenet, recurrent
from lobule.training.networks.dense import CELL_PX, DenseResNet
from lobule.training.networks.resnet import ShortResNet
from lobule.training.patches import Patches
from lobule.training.run import Epoch, TrainingRun

RESNET_WEIGHTS = "timm/resnet18.tv_in1k"
DENSENET_WEIGHTS = "timm/densenet201.tv_in1k"

RESNET = Recipe(
    epochs=40, batch=64, learning_rate=1e-3, weight_decay=0.05, anneal=True, average_share=0.1,
    augment=augment, mix_share=0.25, half_precision=True,
)  # fmt: skip
DENSE = replace(
    RESNET, epochs=14, augment=augment_in_fours, mix_share=0,
    cut=partial(cut_out_in_fours, share=0.4),
)  # fmt: skip
CLOSE = replace(
    RESNET, epochs=12, batch=32, learning_rate=5e-4, average_share=0.2, mix_share=0, smoothing=0.1,
    cut=partial(cut_out, share=0.3),
)  # fmt: skip
FINE_TUNING = replace(
    RESNET, epochs=10, batch=32, learning_rate=1e-4, augment=augment_gently, mix_share=0,
    freeze_statistics=True, cut=partial(cut_out, share=0.2),
)  # fmt: skip
DENSENET = Recipe(epochs=20, batch=16, learning_rate=1e-4, half_precision=True)
RECURRENT = Recipe(
    epochs=24, batch=128, learning_rate=3e-3, weight_decay=0.05, anneal=True,
    augment=recurrent.one_view,
)  # fmt: skip

LSTM_RATE = 1e-2
MIN_RECURRENT_STEPS = 600
MAX_RECURRENT_EPOCHS = 200
MAX_PCA_TILES = 20_000
MAX_ARTMAP_TILES = 5_000
MAX_RECURRENT_TILE_PX = 64


@dataclass(frozen=True)
class Fitted:
    network: nn.Module
    history: list[Epoch]
    views: int = 1
    members: dict[str, nn.Module] = field(default_factory=dict)
    """The networks of an ensemble, each taking tiles."""
    is_balanced: bool = False
    """Whether it learned with every class, source and patient weighted alike."""


def fit_resnet(patches: Patches, split: PatientSplit, run: TrainingRun) -> Fitted:
    network = _from_imagenet(ShortResNet, patches, run)
    return _fit_on_tiles("resnet", network, patches, split, RESNET, run, views=8)


def fit_dense(patches: Patches, split: PatientSplit, run: TrainingRun) -> Fitted:
    """Fit a dense network, starting from the first of its teachers that is a ResNet, if one is."""
    if patches.tiles.shape[0] < 2 * CELL_PX:
        raise InputError(f"a dense network needs tiles of at least {2 * CELL_PX} pixels")
    if teacher := resnet_teacher(patches, run):
        torch.manual_seed(run.seed)
        network: nn.Module = DenseResNet(len(patches.classes))
        state = export.stored_weights(teacher.path)
        load_into(
            network, state | {"head.weight": state["head.weight"].flatten(1)[..., None, None]}
        )
    else:
        network = _from_imagenet(DenseResNet, patches, run)
    sample = sampler.in_fours(patches, split.train)
    return _fit_on_tiles("dense", network, patches, split, DENSE, run, views=8, sample=sample)


def fit_close(patches: Patches, split: PatientSplit, run: TrainingRun) -> Fitted:
    network, sample = (
        _from_imagenet(ShortResNet, patches, run),
        sampler.evenly(patches, split.train),
    )
    fitted = _fit_on_tiles("close", network, patches, split, CLOSE, run, views=4, sample=sample)
    return replace(fitted, is_balanced=True)


def _from_imagenet(
    kind: Callable[[int], nn.Module], patches: Patches, run: TrainingRun
) -> nn.Module:
    torch.manual_seed(run.seed)
    network = kind(len(patches.classes))
    if state := starting_weights(RESNET_WEIGHTS, run.weights):
        if "conv1.weight" in state:  # the first layer sees each tile twice
            state["conv1.weight"] = state["conv1.weight"].repeat(1, 2, 1, 1) / 2
        load_into(network, state, own=("head",))
    return network


def fine_tune(
    start: PatchModel,
    tumour: tuple[str, ...],
    patches: Patches,
    split: PatientSplit,
    run: TrainingRun,
) -> Fitted:
    """Fine-tune a ResNet that was trained here. Each class starts from its like there."""
    state = export.stored_weights(start.path)
    was_tumour = np.isin(start.card.classes, start.card.tumour_classes)
    rows = [
        start.card.classes.index(name)
        if name in start.card.classes
        else int(np.argmax(was_tumour == (name in tumour)))
        for name in patches.classes
    ]
    state |= {name: state[name][rows] for name in ("head.weight", "head.bias") if name in state}
    network = export.network_of(start, len(patches.classes))
    load_into(network, state)
    return _fit_on_tiles(start.card.method, network, patches, split, FINE_TUNING, run, views=8)


def fit_densenet(patches: Patches, split: PatientSplit, run: TrainingRun) -> Fitted:
    if patches.tiles.shape[0] < densenet.MIN_TILE_PX:
        raise InputError(f"DenseNet needs tiles of at least {densenet.MIN_TILE_PX} pixels")
    torch.manual_seed(run.seed)
    state = starting_weights(DENSENET_WEIGHTS, run.weights)
    blocks = densenet.blocks_of(state) if state else densenet.BLOCKS_201
    network = densenet.DenseNet(len(patches.classes), blocks)
    if state:
        load_into(network, state, own=("head",))
    return _fit_on_tiles("DenseNet", network, patches, split, DENSENET, run, views=1)


def _fit_on_tiles(
    name: str,
    network: nn.Module,
    patches: Patches,
    split: PatientSplit,
    recipe: Recipe,
    run: TrainingRun,
    views: int,
    sample: sampler.Sampler | None = None,
) -> Fitted:
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    # Each epoch's check only draws the curves, and should not cost more than the epoch.
    watched = subsample(
        split.validation, 500 if sample else max(500, len(split.train) // 4), run.seed
    )
    targets = soft_targets(patches, split.train, run) if run.teachers else None
    data = LabelledRows(patches.tiles, patches.labels, split.train, watched, sample, targets)
    return Fitted(network, fit(name, network, data, recipe, run), views)


def fit_recurrent(patches: Patches, split: PatientSplit, run: TrainingRun) -> Fitted:
    """Fit three recurrent networks, and an ARTMAP on the fifth of the patients that they miss."""
    from lobule.training.networks.stacking import fit_artmap

    parts = hold_out(patches.labels[split.train], patches.patients[split.train], 0.2, run.seed)
    seen, unseen = (split.train[part] for part in parts)
    projection = _fit_projection(patches.tiles, subsample(seen, MAX_PCA_TILES, run.seed), run)
    classes = len(patches.classes)
    networks, history = {}, []
    used = np.concatenate([seen, unseen])
    labels = patches.labels[used]
    seen, unseen = np.split(np.arange(len(used)), [len(seen)])
    with DiskArray((recurrent.VIEWS, recurrent.VALUES), "float16", patches.tiles.folder) as rows:
        for block in patches.tiles.blocks(used):
            rows.append(projection(as_input(block)).numpy())
        data = LabelledRows(rows, labels, seen, subsample(unseen, 300, run.seed))
        for cell in recurrent.CELLS:
            torch.manual_seed(run.seed)
            networks[cell] = recurrent.Recurrent(cell, classes)
            history += fit(cell, networks[cell], data, _recurrent_recipe(cell, len(seen)), run)
        member_outputs = recurrent.MemberOutputs(list(networks.values()))
        # ARTMAP learns in order, and the tiles lie sorted by patient and class.
        order = np.random.default_rng(run.seed).permutation(unseen)[:MAX_ARTMAP_TILES]
        said = outputs(member_outputs, rows, order).view(len(order), len(networks), classes)
        artmap = fit_artmap(said.numpy(), labels[order])
    stack = nn.Sequential(projection, member_outputs, recurrent.CategoryChoice(artmap, classes))
    members: dict[str, nn.Module] = {
        cell: nn.Sequential(projection, network) for cell, network in networks.items()
    }
    return Fitted(stack, history, members=members)


def _recurrent_recipe(cell: str, tiles: int) -> Recipe:
    """Few tiles need more epochs, and are then memorised: so the best epoch is kept."""
    recipe = replace(RECURRENT, learning_rate=LSTM_RATE) if cell == "LSTM" else RECURRENT
    epochs = min(MIN_RECURRENT_STEPS // max(1, tiles // recipe.batch), MAX_RECURRENT_EPOCHS)
    return replace(recipe, epochs=epochs, patience=30) if epochs > recipe.epochs else recipe


def _fit_projection(tiles: DiskArray, indices: Indices, run: TrainingRun) -> recurrent.Projection:
    from lobule.estimators import CosineKernelPCA

    side = tiles.shape[0]
    if side > MAX_RECURRENT_TILE_PX:
        template = "recurrent-artmap needs {@tile_px} {most} or less"
        raise InputError(because("out_of_range", template, most=MAX_RECURRENT_TILE_PX))
    run.progress("Kernel PCA", 0, 1)
    grey = torch.cat([recurrent.grey_rows(as_input(block)) for block in tiles.blocks(indices)])
    pca = CosineKernelPCA(min(recurrent.VALUES, max(1, len(indices) - 1))).fit(grey.numpy())
    return recurrent.Projection(pca.mean_, recurrent.by_place(pca.components_))


METHODS: dict[str, Callable[[Patches, PatientSplit, TrainingRun], Fitted]] = {
    "resnet": fit_resnet,
    "dense": fit_dense,
    "close": fit_close,
    "densenet201": fit_densenet,
    "recurrent-artmap": fit_recurrent,
}
