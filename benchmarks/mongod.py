"""A real MongoDB server on loopback, for tests and benchmarks."""

import shutil
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_TOOLS = Path(__file__).parents[1] / ".tools" / "mongodb" / "bin"
MONGOD = shutil.which("mongod", path=_TOOLS) or shutil.which("mongod")


@contextmanager
def running_mongod(folder: Path) -> Iterator[str]:
    """Its host and port."""
    import pymongo

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = ["--bind_ip", "127.0.0.1", "--port", port, "--dbpath", folder, "--quiet"]
    options += ["--wiredTigerCacheSizeGB", 1, "--logpath", folder / "log"]
    options += ["--setParameter", "diagnosticDataCollectionEnabled=false"]
    with subprocess.Popen([MONGOD, *map(str, options)], stdout=subprocess.DEVNULL) as server:
        try:
            with pymongo.MongoClient("127.0.0.1", port, serverSelectionTimeoutMS=90_000) as client:
                client.admin.command("ping")
            yield f"127.0.0.1:{port}"
        finally:
            server.kill()
