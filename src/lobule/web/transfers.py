"""Files on their way in and out."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import anyio
from fastapi import Query, Request, Response
from starlette.requests import ClientDisconnect

MAX_JSON_BYTES = 1 << 20
MAX_SLIDE_BYTES = 20 << 30
_PAGE_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'"
)

FileName = Annotated[str, Query(min_length=1, max_length=255, description="The file's name.")]
FILE_BODY: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


def safe_name(name: str) -> str:
    """A name that every system allows, and that stays in its folder."""
    plain = re.sub(r"[^\w .()+,-]", "_", re.split(r"[/\\]", name)[-1]).strip(". ")
    is_device = re.match(r"(CON|PRN|AUX|NUL|COM\w|LPT\w) *(\.|$)", plain[-60:], re.I)  # on Windows
    return "_" * bool(is_device) + plain[-60:].lstrip(".") or "upload"


async def receive_file(request: Request, path: Path) -> None:
    """Stream the request's body to disk. The route's `max_body_size` bounds it."""
    path.touch(0o600)
    async with await anyio.open_file(path, "wb") as file:
        async for chunk in request.stream():
            await file.write(chunk)


async def undo_if_cancelled(request: Request, undo: Callable[[], object]) -> None:
    """An upload can be cancelled after its last byte, while the file is being taken in."""
    if await request.is_disconnected():
        await anyio.to_thread.run_sync(undo)
        raise ClientDisconnect


def download(content: bytes, name: str, media_type: str = "application/octet-stream") -> Response:
    disposition = f"attachment; filename*=utf-8''{quote(name, safe='', errors='replace')}"
    return Response(content, headers={"Content-Disposition": disposition}, media_type=media_type)


def inline_page(content: bytes, name: str) -> Response:
    """A page that holds its own styles and pictures, to be shown in a frame of the workbench."""
    response = download(content, name, "text/html")
    disposition = response.headers["Content-Disposition"].replace("attachment", "inline", 1)
    response.headers["Content-Disposition"] = disposition
    response.headers["Content-Security-Policy"] = _PAGE_POLICY
    return response
