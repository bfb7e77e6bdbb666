import csv
import io
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import lobule
from lobule.core.files import replacing, write_whole
from lobule.core.rounding import two_places
from lobule.core.spreadsheet import csv_text


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    write_whole(tmp_path / "a.txt", "old")
    with pytest.raises(OSError), replacing(tmp_path / "a.txt") as scratch:
        scratch.write_text("half")
        raise OSError
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.txt": "old"}


@given(st.sampled_from("=+-@"), st.sampled_from(["", " ", "\t"]), st.text('A1(",\n;'))
def test_text_never_becomes_a_formula(sign, space, rest):
    text = f"{space}{sign}SUM{rest}"
    rows = list(csv.reader(io.StringIO(csv_text(["id", "n"], [[text, "-1.5"]]), newline="")))
    assert rows[1] == [f"'{text}", "-1.5"]


@pytest.mark.parametrize(
    ("score", "shown"),
    [(0.4999996, "0.49"), (0.5, "0.50"), (0.29, "0.29"), (0.9999999, "0.99"), (1, "1.00")],
)
def test_a_score_below_the_line_never_reads_as_on_it(score, shown):
    assert two_places(score) == shown


@pytest.mark.parametrize("name", lobule.__all__)
def test_every_public_name_resolves(name):
    assert getattr(lobule, name).__name__ == name


def test_help_imports_nothing_heavy():
    program = "import sys; from lobule.cli.main import build_app; build_app(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numpy", "polars", "PIL", "fastapi", "torch", "rich"} & set(loaded)
