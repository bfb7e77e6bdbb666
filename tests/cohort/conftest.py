from functools import partial

import pytest

from lobule.cohort.analyses import map_slides
from tests.slide_kit import darkness_model


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def model(tmp_path):
    return darkness_model(tmp_path / "model")


@pytest.fixture
def mapped(out, model):
    return partial(map_slides, out=out, mpp=8, model=model)


@pytest.fixture
def run_map(lobule, out, model):
    return partial(lobule, "map", "--out", out, "--mpp", 8, "--model", model)
