import pytest

from lobule.cases.service import open_cases
from tests.slide_kit import darkness_model


@pytest.fixture(params=["sqlite", "mongodb"])
def address(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "store" / "cases.db")
    return request.getfixturevalue("mongo_address")


@pytest.fixture(autouse=True)
def private_tables(tmp_path_factory, monkeypatch):
    """A MongoDB store keeps its tables in the user's data folder."""
    folder = tmp_path_factory.mktemp("data")
    monkeypatch.setenv("XDG_DATA_HOME", str(folder))


@pytest.fixture
def dark(tmp_path):
    return darkness_model(tmp_path / "model")


@pytest.fixture
def cases(address):
    with open_cases(address, author="ada") as opened:
        yield opened
