"""Numbers as people write them."""

import re
from collections.abc import Iterable

import polars as pl

MISSING_MARKS = frozenset(
    {"?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "nil", "nd", "missing"}
    | {"unknown", "-", "--", "–", "—", ".", "\\n"}
)
_NUMERIC = re.compile(r"[+\-−]?(\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?")
# Not Unicode's own folding, which would read 10² as 102.
_TO_ASCII = dict(zip("０１２３４５６７８９．，＋－−", "0123456789.,+--", strict=True))
_GROUP_SPACE = "[ '’\u00a0\u202f\u2009]"


def looks_numeric(cell: str) -> bool:
    return _NUMERIC.fullmatch(cell) is not None


def is_missing(text: pl.Expr) -> pl.Expr:
    return text.is_null() | text.str.to_lowercase().is_in(list(MISSING_MARKS))


def decimal_marks(columns: Iterable[pl.Series]) -> frozenset[str]:
    """The decimal marks that some cell proves. "1,5" and "0,125" prove one; "1,125" does not."""
    cells = pl.concat([pl.Series(dtype=pl.String), *columns])
    return frozenset(
        mark
        for mark, other in (".,", ",.")
        if cells.str.contains(
            rf"^[+\-−]?(\d*[{mark}](\d\d?|\d{{4,}})|(0?|\d{{4,}}|\d{{1,3}}([{other}]\d{{3}})+)"
            rf"[{mark}]\d+)([eE][+-]?\d+)?$"
        ).any()
    )


def parse_numbers(cells: pl.DataFrame, marks: frozenset[str]) -> pl.DataFrame:
    """Float columns: null where a cell is missing, NaN where it is not one clear, finite number.

    `marks` are the file's `decimal_marks`, which settle what "1,095" and "1.095" mean.
    """

    def plainly(name: str) -> pl.Expr:
        text = pl.col(name)
        if marks == {","} and cells.schema[name] == pl.String:
            text = text.str.replace_many([",", "."], [".", "_"])
        return text.cast(pl.Float64, strict=False)

    numbers = cells.select(plainly(name) for name in cells.columns)
    sums = numbers.select(pl.all().sum().is_finite()).row(0) if cells.width else ()
    return numbers.with_columns(
        _mended(plain, text, marks)
        for plain, text, finite in zip(numbers, cells, sums, strict=True)
        if not finite or plain.null_count() != text.null_count()
    )


def _mended(plain: pl.Series, cells: pl.Series, marks: frozenset[str]) -> pl.Series:
    """Give the slower reading to just the cells that the plain one failed on."""
    failed = (~plain.is_finite().fill_null(False) & cells.is_not_null()).arg_true()
    cell = pl.first().cast(pl.String)
    text = cell.str.replace_many(_TO_ASCII).str.strip_prefix("'")

    def grouped(by: str, decimal: str) -> pl.Expr:
        return text.str.contains(rf"^[+-]?[1-9]\d{{0,2}}({by}\d{{3}})+({decimal}\d+)?$")

    ambiguous = text.str.contains(r"^[+-]?[1-9]\d{0,2},\d{3}$") & (len(marks) != 1)
    spelt = (
        pl.when(ambiguous)
        .then(None)
        .when(grouped(_GROUP_SPACE, "[.,]"))
        .then(text.str.replace_all(_GROUP_SPACE, ""))
        .when(grouped(r"\.", ",") & (text.str.contains(",") | (marks == {","})))
        .then(text.str.replace_all(r"\.", ""))
        .when(grouped(",", r"\.") & (text.str.contains(r"\.") | (marks != {","})))
        .then(text.str.replace_all(",", ""))
        .otherwise(text)
    )
    number = spelt.str.replace(",", ".").cast(pl.Float64, strict=False)
    value = (
        pl.when(is_missing(cell))
        .then(None)
        .when(number.is_finite())
        .then(number)
        .otherwise(float("nan"))
    )
    return plain.scatter(failed, cells.gather(failed).to_frame().select(value).to_series())
