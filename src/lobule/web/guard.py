"""What every request passes first: the checks of Host, Origin and token, and the safety headers.

There is no cookie. Browsers send a host's cookies to all its ports, so another user's server on
loopback would be handed it. The page keeps the token in storage that is tied to its own port.
"""

import hmac
import logging
import re
import traceback
from collections.abc import Collection
from urllib.parse import parse_qs

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")
_SAFETY_HEADERS = {
    b"content-security-policy": (
        b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        b"connect-src 'self'; frame-src 'self'; base-uri 'none'; form-action 'none'; "
        b"frame-ancestors 'none'"
    ),
    b"cache-control": b"no-store",  # a browser's cache would outlive a deleted case
    b"referrer-policy": b"no-referrer",
    b"x-content-type-options": b"nosniff",
    b"cross-origin-opener-policy": b"same-origin",
    b"cross-origin-resource-policy": b"same-origin",
}
log = logging.getLogger("lobule.web")


class Guard:
    def __init__(
        self, app: ASGIApp, token: str, names: Collection[str], proxy: str | None = None
    ) -> None:
        """`names` are those that Host may hold. `proxy` is the origin at which a proxy serves."""
        self._app, self._token, self._names, self._proxy = app, token.encode(), names, proxy

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = list((_SAFETY_HEADERS | dict(message["headers"])).items())
            await send(message)

        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if refusal := self._refusal(scope):
            return await refusal(scope, receive, send_safely)
        try:
            await self._app(scope, receive, send_safely)
        except Exception as error:
            log.error("%s", without_message(error))

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        headers, path = Headers(scope=scope), scope["path"]
        host = headers.get("host", "").lower()
        # Any port will do, as an SSH tunnel changes it. A rebound DNS name will not.
        if re.sub(r":\d+\Z", "", host) not in self._names:
            return JSONResponse({"detail": "this server does not answer to that name"}, 400)
        is_api = path.startswith("/api/")
        own = f"{scope['scheme']}://{host}"
        if headers.get("origin", own) not in (own, self._proxy) or (
            is_api and headers.get("sec-fetch-site") in ("cross-site", "same-site")
        ):
            return JSONResponse({"detail": "another site may not use the workbench"}, 403)
        # The empty page and its scripts hold no data. A reload has to get them without the token.
        is_page = not is_api and "text/html" in headers.get("accept", "")
        if scope["method"] == "GET" and (is_page or path.startswith("/static/")):
            return None
        if hmac.compare_digest(_token_of(scope, headers).encode(errors="replace"), self._token):
            return None
        detail = "this needs the token: use the address that lobule serve printed"
        return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})


def _token_of(scope: Scope, headers: Headers) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return token.strip()
    return parse_qs(scope["query_string"].decode("latin-1")).get("token", [""])[0]


def without_message(error: BaseException) -> str:
    """Where a fault arose. Its message is left out, as it may quote a patient's data."""
    return f"{type(error).__name__} at\n{''.join(traceback.format_tb(error.__traceback__))}"
