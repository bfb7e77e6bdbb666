import contextlib
import csv
import io
import math
import zipfile

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from lobule import InputError, read_table
from lobule.tables.formats import delimited
from lobule.tables.formats import grid as limits
from lobule.tables.sheet import read_sheet

CLEAN = "id,size,count\n007,1.5,3\nZoë,2.25,4\nb 2,1001.5,5\n"
FORMS = {
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-le"),
    "windows": CLEAN.encode("cp1252"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "thousands": CLEAN.replace("1001.5", '"1,001.5"').encode(),
    "declared": ("sep=|\n" + CLEAN.replace(",", "|")).encode(),
    "title": ("Our study\n\n" + CLEAN).encode(),
    "title with a comma": ("Our study, 2024,\n,,\n" + CLEAN).encode(),
    "blank rows": CLEAN.replace("\n", "\n\n,,\n").encode(),
    "padding": CLEAN.replace(",", " , ").encode(),
    "trailing commas": CLEAN.replace("\n", ",\n").encode(),
    "margin": ("," + CLEAN.replace("\n", "\n,")).encode(),
    "units": CLEAN.replace("count\n", "count\n,[mm],-\n").encode(),
    "totals": (CLEAN + "Total,1005.25,12\n").encode(),
    "repeated header": CLEAN.replace("Zoë", "id,size,count\nZoë").encode(),
    "arff": (
        "% note\n@RELATION r\n@attribute id string\n@attribute 'size' real\n"
        "@attribute count {3,4,5}\n@data\n007,1.5,3\n'Zoë', 2.25, 4 % x\n\"b 2\",1001.5,5\n"
    ).encode(),
}


def assert_is_clean(sheet):
    assert sheet.cells.columns == ["id", "size", "count"]
    assert sheet.cells["id"].to_list() == ["007", "Zoë", "b 2"]
    assert sheet.numbers("size", "count").rows() == [(1.5, 3), (2.25, 4), (1001.5, 5)]


def workbook(*sheets):
    data = io.BytesIO()
    with xlsxwriter.Workbook(data) as book:
        for cells in sheets:
            sheet = book.add_worksheet()
            for corner, row in cells.items():
                sheet.write_row(corner, row)
    return data.getvalue()


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_like_the_clean_file(form):
    assert_is_clean(read_sheet(FORMS[form]))


def test_parquet_and_workbooks_read_like_the_clean_file():
    frame, parquet = pl.read_csv(CLEAN.encode()), io.BytesIO()
    frame.write_parquet(parquet)
    assert_is_clean(read_sheet(parquet.getvalue()))
    rows = {f"B{at}": row for at, row in enumerate([frame.columns, *frame.rows()], start=4)}
    sheet = read_sheet(workbook({"A1": ["Read me"]}, {"B2": ["Our study"], **rows}))
    assert_is_clean(sheet)
    assert sheet.lines.to_list() == [5, 6, 7]
    assert "Sheet2" in sheet.notes[0]


def test_a_workbook_keeps_every_digit():
    sheet = read_sheet(workbook({"A1": ["a", "b"], "A2": [1.234567891e-11, 0.1234567891234]}))
    assert sheet.numbers("a", "b").row(0) == (1.234567891e-11, 0.1234567891234)


@pytest.mark.parametrize("text", ["Neë Rädü-Toçvégü", "凑后跪呈凑后跪", "Fata 👨 ✅"])
def test_valid_utf8_is_never_read_as_another_encoding(text):
    rows = "".join(f"{row},5,1,1,2,benign\n" for row in range(12))
    assert read_sheet(f"id,a,b,c,d,e\n{text},5,1,1,2,benign\n{rows}".encode()).cells[0, 0] == text


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,5", "1,095", "1.001", "1.234,5", "1 200"], [1.5, 1.095, 1001, 1234.5, 1200]),
        (["1.5", "1,095", "1.001", "−2", "1e3"], [1.5, 1095, 1.001, -2, 1000]),
        (["1,095", "7"], [math.nan, 7]),
        (["１７．９９", "－２", "10²", "7", "8"], [17.99, -2, math.nan, 7, 8]),
        (["1.5", "2,5", "1,095"], [1.5, 2.5, math.nan]),
        (["?", "NA", "nan", "inf", "<5", "1"], [None, None, None, math.nan, math.nan, 1]),
    ],
)
def test_numbers_follow_the_files_decimal_mark_and_are_never_guessed(cells, numbers):
    sheet = read_sheet(("id;x\n" + "".join(f"a;{cell}\n" for cell in cells)).encode())
    assert sheet.numbers("x")["x"].equals(pl.Series(numbers, dtype=pl.Float64))


