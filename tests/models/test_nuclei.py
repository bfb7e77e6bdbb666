"""The shipped network for nuclei still does what its card says, on its validation patients."""

import pytest

from benchmarks.cell_scores import CHANGES, counts, dotted, outlined, scores
from lobule import find_cells
from lobule.cells.model import SHIPPED_NUCLEI


@pytest.fixture(scope="module")
def validation(shared):
    items = dotted(shared / "images/cells/m2c/train")
    held = sorted({item.patient for item in items})[2::6]
    return [item for item in items if item.patient in held]


def test_dots(validation):
    found = scores(validation)
    assert found["detection F"].value > 0.8 and found["mean F of the classes"].value > 0.64


def test_outlines(shared):
    found = scores(outlined(shared / "images/cells/tnbc"))
    assert found["outline F"].value > 0.8 and found["median error of area"].value < 0.15


def test_counts_hold_under_another_stain_blur_compression_and_a_shift(validation):
    for change, (before, after) in counts(validation[:3], None).items():
        assert after.sum() == pytest.approx(before.sum(), rel=0.05), change


def test_blur_keeps_the_lymphocytes_of_what_is_still_examined(shared, monkeypatch):
    blur = "a blur of 1 µm"
    monkeypatch.setattr("benchmarks.cell_scores.CHANGES", {blur: CHANGES[blur]})
    before, after = counts(dotted(shared / "images/cells/m2c/train"), None)[blur]
    assert before[:, 0].sum() > 3000
    assert after[:, 0].sum() == pytest.approx(before[:, 0].sum(), rel=0.1)


def test_it_is_small():
    assert sum(file.stat().st_size for file in SHIPPED_NUCLEI.iterdir()) < 10e6


def test_lobular_carcinoma_is_not_taken_for_lymphocytes(shared):
    counted = find_cells(shared / "faults" / "microarray.jpg", mpp=1.011).cells.by_class()
    assert counted["epithelial"] > 1500 and counted["lymphocyte"] < 0.05 * sum(counted.values())
