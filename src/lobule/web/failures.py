"""The one place where the API turns a failure into a message."""

from contextlib import suppress
from dataclasses import dataclass

import anyio.to_thread
import msgspec
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from lobule.cases.case import ConflictError, NotFoundError
from lobule.cases.changes import ClashError
from lobule.cases.details import as_label, clean_text
from lobule.cases.store.files import use_own_name
from lobule.core.bad_values import fault_of
from lobule.core.errors import InputError, LobuleError, describe, reason_of

_STATUSES = (
    (NotFoundError, 404),
    (ConflictError, 409),
    (InputError, 422),
    (ClientDisconnect, 400),
    (LobuleError, 503),
    (OSError, 503),
)


@dataclass(frozen=True)
class Failure:
    detail: str
    field: str | None = None
    code: str | None = None


def handle_failures(app: FastAPI) -> None:
    for kind, _ in _STATUSES:
        app.add_exception_handler(kind, _expected)
    app.add_exception_handler(RequestValidationError, _malformed)
    app.add_exception_handler(Exception, _unexpected)


async def _expected(request: Request, error: Exception) -> JSONResponse:
    status = next(status for kind, status in _STATUSES if isinstance(error, kind))
    if isinstance(error, InputError) and "number" in request.path_params:
        await anyio.to_thread.run_sync(_name_the_slide, request, error)
    reason = reason_of(error)
    failure = Failure(describe(error, as_label), getattr(error, "field", None), reason.code)
    more: dict[str, object] = {}
    if isinstance(error, ClashError):
        clashes = msgspec.to_builtins(error.clashes)
        more = {"revision": error.revision, "clashes": clashes, "unopposed": error.unopposed}
    elif reason.code == "several_sheets":
        more = {"sheets": str(reason.values["one_per_line"]).split("\n")}
    return _reply(request, status, failure, **more)


def _name_the_slide(request: Request, error: InputError) -> None:
    """The process that decodes a slide knows only the store's copy."""
    with suppress(LobuleError, KeyError, ValueError):
        case = request.app.state.workbench.cases.get(request.path_params["case_id"])
        use_own_name(error, case.attachment(int(request.path_params["number"])))


async def _malformed(request: Request, error: Exception) -> JSONResponse:
    assert isinstance(error, RequestValidationError)
    first = error.errors()[0]
    field = next((part for part in first["loc"][1:] if isinstance(part, str)), None)
    detail = f"{as_label(field) if field else 'The request'} {fault_of(first)}"
    return _reply(request, 422, Failure(detail, field, "bad_value"))


async def _unexpected(request: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": "Lobule met a fault of its own; its terminal says where"}, 500)


def _reply(request: Request, status: int, failure: Failure, **more: object) -> JSONResponse:
    body = {name: text and clean_text(text) for name, text in vars(failure).items()} | more
    # A browser logs every status from 400 as an error, and a mistake in a form is not one.
    if "lobule-page" in request.headers:
        return JSONResponse(body, headers={"Lobule-Status": str(status)})
    return JSONResponse(body, status)
