"""A real `lobule serve` on loopback and a lean client of it, for tests and benchmarks."""

import http.client
import json
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import parse_qs, urlencode, urlsplit

from benchmarks.timing import LOBULE


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    content: bytes

    def json(self):
        return json.loads(self.content)


class Client:
    """One connection. Methods take an address under /api, a body (bytes or JSON) and a query."""

    def __init__(self, address: str) -> None:
        parts = urlsplit(address)
        self.token = parse_qs(parts.query)["token"][0]
        self._connection = http.client.HTTPConnection(parts.hostname, parts.port, timeout=600)
        self._used = time.monotonic()

    def raw(self, method: str, path: str, body: bytes | None = None, headers=None) -> Reply:
        if time.monotonic() - self._used > 2:  # the server drops an idle connection
            self._connection.close()
        self._connection.request(method, path, body, headers or {})
        response = self._connection.getresponse()
        reply = Reply(response.status, response.headers, response.read())
        self._used = time.monotonic()
        return reply

    def send(self, method: str, path: str, body: object = None, /, **query: object) -> Reply:
        headers = {"Authorization": f"Bearer {self.token}"}
        if body is not None and not isinstance(body, bytes):
            body, headers["Content-Type"] = json.dumps(body).encode(), "application/json"
        return self.raw(method, f"/api{path}{'?' * bool(query)}{urlencode(query)}", body, headers)

    def ok(self, method: str, path: str, body: object = None, /, **query: object):
        """The reply's JSON, or else its bytes. It has to be a success."""
        reply = self.send(method, path, body, **query)
        assert reply.status < 300, (reply.status, reply.content)
        is_json = "json" in reply.headers.get("Content-Type", "")
        return reply.json() if is_json and reply.content else reply.content

    def wait(self, case: str, until=lambda now: now["state"] not in ("waiting", "running")):
        deadline = time.monotonic() + 600
        while not until(now := self.ok("GET", f"/cases/{case}/analysis")):
            assert time.monotonic() < deadline, now
            time.sleep(0.05)
        return now

    def analyse(self, case: str, **query: object) -> None:
        self.ok("POST", f"/cases/{case}/analysis", **query)
        ended = self.wait(case)
        assert ended["state"] == "finished", ended


@dataclass
class Served:
    process: subprocess.Popen
    address: str

    @property
    def origin(self) -> str:
        return self.address.partition("/?")[0]

    def stop(self) -> str:
        """As Ctrl+C would. Returns all that it printed after its address."""
        self.process.send_signal(signal.SIGINT if os.name == "posix" else signal.SIGTERM)
        return "".join(self.process.communicate(timeout=60))


@contextmanager
def serving(*options: object, env: dict[str, str] | None = None) -> Iterator[Served]:
    with subprocess.Popen(
        [LOBULE, "serve", "--no-browser", *map(str, options)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | (env or {}),
    ) as process:
        try:
            address = process.stdout.readline().strip()
            assert address, process.stderr.read()
            yield Served(process, address)
        finally:
            process.kill()
