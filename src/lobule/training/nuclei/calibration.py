"""From an exported network to a model: its threshold, its copy in 8 bits, and its scores."""

from collections.abc import Sequence

import numpy as np

from lobule.cells.model import NucleusModel
from lobule.cells.nuclei import Nuclei, survives_suppression
from lobule.inference.quantisation.convolutions import int8_graph
from lobule.training.nuclei.crops import random_crop
from lobule.training.nuclei.fields import AnnotatedField
from lobule.training.nuclei.scoring import DOTS, OUTLINES, Found, Tally, scores_of, tally

_THRESHOLDS = np.arange(0.14, 0.61, 0.02).round(2)
_INT8_CROPS = 96
_MAX_INT8_CHANGE = 0.05


def found_in(model: NucleusModel, field: AnnotatedField, threshold: float | None = None) -> Nuclei:
    nuclei = model.find(np.ascontiguousarray(field.pixels[..., :3]), threshold)
    return nuclei[survives_suppression(nuclei)]


def tallied(model: NucleusModel, fields: Sequence[AnnotatedField]) -> list[Tally]:
    return [tally(field, Found.of(found_in(model, field))) for field in fields]


def best_threshold(model: NucleusModel, fields: Sequence[AnnotatedField]) -> float:
    """The threshold with the best mean F of dots and outlines, smoothed over its neighbours."""
    found = [found_in(model, field, _THRESHOLDS[0]) for field in fields]

    def merit(threshold: float) -> float:
        kept = (Found.of(nuclei[nuclei.strength >= threshold]) for nuclei in found)
        scores = scores_of(map(tally, fields, kept), resamples=0)
        return sum(scores[name].value or 0 for name in (DOTS, OUTLINES) if name in scores)

    merits = np.convolve([merit(each) for each in _THRESHOLDS], [1, 2, 3, 2, 1], "valid")
    return float(_THRESHOLDS[2 + merits.argmax()])


def int8_copy(model: NucleusModel, fields: Sequence[AnnotatedField]) -> bytes | None:
    """The network in int8, or None if that finds or classes too many nuclei differently."""
    import torch

    from lobule.training.fitting.augment import another_laboratory
    from lobule.training.fitting.loop import as_input

    random = np.random.default_rng(0)
    drawn = random.integers(len(fields), size=2 * _INT8_CROPS).tolist()
    crops = np.stack([random_crop(fields[at], random, redraw=True).pixels for at in drawn])
    torch.manual_seed(0)
    # Scaled on other stains too, as those that it meets will be.
    restained = another_laboratory(as_input(crops[:_INT8_CROPS])).permute(0, 2, 3, 1)
    graph = int8_graph(model.network, (restained * 255).round().byte().numpy())
    if graph is None:
        return None
    copy = NucleusModel(model.path, model.card, is_int8=False, graph=graph)
    counts = np.zeros((2, len(model.card.classes)))
    for crop in crops[_INT8_CROPS:]:
        for row, each in zip(counts, (model, copy), strict=True):
            nuclei = each.find(crop)
            row += nuclei.classes[survives_suppression(nuclei)].sum(axis=0)
    return (
        graph
        if np.abs(np.diff(counts, axis=0)).sum() <= _MAX_INT8_CHANGE * counts[0].sum()
        else None
    )
