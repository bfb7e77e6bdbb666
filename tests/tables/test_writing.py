import openpyxl
import polars as pl
import pytest

from lobule import InputError
from lobule.tables.writing import write_table

FRAME = pl.DataFrame({"=id": ["=1+1", "{=A1}", "-7", "007", "Zoë"], "x": [1.5, None, 2, 3, 4]})


def test_text_in_a_csv_file_is_never_a_formula(tmp_path):
    write_table(FRAME, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text("utf-8").splitlines() == [
        "\ufeff'=id,x",
        *("'=1+1,1.5", "{=A1},", "-7,2.0", "007,3.0", "Zoë,4.0"),
    ]


def test_text_in_a_workbook_stays_text(tmp_path):
    write_table(FRAME, tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [cell.value for cell in cells] == ["=id", *FRAME["=id"]]
    assert {cell.data_type for cell in cells} == {"s"}


def test_the_input_is_never_overwritten_under_any_name(tmp_path):
    source = tmp_path / "cases.csv"
    source.write_text("precious")
    (tmp_path / "same.csv").hardlink_to(source)
    with pytest.raises(InputError, match="is the input"):
        write_table(FRAME, tmp_path / "same.csv", inputs=[source])
    assert source.read_text() == "precious"
