"""Classifying aspirates. Nothing that is sent here is kept."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import anyio.to_thread
from fastapi import APIRouter, Body, Query, Request, Response

from lobule.cases.store.locks import scratch_folder
from lobule.cytology.calls import Call, Calls
from lobule.cytology.classify import classify
from lobule.cytology.cluster import Clusters
from lobule.cytology.columns.wisconsin import WBC, WBC_HELP
from lobule.cytology.model import load_model
from lobule.cytology.reading import read_table
from lobule.tables.formats.grid import MAX_BYTES
from lobule.web.api.forms import Values
from lobule.web.examples import EXAMPLE_SCORES
from lobule.web.transfers import FILE_BODY, download

router = APIRouter(tags=["Cytology"])

Format = Literal["json", "csv", "xlsx"]
Columns = Annotated[
    str | None, Query(description="Which columns to use, as for `lobule classify --columns`.")
]
AcceptError = Annotated[
    float | None,
    Query(description="Decide each case whose chance of being wrong is under this, such as 0.05."),
]


@dataclass(frozen=True)
class Score:
    name: str
    label: str
    low: str
    high: str
    example: int


@dataclass(frozen=True)
class ScoreForm:
    scores: list[Score]
    model: str
    benign_below: float
    malignant_above: float


@router.post("/classify")
def classify_case(
    values: Annotated[Values, Body(examples=[EXAMPLE_SCORES])], accept_error: AcceptError = None
) -> Call:
    """Classify one aspirate from its nine scores, or from WDBC's 30 measurements."""
    return classify(values, accept_error=accept_error)[0]


@router.post("/classify/table", max_body_size=MAX_BYTES, openapi_extra=FILE_BODY)
async def classify_table(
    request: Request,
    format: Format = "json",
    columns: Columns = None,
    sheet: str | None = None,
    accept_error: AcceptError = None,
) -> Response:
    """Classify every row of a table file, and keep nothing."""
    content = await request.body()

    def results() -> Response:
        table = read_table(content, columns=columns, sheet=sheet)
        return exported(classify(table, accept_error=accept_error), format, "results")

    return await anyio.to_thread.run_sync(results)


@router.get("/classify/form")
def score_form() -> ScoreForm:
    """The nine scores, what their ends mean, and the model that reads them."""
    model = load_model(WBC.name)
    scores = [Score(name, *words, EXAMPLE_SCORES[name]) for name, words in WBC_HELP.items()]
    limits = model.predictor.negative_below, model.predictor.positive_above
    return ScoreForm(scores, model.summary, *limits)


def exported(result: Calls | Clusters, format: Format, stem: str, **choice: Any) -> Response:
    if format == "json":
        return Response(result.to_json(**choice), media_type="application/json")
    with scratch_folder() as private:
        path = private / f"table.{format}"
        result.save(path, **choice)
        return download(path.read_bytes(), f"{stem}.{format}")
