"""Tables that are kept, to page through their results and to cluster them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import anyio.to_thread
import numpy as np
from fastapi import APIRouter, Depends, Query, Request, Response

from lobule.cases.store.kept_tables import KeptTable
from lobule.core.answers import Answer
from lobule.cytology.calls import Call, Calls
from lobule.cytology.classify import classify
from lobule.cytology.cluster import Clusters, cluster
from lobule.evaluation.agreement import Agreement
from lobule.tables.formats.grid import MAX_BYTES
from lobule.web.api.cytology import AcceptError, Columns, Format, exported
from lobule.web.transfers import FILE_BODY, FileName, receive_file, undo_if_cancelled
from lobule.web.workbench import Bench

router = APIRouter(prefix="/tables", tags=["Tables"])


@dataclass(frozen=True)
class CallsPage:
    calls: list[Call]
    matching: int
    counts: dict[Answer, int]
    model: str
    thresholds: tuple[float, float]
    """A case is decided under the first probability, and over the second."""
    notes: tuple[str, ...]


@dataclass(frozen=True)
class ClusterSummary:
    sizes: tuple[int, ...]
    left_out: int
    agreement: Agreement | None
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Naming:
    columns: str | None


def _calls(
    bench: Bench, table_id: str, columns: Columns = None, accept_error: AcceptError = None
) -> Calls:
    return bench.remembered(
        (bench.tables.get(table_id), columns, accept_error),
        lambda: classify(bench.tables.read(table_id, columns), accept_error=accept_error),
    )


def _clusters(
    bench: Bench,
    table_id: str,
    method: Literal["fuzzy", "interval"] = "fuzzy",
    clusters: int = 2,
    columns: Columns = None,
) -> Clusters:
    return bench.remembered(
        (bench.tables.get(table_id), columns, method, clusters),
        lambda: cluster(bench.tables.read(table_id, columns), method, clusters),
    )


Classified = Annotated[Calls, Depends(_calls)]
Clustered = Annotated[Clusters, Depends(_clusters)]


@router.get("")
def list_tables(bench: Bench) -> tuple[KeptTable, ...]:
    """The kept tables, newest first."""
    return bench.tables.list()


@router.post("", status_code=201, max_body_size=MAX_BYTES, openapi_extra=FILE_BODY)
async def add_table(
    bench: Bench,
    request: Request,
    name: FileName,
    sheet: str | None = None,
    columns: Columns = None,
) -> KeptTable:
    """Upload a table file and keep it, with its `columns`. `sheet` chooses among a workbook's."""
    with bench.tables.arriving() as path:
        await receive_file(request, path)
        kept = await anyio.to_thread.run_sync(bench.tables.keep, path, name, sheet, columns)
    await undo_if_cancelled(request, lambda: bench.tables.delete(kept.id))
    return kept


@router.get("/{table_id}")
def get_table(bench: Bench, table_id: str) -> KeptTable:
    """A table's name and size."""
    return bench.tables.get(table_id)


@router.patch("/{table_id}")
def name_columns(bench: Bench, table_id: str, naming: Naming) -> KeptTable:
    """Keep `columns` with a table, for every later result. A blank forgets them."""
    return bench.tables.name_columns(table_id, naming.columns)


@router.put("/{table_id}/accepted-error")
def keep_accepted_error(
    bench: Bench, table_id: str, accept_error: Annotated[float | None, Query(gt=0, lt=0.5)] = None
) -> KeptTable:
    """Keep the `accept_error` with which the page opens a table; without it, none."""
    return bench.tables.accept_error(table_id, accept_error)


@router.delete("/{table_id}", status_code=204)
def delete_table(bench: Bench, table_id: str) -> None:
    """Delete a table."""
    bench.tables.delete(table_id)
    bench.forget_results()


@router.get("/{table_id}/calls")
def page_of_calls(
    calls: Classified,
    decision: Answer | None = None,
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
) -> CallsPage:
    """A page of a table's results, of one decision if it is given."""
    rows = np.arange(len(calls))
    if decision:
        rows = rows[(calls.results["decision"].cast(str) == decision.value).to_numpy()]
    page = [calls[row] for row in rows[offset : offset + limit].tolist()]
    return CallsPage(
        page, len(rows), calls.counts(), calls.model.summary, calls.thresholds, calls.notes
    )


@router.get("/{table_id}/calls/export")
def export_calls(
    calls: Classified, format: Format = "csv", decision: Answer | None = None
) -> Response:
    """A table's results as a file: all of them, or those of one decision."""
    error = calls.accept_error
    rule = "model-thresholds" if error is None else f"error-{100 * error:g}-percent"
    stem = f"{Path(calls.table.name).stem}-results-{rule}" + f"-{decision}" * bool(decision)
    return exported(calls, format, stem, only=decision)


@router.get("/{table_id}/clusters")
def summarise_clusters(found: Clustered) -> ClusterSummary:
    """Cluster a table, and compare the clusters with its labels if it has any."""
    notes = (*found.table.notes, *found.notes)
    return ClusterSummary(found.sizes, len(found.reasons), found.agreement, notes)


@router.get("/{table_id}/clusters/plot")
def plot_clusters(found: Clustered) -> Response:
    """The cluster plot or the dendrogram, as SVG."""
    from lobule.core.charts import to_svg

    policy = {
        "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
    }
    return Response(to_svg(found.figure()), headers=policy, media_type="image/svg+xml")


@router.get("/{table_id}/clusters/export")
def export_clusters(found: Clustered, format: Format = "csv") -> Response:
    """Each row's cluster, as a file."""
    return exported(found, format, f"{Path(found.table.name).stem}-clusters")
