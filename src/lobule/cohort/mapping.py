"""Mapping one slide or thousands into one folder."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lobule.cohort.analysis import Analysis
from lobule.cohort.outcome import Cohort
from lobule.cohort.review import doubt_about
from lobule.cohort.running import Location, run_cohort
from lobule.core.progress import Progress, silent
from lobule.inference.model import PatchModel, load_model
from lobule.tumour.analysis import analyse
from lobule.tumour.options import SlideOptions
from lobule.tumour.provenance import ModelRecord, model_record
from lobule.tumour.result import MEASUREMENTS, SlideResult
from lobule.tumour.result_files import GUIDE_FILE, MAP
from lobule.tumour.storage import StoredResult, read_record


def map_slides(
    inputs: Location | Iterable[Location],
    out: Location,
    *,
    model: Location | None = None,
    dissect: bool = False,
    workers: int | None = None,
    scheduler: Any = None,
    timeout: float | None = None,
    again: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Cohort:
    """Map slides, folders of them and manifests into `out`, skipping what is already there.

    A slide that fails gives a failed `Outcome`, and the others go on. `workers` is the number of
    local cores to use; `scheduler`, a Dask address or cluster to use in their place. A slide that
    makes no progress for `timeout` seconds is stopped. `again` maps finished slides too.
    `dissect` adds a guide for macrodissection. The other options are those of `analyse_slide`.
    """
    mapping = Mapping(None if model is None else Path(model).absolute(), dissect)
    return run_cohort(
        mapping, inputs, out, SlideOptions(**options), workers, scheduler, timeout, again, progress
    )


@dataclass(frozen=True)
class Mapping(Analysis[PatchModel]):
    model: Path | None = None
    dissect: bool = False

    kind = MAP
    doing = "Mapping slides"
    summary_kind = "summary"
    columns = (
        "file", "decision", "reason", "score", "looks", *MEASUREMENTS, "tumour_share",
        "unseen_mm2", "unseen", "notes", "synthetic", "folder", "path",
    )  # fmt: skip
    has_page = True
    editable = ("mask.png",)

    def load(self, threads: int) -> PatchModel:
        model = load_model(self.model, threads)
        if self.model is not None:
            model.warm_up()
        return model

    def identity(self, models: PatchModel) -> ModelRecord:
        return model_record(models)

    def run(
        self, slide: Path, options: SlideOptions, models: PatchModel, progress: Progress
    ) -> SlideResult:
        result = analyse(slide, models, options, progress)
        return result.with_guide() if self.dissect else result

    def read(self, folder: Path) -> StoredResult:
        return read_record(folder)

    def is_current(
        self, stored: StoredResult, options: SlideOptions, identity: ModelRecord
    ) -> bool:
        made, settings = stored.provenance, options.settings()
        leading = stored.passes[0].model if stored.passes else made.model
        is_edited = stored.threshold != (settings.threshold or leading.threshold)
        is_same = (made.model, made.settings) == (identity, settings)
        lacks_guide = self.dissect and GUIDE_FILE not in stored.files
        return is_same and not (lacks_guide or is_edited or stored.dropped_regions)

    def reopen(self, folder: Path) -> tuple[dict[str, Any], str | None]:
        return self.describe(SlideResult.load(folder))

    def describe(self, result: SlideResult) -> tuple[dict[str, Any], str | None]:
        return result.record(), doubt_about(result)
