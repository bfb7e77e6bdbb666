from pathlib import Path

from lobule.cells.result import read_cells
from lobule.cells.summary import LAYOUT


def test_a_result_of_version_1_opens():
    folder = Path(__file__).parents[1] / "stored" / "cell-result-1"
    cells, summary = read_cells(folder), LAYOUT.read(folder)
    assert len(cells) == summary.figures()["cells"] == 80
    assert cells.outlines(0.5, 0.5).shape == (80, 32, 2)


def test_a_result_of_version_3_opens():
    folder = Path(__file__).parents[1] / "stored" / "cell-result-3"
    summary = LAYOUT.read(folder)
    assert len(read_cells(folder)) == summary.overall.cells > summary.band.cells > 0
