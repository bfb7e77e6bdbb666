import os
import secrets
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from lobule.workflows.cases import open_cases

TOOLS = Path(__file__).parents[2] / ".tools" / "mongodb" / "bin"


@contextmanager
def running_mongod(folder):
    import pymongo

    program = shutil.which("mongod", path=TOOLS) or shutil.which("mongod")
    if program is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("the MongoDB store is not tested: there is no mongod (scripts/install_mongod.sh)")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = ["--bind_ip", "127.0.0.1", "--port", port, "--dbpath", folder, "--quiet"]
    options += ["--wiredTigerCacheSizeGB", 0.25, "--logpath", folder / "log"]
    options += ["--setParameter", "diagnosticDataCollectionEnabled=false"]
    with subprocess.Popen([program, *map(str, options)]) as server:
        try:
            with pymongo.MongoClient("127.0.0.1", port, serverSelectionTimeoutMS=90_000) as client:
                client.admin.command("ping")
            yield f"127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture(scope="session")
def mongod(tmp_path_factory):
    """The host and port of a real server on loopback."""
    with running_mongod(tmp_path_factory.mktemp("mongod")) as host:
        yield host


@pytest.fixture
def mongo_address(mongod):
    return f"mongodb://{mongod}/test_{secrets.token_hex(4)}"


@pytest.fixture(params=["sqlite", "mongodb"])
def address(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "store" / "cases.db")
    return request.getfixturevalue("mongo_address")


@pytest.fixture
def cases(address):
    with open_cases(address, author="ada") as opened:
        yield opened
