import os
import secrets
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image

from benchmarks.mongod import MONGOD, running_mongod
from lobule.cli.main import main

SHARED = Path(__file__).parents[2] / "shared"

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The reference data, which lies beside the checkout and is not part of it."""
    if not SHARED.is_dir():
        pytest.skip("the reference data is not beside this checkout")
    return SHARED


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Under `.ci/run`, a test of the reference data may not be skipped, for any reason."""
    report = yield
    is_required = os.environ.get("LOBULE_REQUIRE_SHARED") and "shared" in item.fixturenames
    if is_required and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"it must run here. {report.longrepr[-1]}"
    return report


@pytest.fixture(autouse=True)
def private_store(tmp_path_factory, monkeypatch):
    """No test may touch the cases of the person who runs it."""
    monkeypatch.setenv("LOBULE_STORE", os.fspath(tmp_path_factory.mktemp("store") / "cases.db"))
    monkeypatch.setenv("XDG_STATE_HOME", os.fspath(tmp_path_factory.getbasetemp() / "state"))


@pytest.fixture(scope="session")
def mongod(tmp_path_factory):
    """The host and port of a real server on loopback."""
    if MONGOD is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("the MongoDB store is not tested: there is no mongod (scripts/install_mongod.sh)")
    with running_mongod(tmp_path_factory.mktemp("mongod")) as host:
        yield host


@pytest.fixture
def mongo_address(mongod):
    return f"mongodb://{mongod}/test_{secrets.token_hex(4)}"


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def lobule(capfd):
    """Run the command in this process: `lobule("map", path, "--json")`."""

    def run(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capfd.readouterr())

    return run


@pytest.fixture(scope="session")
def carcinoma(shared):
    """Nine fields of BRCA-M2C's training list, as one picture of 1,344 pixels at 0.5 µm."""
    paths = sorted(shared.glob("images/cells/m2c/train/*.jpg"))[1:28:3]
    fields = [np.asarray(Image.open(path))[:448, :448] for path in paths]
    return np.vstack([np.hstack(fields[row : row + 3]) for row in (0, 3, 6)])
