"""Mapping one slide."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from lobule.core.errors import refusal
from lobule.core.progress import Progress, silent
from lobule.inference.model import PatchModel, load_model
from lobule.inference.rule import Rule
from lobule.results.analysis import Analysis
from lobule.results.options import Location
from lobule.results.overlay import thumbnail_of
from lobule.results.provenance import slide_record
from lobule.results.region import RegionOfInterest
from lobule.slides.slide import Slide
from lobule.tissue.tissue import find_tissue
from lobule.tumour.decision import is_patch
from lobule.tumour.layout import MapLayout, first_grid
from lobule.tumour.learned import scored_as_pooled
from lobule.tumour.mapping import Looks, map_tissue
from lobule.tumour.options import MapKeywords, MapOptions
from lobule.tumour.outputs.close_ups import take_close_ups
from lobule.tumour.outputs.storage import GUIDE_FILE
from lobule.tumour.passes import Effort
from lobule.tumour.provenance import MapProvenance, ModelRecord, Sampling, model_record
from lobule.tumour.result import SlideResult

_MAX_DECODING_THREADS = 4


class TumourMap(Analysis[MapOptions, SlideResult]):
    """Maps carcinoma, or whatever its model finds, on an H&E section."""

    name = "map"
    version = 2
    options_type = MapOptions
    result_type = SlideResult
    stage = "Mapping slides"

    def __init__(self, options: MapOptions, threads: int | None = None) -> None:
        model = options.model
        self._model = model if isinstance(model, PatchModel) else load_model(model, threads)
        for setting in ("threshold", "dissect"):
            if getattr(options, setting):
                self._model.card.require_decision("{@" + setting + "}")
        is_changed = {
            "overlap": options.overlap,
            "views": options.views,
            "look": options.look != "full",
        }
        for setting in filter(is_changed.get, is_changed) if self._model.card.is_learned else ():
            template = (
                "a learned model looks as it was calibrated to, and takes no {@" + setting + "}"
            )
            raise refusal("conflict", template)
        super().__init__(options, threads or self._model.threads)

    @property
    def model_record(self) -> ModelRecord:
        return model_record(self._model)

    def check_models(self) -> None:
        if self.options.model is not None:
            self._model.warm_up()

    def measure(self, slide: Slide, region: RegionOfInterest, progress: Progress) -> SlideResult:
        model, options = self._model, self.options
        effort = Effort(min(self.threads, _MAX_DECODING_THREADS), progress)
        if one_tile := is_patch(slide.bounds[2:], slide.require_scale().mpp, model):
            options = replace(options, overlap=options.overlap or 0, precision="full")
        looks = Looks.of(model, options)
        with ThreadPoolExecutor(1) as aside:
            opening = [aside.submit(each.warm_up) for each in looks if each]
            made = aside.submit(lambda: self.provenance(slide_record(slide)))
            finest_mpp = min(each.card.mpp for each in looks if each)
            tissue = find_tissue(slide, finest_mpp, options.mask, effort.threads, progress)
            canvas, grid = first_grid(slide, model.card, options.overlap)
            thumbnail = aside.submit(thumbnail_of, tissue)
            for each in opening:
                each.result()
            mapped = map_tissue(tissue, MapLayout.of(tissue, canvas, grid), looks, options, effort)
        leading = mapped.passes[0].record if mapped.passes else None
        provenance = MapProvenance(
            **vars(replace(made.result(), runtime=leading.runtime if leading else None)),
            sampling=leading.sampling if leading else Sampling(level=canvas.level, overlap=0),
        )
        card, probabilities = model.card, mapped.probabilities
        threshold = options.threshold or card.threshold
        rule = Rule(operating_point=card.rule.operating_point) if one_tile else card.rule
        if mapped.slide_probabilities and card.has_decision:
            tumour = float(card.tumour_probability(np.array(mapped.slide_probabilities)))
            probabilities, rule = scored_as_pooled(probabilities, tumour, threshold, rule)
        result = SlideResult(
            probabilities,
            threshold,
            provenance,
            thumbnail.result(),
            mapped.refusal,
            passes=mapped.passes,
            rule=rule,
            dissect=options.dissect,
            slide_probabilities=mapped.slide_probabilities,
        )
        if not card.has_decision:
            return result
        return result.showing(take_close_ups(slide, result.map, result.regions))

    def is_current(self, stored: Any) -> bool:
        """A result that was reviewed, or moved to another threshold, is not the model's own."""
        threshold = self.options.threshold or self._model.card.threshold
        is_reviewed = stored.dropped_regions or stored.accepted_regions
        lacks_guide = self.options.dissect and GUIDE_FILE not in stored.files
        is_edited = is_reviewed or stored.threshold != threshold
        return super().is_current(stored) and not (is_edited or lacks_guide)

    def reopen(self, folder: Path) -> tuple[dict[str, Any], str | None]:
        result = SlideResult.load(folder)
        return result.record(), result.doubt


def analyse_slide(
    path: Location,
    *,
    threads: int | None = None,
    progress: Progress = silent,
    **options: Unpack[MapKeywords],
) -> SlideResult:
    """Find the tissue on a slide or picture, score it and measure what looks like carcinoma.

    The options are those of `lobule map`. `model` defaults to the shipped one. The scale is `mpp`,
    `field_width`, or `objective` with `field_number`. `dissect` adds a guide for macrodissection
    to the result's folder. The result does not depend on `threads`.
    """
    return TumourMap(MapOptions(**options), threads).run(path, progress)
