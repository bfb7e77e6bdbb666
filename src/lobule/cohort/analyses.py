"""Lobule's own analyses on one slide or thousands, each with its typed options."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Unpack

from lobule.cohort.outcome import Cohort
from lobule.cohort.running import run_analysis
from lobule.core.progress import Progress, silent
from lobule.results.options import Location

if TYPE_CHECKING:
    from lobule.cells.analysis import CellKeywords
    from lobule.tiles.options import TileKeywords
    from lobule.tumour.options import MapKeywords


def map_slides(
    inputs: Location | Iterable[Location],
    out: Location,
    *,
    workers: int | None = None,
    scheduler: Any = None,
    timeout: float | None = None,
    again: bool = False,
    progress: Progress = silent,
    **options: "Unpack[MapKeywords]",
) -> Cohort:
    """Map slides, folders of them and manifests into `out`, skipping what is already there.

    A slide that fails gives a failed `Outcome`, and the others go on. `workers` is the number of
    local cores to use; `scheduler`, a Dask address or cluster to use in their place. A slide that
    makes no progress for `timeout` seconds is stopped. `again` maps finished slides too.
    The other options are those of `analyse_slide`.
    """
    return run_analysis(
        "map", inputs, out, workers=workers, scheduler=scheduler, timeout=timeout, again=again,
        progress=progress, **options,
    )  # fmt: skip


def count_cells(
    inputs: Location | Iterable[Location],
    out: Location,
    *,
    workers: int | None = None,
    scheduler: Any = None,
    timeout: float | None = None,
    again: bool = False,
    progress: Progress = silent,
    **options: "Unpack[CellKeywords]",
) -> Cohort:
    """`find_cells` on slides, folders of them and manifests, run as `map_slides` runs."""
    return run_analysis(
        "cells", inputs, out, workers=workers, scheduler=scheduler, timeout=timeout, again=again,
        progress=progress, **options,
    )  # fmt: skip


def tile_slides(
    inputs: Location | Iterable[Location],
    out: Location,
    *,
    workers: int | None = None,
    scheduler: Any = None,
    timeout: float | None = None,
    again: bool = False,
    progress: Progress = silent,
    **options: "Unpack[TileKeywords]",
) -> Cohort:
    """`cut_tiles` on slides, folders of them and manifests, run as `map_slides` runs."""
    return run_analysis(
        "tiles", inputs, out, workers=workers, scheduler=scheduler, timeout=timeout, again=again,
        progress=progress, **options,
    )  # fmt: skip
