"""Analysing one slide."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from lobule import __version__
from lobule.core.progress import Progress, silent
from lobule.inference.model import PatchModel, load_model
from lobule.inference.rule import Rule
from lobule.slides.slide import Slide
from lobule.tissue.photograph import open_scaled
from lobule.tissue.tissue import Tissue, find_tissue
from lobule.tumour.close_ups import picture_of, take_close_ups
from lobule.tumour.decision import is_patch
from lobule.tumour.layout import MapLayout, first_grid
from lobule.tumour.mapping import Looks, map_tissue
from lobule.tumour.options import SlideOptions
from lobule.tumour.passes import Effort
from lobule.tumour.provenance import Provenance, Sampling, model_record, slide_record
from lobule.tumour.result import SlideResult

_MOST_DECODING_THREADS = 4


def analyse_slide(
    path: Path | str,
    *,
    model: PatchModel | Path | str | None = None,
    threads: int | None = None,
    progress: Progress = silent,
    **options: Any,
) -> SlideResult:
    """Find the tissue on a slide or picture, score it and measure what looks like carcinoma.

    `model` defaults to the shipped one. The `options` are those of `lobule map`: `mpp`,
    `field_width`, or `objective` with `field_number`, for the scale; `threshold`; `look`; `mask`;
    `overlap`, `views` and `precision`. The result does not depend on `threads`.
    """
    asked = SlideOptions(**options)
    if not isinstance(model, PatchModel):
        model = load_model(model, threads)
    return analyse(Path(path), model, asked, progress, threads)


def analyse(
    path: Path,
    model: PatchModel,
    options: SlideOptions,
    progress: Progress,
    threads: int | None = None,
) -> SlideResult:
    with open_as_asked(path, options) as slide:
        return analyse_opened(slide, model, options, progress, threads)[0]


def analyse_opened(
    slide: Slide,
    model: PatchModel,
    options: SlideOptions,
    progress: Progress,
    threads: int | None = None,
) -> tuple[SlideResult, Tissue]:
    """With the tissue that was found, for analyses that go on from the map."""
    effort = Effort(min(threads or model.threads, _MOST_DECODING_THREADS), progress)
    settings = used = options.settings()
    if one_tile := is_patch(slide.bounds[2:], slide.require_scale().mpp, model):
        options = replace(options, overlap=options.overlap or 0, precision="full")
        used = replace(settings, overlap=options.overlap)
    looks = Looks.of(model, options)
    with ThreadPoolExecutor(1) as aside:
        opening = [aside.submit(each.warm_up) for each in looks if each]
        records = aside.submit(lambda: (slide_record(slide), model_record(model)))
        finest_mpp = min(each.card.mpp for each in looks if each)
        tissue = find_tissue(slide, finest_mpp, options.mask, effort.threads, effort.progress)
        canvas, grid = first_grid(slide, model.card, options.overlap)
        picture = aside.submit(picture_of, tissue)
        for each in opening:
            each.result()
        mapped = map_tissue(tissue, MapLayout.of(tissue, canvas, grid), looks, used, effort)
        leading = mapped.passes[0].record if mapped.passes else None
        provenance = Provenance(
            lobule_version=__version__,
            slide=records.result()[0],
            model=records.result()[1],
            settings=settings,
            sampling=leading.sampling if leading else Sampling(level=canvas.level, overlap=0),
            runtime=leading.runtime if leading else None,
        )
        card = model.card
        rule = Rule(operating_point=card.rule.operating_point) if one_tile else card.rule
        result = SlideResult(
            mapped.cells,
            options.threshold or card.threshold,
            provenance,
            picture.result(),
            mapped.refusal,
            passes=mapped.passes,
            rule=rule,
        )
        return result.showing(take_close_ups(slide, result.map, result.regions)), tissue


def open_as_asked(path: Path, options: SlideOptions) -> Slide:
    return open_scaled(
        path,
        mpp=options.mpp,
        field_width=options.field_width,
        objective=options.objective,
        field_number=options.field_number,
    )
