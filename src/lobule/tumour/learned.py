"""The look of a model that `learn` made: it embeds the tiles, and its head reads them."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from lobule.core.reasons import Reason, because
from lobule.inference.head import Bag, Floats, Reading
from lobule.inference.model import LearnedModel
from lobule.inference.odds import log_odds
from lobule.inference.rule import Rule
from lobule.tissue.status import Status
from lobule.tissue.tissue import Tissue
from lobule.tissue.windows import Windows
from lobule.tumour.layout import MapLayout, Needs
from lobule.tumour.passes import Effort, Pass
from lobule.tumour.probability_map import ProbabilityMap
from lobule.tumour.provenance import Sampling
from lobule.tumour.regions import find_regions

NEEDS = Needs(tissue_tiles=0.2)
MAX_UNFAMILIAR = 0.5
"""The share of unfamiliar tissue beyond which nothing on a slide is assessed."""
_POINT_MM2 = 1e-6


@dataclass(frozen=True, eq=False)
class LearnedLook:
    """A reading of the tiles at `squares`, which are the rows and columns of a layout."""

    seen: Pass
    reading: Reading
    squares: tuple[NDArray, NDArray]

    @property
    def refusal(self) -> Reason | None:
        if (share := self.reading.unfamiliar_share) <= MAX_UNFAMILIAR:
            return None
        template = "{share:.0%} of the tissue is unlike anything that this model learned from"
        return because("unfamiliar", template, share=share)

    @property
    def unfamiliar(self) -> tuple[NDArray, ...]:
        return tuple(axis[self.reading.is_unfamiliar] for axis in self.squares)

    def pooled(self, status: NDArray[np.uint8]) -> Floats:
        """The slide's probability of each class, from the squares that count as examined."""
        return self.reading.probabilities(status[self.squares] == Status.TISSUE)


def look_as_learned(
    tissue: Tissue,
    layout: MapLayout,
    model: LearnedModel,
    shipped: ProbabilityMap | None,
    effort: Effort,
) -> LearnedLook | None:
    """`shipped` is the map of the model's prior. There is no look if no tile can be decoded."""
    windows, shares = covering_windows(tissue, layout)
    windows = replace(windows, as_stored=not model.card.corrects_light)
    features = np.hstack([windows.embed(one, effort.progress) for one in model.networks])
    if not (is_read := ~np.isnan(features[:, 0])).any():
        return None
    windows = windows.only(is_read)
    boxes = windows.boxes()
    prior: Floats = np.zeros(len(boxes))
    if shipped is not None and (source := model.prior):
        prior = prior_in(boxes, shipped, source.card.threshold, source.card.rule)
    mpp = tissue.slide.require_scale().mpp_x
    reading = model.head.read(bag_of(features[is_read], boxes, mpp, shares[is_read], prior))
    values = np.full((*layout.status.shape, len(model.card.classes)), np.nan)
    values[windows.rows, windows.columns] = softmax(reading.logits, axis=1)
    sampling = Sampling(level=layout.canvas.level, overlap=0, windows=len(windows), views=1)
    seen = Pass.of("first", model, layout, sampling, values)
    return LearnedLook(seen, reading, (windows.rows, windows.columns))


def covering_windows(tissue: Tissue, layout: MapLayout) -> tuple[Windows, NDArray]:
    """A tile for each square of tissue, and how much of each tile is sharp tissue."""
    rows, columns = np.nonzero(layout.status == Status.TISSUE)
    sharp = tissue.dots.tissue & ~tissue.dots.blurred
    shares = tissue.window_means(sharp, layout.canvas.mpp, layout.grid)[rows, columns]
    return Windows(tissue, layout.canvas, layout.grid, rows, columns), shares.round(3)


def bag_of(features: Floats, boxes: NDArray, mpp: float, shares: Floats, prior: Floats) -> Bag:
    """`boxes` are each tile's left, top, right and bottom, in level-0 pixels of `mpp`."""
    return Bag(features, (boxes[:, :2] + boxes[:, 2:]) / 2 * mpp, shares, prior)


def prior_in(boxes: NDArray, shipped: ProbabilityMap, threshold: float, rule: Rule) -> Floats:
    """The mean log-odds of a map over each box, above those that a suspicious region needs."""
    areas = np.where(shipped.examined, shipped.cell_areas_mm2, 0)
    margins = np.nan_to_num(log_odds(shipped.values)) - log_odds(threshold) - rule.needed
    x, y = ((edges[:-1] + edges[1:]) / 2 for edges in shipped.edges)
    (left, right), (top, bottom) = x.searchsorted(boxes.T[::2]), y.searchsorted(boxes.T[1::2])

    def sums(values: NDArray) -> NDArray:
        total = np.pad(values.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
        return total[bottom, right] - total[top, right] - total[bottom, left] + total[top, left]

    seen = sums(areas)
    return np.where(seen > 1e-9, sums(areas * margins) / seen.clip(1e-9), 0)


def scored_as_pooled(
    probabilities: ProbabilityMap, tumour: float, threshold: float, rule: Rule
) -> tuple[ProbabilityMap, Rule]:
    """The map and rule by which the strongest region scores as the slide was pooled, to `tumour`.

    Every other region then scores by how far its peak falls short of that one's.
    """
    # Pooling several classes can give a little more than any one tile has.
    values = probabilities.values.copy()
    values.flat[np.nanargmax(values)] = max(np.nanmax(values), tumour)
    probabilities = replace(probabilities, values=values)
    by_peak = replace(rule, least_mm2=_POINT_MM2, focus_mm2=_POINT_MM2)
    peaks = [region.max_probability for region in find_regions(probabilities, threshold, by_peak)]
    peak = max(peaks, default=float(np.nanmax(values)))
    return probabilities, replace(
        by_peak, needed=max(float(log_odds(peak) - log_odds(tumour)), 1e-9)
    )
