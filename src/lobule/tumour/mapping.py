"""From a slide's tissue to its probability map: a first look, a close look, and the two joined."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from lobule.core.errors import InputError
from lobule.core.reasons import Reason, because
from lobule.inference.model import LearnedModel, PatchModel
from lobule.inference.odds import log_odds
from lobule.tissue.morphology import Mask
from lobule.tissue.softness import find_soft
from lobule.tissue.status import Status
from lobule.tissue.tissue import Tissue
from lobule.tumour import close_look, learned
from lobule.tumour.dense import look_densely
from lobule.tumour.layout import MapLayout, Needs, first_grid
from lobule.tumour.options import MapOptions
from lobule.tumour.passes import Effort, Pass
from lobule.tumour.probability_map import MappedTissue, ProbabilityMap
from lobule.tumour.windowed import look_through_windows

_FOCUS_WINDOWS = 96
_NO_NUCLEI = because("too_blurred", "too blurred: its nuclei are not in focus")


class Looks(NamedTuple):
    first: PatchModel
    close: PatchModel | None

    @classmethod
    def of(cls, model: PatchModel, options: MapOptions) -> "Looks":
        close = model.close_look if options.look == "full" else None
        return cls(
            model.at_precision(options.precision), close and close.at_precision(options.precision)
        )


@dataclass(frozen=True)
class Mapped:
    probabilities: ProbabilityMap
    passes: tuple[Pass, ...] = ()
    refusal: Reason | None = None
    slide_probabilities: tuple[float, ...] | None = None


def map_tissue(
    tissue: Tissue, layout: MapLayout, looks: Looks, settings: MapOptions, effort: Effort
) -> Mapped:
    """A picture that suits the close look gets both looks, however small it is."""
    _refuse_if_damaged(layout, layout.status)
    model, close = looks
    if isinstance(model, LearnedModel):
        return _map_as_learned(tissue, layout, model, settings, effort)
    if close and layout.why_unfit(close.card, close_look.NEEDS):
        close = None
    card, needs = (close.card, close_look.NEEDS) if close else (model.card, Needs())
    if why := layout.why_refused(tissue, card, needs):
        return _refused(layout, why)

    first = _look_first(tissue, layout, model, settings, effort)
    passes, values = [first], _values_of(first)
    threshold = settings.threshold or model.card.threshold
    suspected, focus_windows = np.zeros(values.shape, bool), _FOCUS_WINDOWS
    if close:
        raising = log_odds(min(threshold, model.card.threshold))
        needed = model.card.rule.margin_needed(layout.examined_mm2) + log_odds(threshold) - raising
        margins = log_odds(values) - raising
        second = close_look.look_closely(tissue, layout, close, margins, float(needed), effort)
        suspected = second.is_soft
        if second.has_confirmed:  # no blur could change the answer
            focus_windows //= 6
        if second.seen.record.sampling.windows:
            passes.append(second.seen)
            # The looks see different things, so their log-odds add up.
            values = expit(log_odds(values) + close.card.weight * second.evidence)
        elif layout.why_unfit(model.card, Needs()) or layout.why_too_little(model.card, Needs()):
            return _refused(layout, _NO_NUCLEI)

    is_flagged = model.card.has_decision & (values >= threshold)
    is_soft = find_soft(tissue, layout.edges, suspected, focus_windows, effort.threads)
    return _examined(tissue, layout, values, is_flagged, is_soft, tuple(passes))


def _map_as_learned(
    tissue: Tissue, layout: MapLayout, model: LearnedModel, settings: MapOptions, effort: Effort
) -> Mapped:
    if why := layout.why_refused(tissue, model.card, learned.NEEDS):
        return _refused(layout, why)
    shipped = None
    if prior := model.prior:
        own, usual = first_grid(tissue.slide, prior.card, None), MapOptions()
        looks = Looks.of(prior, usual)
        shipped = map_tissue(tissue, MapLayout.of(tissue, *own), looks, usual, effort).probabilities
    if (look := learned.look_as_learned(tissue, layout, model, shipped, effort)) is None:
        raise _damaged(layout)
    if look.refusal:
        return _refused(layout, look.refusal)

    status, values = layout.status.copy(), _values_of(look.seen)
    status[look.unfamiliar] = Status.UNFAMILIAR
    is_flagged = model.card.has_decision & (values >= (settings.threshold or model.card.threshold))
    nothing = np.zeros(values.shape, bool)
    is_soft = find_soft(tissue, layout.edges, nothing, _FOCUS_WINDOWS, effort.threads)
    layout = replace(layout, status=status)
    mapped = _examined(tissue, layout, values, is_flagged, is_soft, (look.seen,))
    if mapped.refusal:
        return mapped
    return replace(
        mapped,
        slide_probabilities=tuple(look.pooled(mapped.probabilities.status).round(6).tolist()),
    )


def _values_of(seen: Pass) -> NDArray:
    return seen.tumour if seen.record.model.has_decision else seen.values.max(axis=2)


def _examined(
    tissue: Tissue,
    layout: MapLayout,
    values: NDArray,
    is_flagged: Mask,
    is_soft: Mask,
    passes: tuple[Pass, ...],
) -> Mapped:
    """The map of what could be read, and is sharp enough for its value to count."""
    status = layout.status.copy()
    status[(status == Status.TISSUE) & np.isnan(values)] = Status.UNREAD
    _refuse_if_damaged(layout, status)
    is_soft = is_soft & (status == Status.TISSUE)
    # Carcinoma may show through a blur that hides the nuclei, but its absence does not.
    status[is_soft & ~is_flagged] = Status.BLUR
    if not (status == Status.TISSUE).any():
        return _refused(layout, _NO_NUCLEI)
    values = np.where(status == Status.TISSUE, values, np.nan)
    mapped_tissue = MappedTissue(tissue.outline, layout.shares, is_soft)
    return Mapped(_map_of(layout, values, status, mapped_tissue), passes)


def _look_first(
    tissue: Tissue, layout: MapLayout, model: PatchModel, settings: MapOptions, effort: Effort
) -> Pass:
    if model.card.cell_px and settings.overlap is None:
        return look_densely(tissue, layout, model, settings.views, effort)
    return look_through_windows(tissue, layout, model, settings, effort)


def _refused(layout: MapLayout, reason: Reason) -> Mapped:
    status = layout.status.copy()
    status[~np.isin(status, (Status.GLASS, Status.UNREAD))] = Status.NOT_ASSESSED
    return Mapped(_map_of(layout, np.full(status.shape, np.nan), status), refusal=reason)


def _map_of(
    layout: MapLayout,
    values: NDArray,
    status: NDArray[np.uint8],
    tissue: MappedTissue | None = None,
) -> ProbabilityMap:
    scale = layout.canvas.slide.require_scale()
    return ProbabilityMap(values.round(6), status, *layout.edges, scale.mpp_x, scale.mpp_y, tissue)


def _refuse_if_damaged(layout: MapLayout, status: NDArray[np.uint8]) -> None:
    if (status == Status.UNREAD).any() and not (status == Status.TISSUE).any():
        raise _damaged(layout)


def _damaged(layout: MapLayout) -> InputError:
    template = "{file} is damaged: none of its tissue can be decoded"
    return InputError(because("damaged", template, file=layout.canvas.slide.name))
