"""Measuring the nuclei of a case's slide, and keeping what they add up to."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from lobule import __version__
from lobule.cases.case import Attachment, Case, CellMeasures, ConflictError, RegionCells
from lobule.cases.changes import Edit, change, with_attachment
from lobule.cases.findings import cells_after_review, stored_result
from lobule.cases.store.base import Store
from lobule.cases.store.files import copied_in, folder_of
from lobule.cases.store.locks import scratch_folder
from lobule.core.errors import InputError
from lobule.core.progress import Progress

if TYPE_CHECKING:
    from lobule.cells.cells import Cells, Coverage
    from lobule.cells.in_tumour import RegionCounts
    from lobule.cells.result import CellResult
    from lobule.tumour.options import Within
    from lobule.tumour.result import SlideResult

_CELLS_FILE, _PICTURE_FILE = "cells.npz", "cells.jpg"


def measure_cells(
    store: Store,
    case_id: str,
    one: Attachment,
    author: str,
    within: "Within",
    model: Path | str | None,
    progress: Progress,
) -> Case:
    """Tumour is the attachment's own regions, as the pathologist left them."""
    from lobule.cells.analysis import cells_of_mapped, check_within
    from lobule.cells.model import load_nucleus_model

    check_within(within)
    mapped, old = stored_result(store, case_id, one), one.cells
    if old and old.results and old.is_outdated and model is None and within == "tissue":
        measures = _counted_again(old, *stored_search(store, case_id, one, mapped), mapped)
        return change(store, case_id, author, partial(_keep, one, measures))
    network = load_nucleus_model(model)
    with folder_of(store, case_id, one) as folder:
        path = folder / next(iter(one.files.sizes))
        result = cells_of_mapped(path, one.mpp, mapped, network, within, progress)
    with _kept(store, case_id, result) as measures:
        return change(store, case_id, author, partial(_keep, one, measures))


def _counted_again(
    old: CellMeasures, cells: "Cells", coverage: "Coverage", mapped: "SlideResult"
) -> CellMeasures:
    """Other regions hold the same nuclei, so the network has nothing to add."""
    from lobule.cells.in_tumour import Tumour
    from lobule.cells.summary import figures_within

    whole, regions = Tumour.of(mapped).counts(cells, coverage)
    figures = old.figures | _known(figures_within(whole))
    return replace(old, figures=figures, regions=_listed(regions), is_outdated=False)


def _known(figures: Mapping[str, float | None]) -> dict[str, float]:
    return {name: value for name, value in figures.items() if value is not None}


def _listed(regions: Iterable["RegionCounts"]) -> tuple[RegionCells, ...]:
    return tuple(
        RegionCells(
            r.id, r.by_class, r.epithelial_share, r.lymphocytes_per_mm2_stroma, r.nuclear_area_cv
        )
        for r in regions
    )


def stored_cells(store: Store, case_id: str, one: Attachment) -> "Cells":
    from lobule.cells.result import unpack_cells

    with _packed(store, case_id, one) as path:
        return unpack_cells(path)


def stored_search(
    store: Store, case_id: str, one: Attachment, mapped: "SlideResult"
) -> tuple["Cells", "Coverage"]:
    """The nuclei, and where they were looked for."""
    from lobule.cells.result import unpack_cells, unpack_coverage

    with _packed(store, case_id, one) as path:
        return unpack_cells(path), unpack_coverage(path, mapped.map.mpp_x, mapped.map.mpp_y)


@contextmanager
def _packed(store: Store, case_id: str, one: Attachment) -> Iterator[Path]:
    if not (one.cells and one.cells.results):
        raise InputError(f"{one.label} has no cells: measure them first")
    with store.folder(case_id, one.cells.results) as folder:
        yield folder / _CELLS_FILE


def close_ups(store: Store, case_id: str, one: Attachment) -> bytes | None:
    """As JPEG, with no word on them."""
    if not (one.cells and one.cells.results):
        return None
    with store.folder(case_id, one.cells.results) as folder:
        return (folder / _PICTURE_FILE).read_bytes()


def in_words(cells: CellMeasures) -> str:
    return f"cannot assess: {cells.why}" if cells.why else f"{cells.figures['cells']:,.0f} nuclei"


@contextmanager
def _kept(store: Store, case_id: str, result: "CellResult") -> Iterator[CellMeasures]:
    from lobule.cells.overlay import close_up_strip

    summary, made = result.summary, result.provenance
    measures = CellMeasures(
        within=made.within,
        model=made.model.name,
        model_sha256=made.model.sha256,
        lobule_version=__version__,
        why=summary.why,
        figures=_known(summary.figures()),
        regions=_listed(summary.regions),
        notes=tuple(f"{remark}." for remark in summary.remarks),
    )
    if not result.close_ups:
        yield measures
        return
    with scratch_folder(case_id) as scratch:
        result.pack(scratch / _CELLS_FILE)
        close_up_strip(result.cells, made.slide, result.close_ups).save(
            scratch / _PICTURE_FILE, quality=90, subsampling=0
        )
        files = {name: scratch / name for name in (_CELLS_FILE, _PICTURE_FILE)}
        with copied_in(store, case_id, files) as results:
            yield replace(measures, results=results)


def _keep(before: Attachment, measures: CellMeasures, case: Case) -> Edit:
    """Regions may have been reviewed meanwhile, which costs only the figures within tumour."""
    latest = case.attachment(before.number)
    then, finding = before.finding, latest.finding
    is_same_map = then and finding and then.results == finding.results
    kept = then and finding and is_same_map and cells_after_review(measures, then, finding)
    if not (finding and kept):
        raise ConflictError(f"{before.label} changed while its cells were measured: measure again")
    after = replace(latest, finding=replace(finding, cells=kept))
    old = in_words(before.cells) if before.cells else None
    edits = {f"{before.label} cells": (old, in_words(measures))}
    return Edit(with_attachment(case, after), "cells measured", dict(edits))
