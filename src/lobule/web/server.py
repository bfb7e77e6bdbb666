"""Running the workbench until it is stopped."""

import html
import logging
import os
import re
import secrets
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import uvicorn

from lobule.core.errors import InputError
from lobule.web.app import build_app
from lobule.web.guard import Guard, log
from lobule.web.listening import Listener
from lobule.web.workbench import Workbench

TOKEN_VARIABLE = "LOBULE_TOKEN"


def serve(
    workbench: Workbench, listener: Listener, announce: Callable[[str], None], open_browser: bool
) -> None:
    token = os.environ.get(TOKEN_VARIABLE) or secrets.token_urlsafe(32)
    if not re.fullmatch(r"[\w-]{20,}", token, re.ASCII):
        raise InputError(f"{TOKEN_VARIABLE} must be 20 or more letters, digits, - or _")
    config = uvicorn.Config(
        Guard(build_app(workbench), token, listener.names, listener.proxy),
        ssl_certfile=listener.certificate,
        ssl_keyfile=listener.key and str(listener.key),
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_graceful_shutdown=3,
    )
    address = f"{listener.url}/?token={token}"
    with tempfile.TemporaryDirectory(prefix="lobule-") as private, suppress(KeyboardInterrupt):
        announce(address)
        if open_browser:
            _open_privately(address, Path(private))
        with _only_our_log():
            uvicorn.Server(config).run([listener.socket])


def _open_privately(address: str, folder: Path) -> None:
    """By way of a file for its owner alone, since any user can read a browser's command line."""
    page, target = folder / "open.html", html.escape(address)
    page.touch(0o600)
    page.write_text(
        f'<meta http-equiv="refresh" content="0;url={target}"><a href="{target}">Open Lobule</a>'
    )
    threading.Thread(target=webbrowser.open, args=(page.as_uri(),), daemon=True).start()


@contextmanager
def _only_our_log() -> Iterator[None]:
    """Decoders' warnings quote file names, which name patients. The worker inherits the silence."""
    sys.stderr.flush()
    with os.fdopen(os.dup(2), "w") as terminal, Path(os.devnull).open("w") as nowhere:
        handler = logging.StreamHandler(terminal)
        log.addHandler(handler)
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(terminal.fileno(), 2)
            log.removeHandler(handler)
