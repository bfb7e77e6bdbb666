"""Finding the cells of one slide or thousands, into one folder."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lobule.cells.analysis import CellModels, analyse_cells, check_within
from lobule.cells.model import load_nucleus_model
from lobule.cells.result import CellResult
from lobule.cells.summary import FIGURES, StoredCells, read_summary
from lobule.cohort.analysis import Analysis
from lobule.cohort.mapping import Mapping
from lobule.cohort.outcome import Cohort
from lobule.cohort.running import Location, run_cohort
from lobule.core.progress import Progress, silent
from lobule.inference.precision import Precision
from lobule.tumour.options import SlideOptions, Within
from lobule.tumour.provenance import model_record
from lobule.tumour.result_files import CELLS


def count_cells(
    inputs: Location | Iterable[Location],
    out: Location,
    *,
    within: Within = "tissue",
    model: Location | None = None,
    tumour_model: Location | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    timeout: float | None = None,
    again: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> Cohort:
    """`find_cells` on slides, folders of them and manifests, run as `map_slides` runs."""
    asked = SlideOptions(**options)
    check_within(within)
    nuclei, tumour = (
        None if one is None else Path(one).absolute() for one in (model, tumour_model)
    )
    counting = Counting(nuclei, Mapping(tumour), within, asked.precision)
    return run_cohort(counting, inputs, out, asked, workers, scheduler, timeout, again, progress)


@dataclass(frozen=True)
class Counting(Analysis[CellModels]):
    model: Path | None
    mapping: Mapping
    within: Within
    precision: Precision

    kind = CELLS
    doing = "Counting cells"
    summary_kind = "summary of cells"
    columns = ("file", "reason", "mpp", *FIGURES, "notes", "folder", "path")

    def load(self, threads: int) -> CellModels:
        nuclei = load_nucleus_model(self.model, self.precision)
        if self.model is not None:
            nuclei.warm_up()
        return CellModels(nuclei, self.mapping.load(threads))

    def identity(self, models: CellModels) -> Hashable:
        return models.nuclei.record, model_record(models.tumour)

    def run(
        self, slide: Path, options: SlideOptions, models: CellModels, progress: Progress
    ) -> CellResult:
        return analyse_cells(slide, models, options, self.within, progress)

    def read(self, folder: Path) -> StoredCells:
        return read_summary(folder)

    def is_current(self, stored: StoredCells, options: SlideOptions, identity: Any) -> bool:
        made = stored.provenance
        wanted = (*identity, options.settings(), self.within)
        return (made.model, made.tumour_model, made.settings, made.within) == wanted
