"""The workbench as an ASGI application: the API under /api, and the page at every other address."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from mimetypes import add_type
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Receive, Scope, Send
from xstatic.pkg import leaflet

from lobule import __version__
from lobule.cases.case import NotFoundError
from lobule.core.notice import RESEARCH_USE
from lobule.web.api import (
    attachments,
    calculators,
    cases,
    cytology,
    learning,
    measures,
    review,
    score,
    slides,
    start,
    tables,
)
from lobule.web.failures import Failure, handle_failures
from lobule.web.transfers import MAX_JSON_BYTES
from lobule.web.workbench import Workbench

STATIC = Path(__file__).with_name("static")


def _taking_bodies_for_json(app: ASGIApp) -> ASGIApp:
    """`curl -d` and urllib call their JSON a form. No route takes one, and uploads are read raw."""

    async def relabelled(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            MutableHeaders(scope=scope)["content-type"] = "application/json"
        await app(scope, receive, send)

    return relabelled


def build_app(workbench: Workbench) -> FastAPI:
    """The ASGI application. It checks no token itself: serve it inside a `Guard`."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        workbench.queue.resume()
        workbench.learner.resume()
        yield
        workbench.close()

    app = FastAPI(
        title="Lobule",
        version=__version__,
        summary=RESEARCH_USE,
        openapi_url="/api/openapi.json",
        docs_url=None,  # FastAPI's own two pages load from a CDN; /docs is ours
        redoc_url=None,
        # It would hand addresses and errors to any OpenTelemetry exporter in the environment.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        max_body_size=MAX_JSON_BYTES,
        responses={422: {"model": Failure, "description": "What is wrong, and at which field."}},
        generate_unique_id_function=lambda route: route.name,
        lifespan=lifespan,
    )
    app.state.workbench = workbench
    handle_failures(app)
    app.add_middleware(_taking_bodies_for_json)
    # `measures` comes after a slide's other routes, as it takes any other name below a slide.
    parts = (
        cytology,
        start,
        slides,
        review,
        score,
        measures,
        tables,
        calculators,
        attachments,
        cases,
        learning,
    )
    for routes in parts:
        app.include_router(routes.router, prefix="/api")
    add_type("text/javascript", ".js")  # Windows' registry may say otherwise, and stop the page
    app.mount("/static/leaflet", StaticFiles(directory=leaflet.BASE_DIR))
    app.mount("/static", StaticFiles(directory=STATIC))

    @app.get("/{view:path}", include_in_schema=False)
    async def page(view: str) -> Response:
        if view.startswith("api/"):
            raise NotFoundError("the API has no such address: see /docs")
        return FileResponse(STATIC / "index.html")

    describe_routes = app.openapi

    def openapi() -> dict[str, Any]:
        schema = describe_routes()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return schema | {"security": [{"token": []}]}

    app.openapi = openapi  # type: ignore[method-assign]
    return app
