"""From a slide's tissue to its probability map: a first look, a close look, and the two joined."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from lobule.core.errors import InputError
from lobule.core.reasons import Reason, because
from lobule.inference.model import PatchModel
from lobule.inference.odds import log_odds
from lobule.tissue.focus import COARSEST_FOR_NUCLEI_MPP
from lobule.tissue.status import Status
from lobule.tissue.tissue import Tissue
from lobule.tumour import close_look
from lobule.tumour.dense import look_densely
from lobule.tumour.layout import Edges, MapLayout, Needs, regridded, smoothed
from lobule.tumour.options import Settings, SlideOptions
from lobule.tumour.passes import Effort, Pass
from lobule.tumour.probability_map import ProbabilityMap
from lobule.tumour.windowed import look_through_windows

_NO_NUCLEI = because("too_blurred", "too blurred: its nuclei are not in focus")
_FEWEST_SOFT_TILES, _LEAST_SOFT_SHARE = 2, 0.15


class Looks(NamedTuple):
    first: PatchModel
    close: PatchModel | None

    @classmethod
    def of(cls, model: PatchModel, options: SlideOptions) -> "Looks":
        close = model.close_look if options.look == "full" else None
        return cls(
            model.at_precision(options.precision), close and close.at_precision(options.precision)
        )


@dataclass(frozen=True)
class Mapped:
    cells: ProbabilityMap
    passes: tuple[Pass, ...] = ()
    refusal: Reason | None = None
    soft_mm2: float = 0
    """Of the cells that reach the threshold where the picture is out of focus."""


def map_tissue(
    tissue: Tissue, layout: MapLayout, looks: Looks, settings: Settings, effort: Effort
) -> Mapped:
    """Each look that suits the picture is taken. With neither, nothing is examined."""
    _refuse_if_damaged(layout, layout.status)
    model, close = looks
    if close and layout.why_unfit(close.card, close_look.NEEDS):
        close = None
    against_first = _objection(tissue, layout, model, Needs())
    against_close = _objection(tissue, layout, close, close_look.NEEDS) if close else against_first
    if against_first and against_close:
        return _refused(layout, against_close)

    first = None if against_first else _look_first(tissue, layout, model, settings, effort)
    passes = [first] if first else []
    values, status = first.tumour if first else None, layout.status.copy()
    is_blurred = np.zeros(status.shape, bool)
    if close and not against_close:
        tiles = close_look.close_layout(tissue, close, layout)
        raising = min(model.card.threshold, settings.threshold or 1)
        second, opinions, soft = close_look.look_closely(
            tissue, tiles, close, first, raising, effort
        )
        if second.record.sampling.windows:
            evidence = _on_cells(opinions, tiles.edges, layout, alone=first is None)
            passes.append(second)
            values = _joined(values, evidence, close)
        if first and values is not None and _is_out_of_focus(tissue, second, int(soft.sum())):
            # Carcinoma may show through a blur that hides the nuclei, but its absence does not.
            is_blurred = regridded(soft, tiles.edges, layout.edges) > 0.5
            is_low = values < (settings.threshold or model.card.threshold)
            status[is_blurred & is_low & (status == Status.TISSUE)] = Status.BLUR
            values = values if (status == Status.TISSUE).any() else None
    if values is None:
        return _refused(layout, _NO_NUCLEI)

    status[(status == Status.TISSUE) & np.isnan(values)] = Status.UNREAD if first else Status.BLUR
    _refuse_if_damaged(layout, status)
    cells = _map_of(layout, np.where(status == Status.TISSUE, values, np.nan), status)
    soft_mm2 = round(float(cells.cell_areas_mm2[is_blurred & cells.examined].sum()), 6)
    return Mapped(cells, tuple(passes), soft_mm2=soft_mm2)


def _is_out_of_focus(tissue: Tissue, close: Pass, soft_tiles: int) -> bool:
    """Its pixels are fine enough for nuclei, and more than a stray tile is soft."""
    sampling = close.record.sampling
    tried = (sampling.windows or 0) + (sampling.out_of_focus or 0)
    is_fine = tissue.slide.require_scale().mpp <= COARSEST_FOR_NUCLEI_MPP
    return is_fine and soft_tiles >= max(_FEWEST_SOFT_TILES, _LEAST_SOFT_SHARE * tried)


def _objection(tissue: Tissue, layout: MapLayout, model: PatchModel, needs: Needs) -> Reason | None:
    card = model.card
    return layout.why_unfit(card, needs) or tissue.refusal or layout.why_too_little(card, needs)


def _look_first(
    tissue: Tissue, layout: MapLayout, model: PatchModel, settings: Settings, effort: Effort
) -> Pass:
    if model.card.cell_px and settings.overlap is None:
        return look_densely(tissue, layout, model, settings.views, effort)
    return look_through_windows(tissue, layout, model, settings, effort)


def _on_cells(opinions: NDArray, tiles: Edges, layout: MapLayout, alone: bool) -> NDArray:
    """The close look's log-odds on the map's cells, without the steps between its tiles.

    Beside a first look, tissue that it did not judge counts as 0. Alone, it is NaN.
    """
    judged = regridded(~np.isnan(opinions), tiles, layout.edges)
    evidence = regridded(np.nan_to_num(opinions), tiles, layout.edges)
    reach = round(len(layout.edges[0]) / len(tiles[0]) / 2) if not alone else 1
    if not alone:
        return smoothed(evidence, layout.status == Status.TISSUE, reach)
    return smoothed(evidence / np.maximum(judged, 1e-6), judged.round(6), reach)


def _joined(first: NDArray | None, evidence: NDArray, close: PatchModel) -> NDArray[np.float64]:
    """The looks see different things, so their log-odds add up."""
    if first is None:
        return expit(log_odds(close.card.threshold) + evidence)
    return expit(log_odds(first) + close.card.weight * evidence)


def _refused(layout: MapLayout, reason: Reason) -> Mapped:
    status = layout.status.copy()
    status[~np.isin(status, (Status.GLASS, Status.UNREAD))] = Status.NOT_ASSESSED
    return Mapped(_map_of(layout, np.full(status.shape, np.nan), status), refusal=reason)


def _map_of(layout: MapLayout, values: NDArray, status: NDArray[np.uint8]) -> ProbabilityMap:
    scale = layout.canvas.slide.require_scale()
    return ProbabilityMap(values.round(6), status, *layout.edges, scale.mpp_x, scale.mpp_y)


def _refuse_if_damaged(layout: MapLayout, status: NDArray[np.uint8]) -> None:
    if (status == Status.UNREAD).any() and not (status == Status.TISSUE).any():
        template = "{file} is damaged: none of its tissue can be decoded"
        raise InputError(because("damaged", template, file=layout.canvas.slide.name))