@pytest.mark.parametrize("odd", ["1,2", "1,2,3,4"])
@pytest.mark.parametrize("row", [3, 150])
def test_a_ragged_row_is_named_and_never_shifted(odd, row):
    lines = ["a,b,c", *["1,2,"] * 100, *["1,2,3"] * 100]
    lines[row + 1] = odd
    data = "\n".join(lines).encode()
    assert list(read_sheet(data, keep_ragged=True).faults) == [row]
    with pytest.raises(InputError, match=f"line {row + 2} has"):
        read_sheet(data)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"a,b\n", "no rows"),
        (b"a,b\n1,2,3\n4,5,6\n", "2 names but the rows have 3"),
        (b"a,b,c\n1,2\n4,5\n", "3 names but the rows have 2"),
        (b'a,b\n"1,2\n3,4\n', "line 2 has a quote"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\0\0\0\0\0\xd8\xd8\xd8", "not a table"),
        (b"PK\x03\x04 cut short", "workbook"),
        (b"PAR1 cut short PAR1", "Parquet"),
        (b"@relation r\n@attribute a real\n@data\n{0 1}\n", "sparse"),
        (b"a," * 6000 + b"\n" + b"1," * 6000, "limit is 5,000"),
        (b"1," * 600_000, "over 1 MB"),
        (workbook({"A1": ["a"], "XFD1048576": [1]}), "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_file_names_the_cause(data, cause):
    with pytest.raises(InputError, match=f"^cases: .*{cause}"):
        read_sheet(data, name="cases")


def test_size_limits_count_rows_and_unpacked_bytes(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 100)
    with pytest.raises(InputError, match="limit is 100"):
        read_sheet(b"1,2\n" * 200)
    monkeypatch.setattr(limits, "MAX_BYTES", 10_000)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 100_000)
    with pytest.raises(InputError, match="the limit"):
        read_sheet(packed.getvalue())


def test_expected_names_find_a_header_of_text_under_a_title():
    sheet = read_sheet(b"Exported,today\nPath,Label\na b.svs,x\n", expected=("path", "label"))
    assert sheet.cells.rows() == [("a b.svs", "x")]
    assert sheet.find("slide", "path") == "Path"


CELLS = st.text(alphabet="ab1 ,;\"'\né", max_size=5)


@given(
    st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_comes_back_by_the_fast_and_the_slow_path(
    cells, separator, quoting
):
    rows = [(f"{at}", *row) for at, row in enumerate([("x", "y")] * 70 + cells * 4)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([("n", "a", "b"), *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK_BYTES", 40)
        sheet = read_sheet(text.getvalue().encode())
    assert sheet.cells.rows() == [tuple(cell.strip() or None for cell in row) for row in rows]


PIECES = [*",,,;\t \"'\n\n\n%{?*^$-", "1", "2.5", "1,5", "id", "class", "M", "B", "é", "sep=", "# "]


@pytest.mark.parametrize("start", ["", "id,a,class\n", "@relation r\n@attribute a real\n@data\n"])
@given(st.lists(st.sampled_from(PIECES), max_size=60))
def test_any_text_gives_a_table_or_a_message(start, pieces):
    with contextlib.suppress(InputError):
        table = read_table((start + "".join(pieces)).encode())
        assert table.values.shape == (len(table.ids), len(table.feature_names))
        table.outcome()


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"A1": ["id", "a", "b"], "A2": ["x", 1, 2]}, {"A1": ["c", "d"], "A2": [3, 4]}),
        ({"A1": ["path"], "A2": ["a.svs"]}, {"A1": ["Path"], "A2": ["b.svs"]}),
    ],
)
def test_one_of_several_tables_is_read_only_by_name(first, second):
    data = workbook(first, second)
    with pytest.raises(InputError, match=r"2 sheets \('Sheet1', 'Sheet2'\)") as refused:
        read_sheet(data)
    assert refused.value.reason.code == "several_sheets"
    sheet = read_sheet(data, sheet="sheet2")
    assert (sheet.cells.columns, sheet.other_sheets) == (second["A1"], ("Sheet1",))
    with pytest.raises(InputError, match="the filled sheets are 'Sheet1', 'Sheet2'"):
        read_sheet(data, sheet="Sheet3")


LETTERS = [
    "Dear Dr Smith,\n\nThank you for referring this patient, who is 54.\nYours sincerely,\nA Jones",
    "12 March 2024\nName:\tJane Doe\nTel: 020 7946 0958\n\nThe aspirate, taken on Monday, shows "
    "benign cells.\nWe saw, in short, no atypia.\nPlease call, if needed, on Friday.\n",
    "Sehr geehrte Frau Kollegin,\nwir berichten über die Patientin; der Befund misst 1,5 cm.\n"
    "Die Kontrolle erfolgt in sechs Monaten.\nMit freundlichen Grüßen\n",
]


@pytest.mark.parametrize("letter", LETTERS)
def test_a_letter_is_not_a_table(letter):
    with pytest.raises(InputError, match="not a table"):
        read_sheet(letter.encode(), keep_ragged=True)


@pytest.mark.parametrize(
    "text",
    [
        "Aspirates that were seen in the breast clinic last year\n\nid,size\na,1\n",
        "id, size, remark\n1, 2.5, seen again in the spring by the same team\n",
        "id\tremark\na\tseen again in the spring by the same team\n",
        "path\nscans of the breast clinic/first slide of the day.svs\n",
        "clump size shape bare\n1 2 3 4\n",
        "id, er, pr, her2, side, kind\na, low positive, negative, negative, left, core\n",
    ],
)
def test_a_table_with_sentences_in_it_is_one(text):
    assert read_sheet(text.encode()).cells.height == 1
