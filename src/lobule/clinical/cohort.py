"""A calculator over a table of patients."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from lobule.clinical.engine import Calculator
from lobule.clinical.fields import (
    FRACTION,
    Field,
    FieldError,
    by_field,
    match_names,
    other_total,
    plain,
    setting,
)
from lobule.clinical.refusals import Refusals
from lobule.core.errors import InputError
from lobule.core.reasons import because
from lobule.tables.sheet import Sheet

_DECIMALS = 10
_QUOTED_FAULTS = 50  # different bad values per column that are quoted in their rows' reasons


@dataclass(frozen=True)
class CohortResult:
    frame: pl.DataFrame
    """Every row as it came, then the results, then `reason` for a refused row."""
    refused: int
    version: str
    notes: tuple[str, ...]


def calculate_cohort(
    calculator: Calculator, sheet: Sheet, for_all: Mapping[str, object]
) -> CohortResult:
    """A result for each row of a sheet. `for_all` are inputs that hold for every row."""
    form, cells = calculator.form, sheet.cells
    names = match_names(form.fields, cells.columns)
    common = by_field(form.fields, for_all)
    for name in sorted(common.keys() & names.keys()):
        template = "{field} is given both for all rows and as a column: keep one"
        raise FieldError(name, because("given_twice", template, field=setting(name)))
    stated = names.keys() | common.keys()
    missing = [field.label for field in form.fields if field.required and field.name not in stated]
    if missing or not names:
        wanted = ", ".join(missing or (field.label for field in form.fields))
        raise InputError(f"{sheet.name} lacks the columns that {form.title} reads: {wanted}")
    refusals = Refusals(np.zeros(cells.height, np.int32))
    for row, fault in sheet.faults.items():
        refusals.errors.append(FieldError("", fault))
        refusals.which[row] = len(refusals.errors)
    inputs, totals = cells, {}
    for field in form.fields:
        if field.out_of and (column := names.get(field.name)) and cells[column].dtype == pl.String:
            totals[field.name] = cells[column].str.extract(FRACTION, 2)
            inputs = inputs.with_columns(cells[column].str.replace(FRACTION, "$1"))
    numbers = inputs.select(pl.col(names.values()).cast(pl.Float64, strict=False))
    columns = {
        field.name: _read_column(field, inputs[column], numbers[column], refusals)
        if (column := names.get(field.name))
        else np.broadcast_to(field.read(common.get(field.name)), cells.height)
        for field in form.fields
    }
    for field in form.fields:
        if (total := field.out_of) and field.name in totals:
            texts = totals[field.name]
            read = _read_column(total, texts, texts.cast(pl.Float64, strict=False), refusals)
            differs = abs(read - columns[total.name]) > 0
            refusals.add(differs, field.name, other_total(field, total).reason)
            columns[total.name] = np.fmax(read, columns[total.name])
    results = _results(calculator, calculator.run(columns, refusals), refusals)
    notes = list(sheet.notes)
    absent = [f"{f.label}: {f.default}" for f in form.fields if f.default and f.name not in stated]
    if absent:
        notes.append(f"Assumed, as they have no column: {'; '.join(absent)}.")
    frame = cells.rename(_out_of_the_way(cells.columns, results.columns)).hstack(results)
    return CohortResult(
        frame, int(np.count_nonzero(refusals.which)), calculator.version, tuple(notes)
    )


def _read_column(
    field: Field, cells: pl.Series, numbers: pl.Series, refusals: Refusals
) -> np.ndarray:
    """Valid plain numbers pass as they are. Each other spelling is read once, by the field."""
    values = numbers.to_numpy(writable=True)
    unread = np.flatnonzero(np.isnan(values) | ~field.allows(values))
    if unread.size == 0:
        return values
    texts = cells.gather(unread).cast(pl.String).fill_null("")
    spellings = texts.unique(maintain_order=True)
    meanings, faults = np.full(len(spellings), np.nan), np.zeros(len(spellings), np.int32)
    bare = numbers.drop_nulls().drop_nans()
    as_numbers = spellings.cast(pl.Float64, strict=False)
    words = spellings.filter(as_numbers.is_null())
    filled = 0 if any(map(field.is_stated, words)) else len(bare)
    respelt = field.spell_column(cells.name, bare.unique().to_list(), filled)
    limit = len(refusals.errors) + _QUOTED_FAULTS
    for index, (spelling, number) in enumerate(zip(spellings, as_numbers, strict=True)):
        try:
            meanings[index] = field.read(respelt.get(number, spelling))
        except FieldError as error:
            if len(refusals.errors) == limit:
                template, name = "{field} must be {expected}", setting(field.name)
                unquoted = because("bad_value", template, field=name, expected=field.expected)
                refusals.errors.append(FieldError(field.name, unquoted))
            elif len(refusals.errors) < limit:
                refusals.errors.append(error)
            faults[index] = len(refusals.errors)
    indices = texts.cast(pl.Enum(spellings)).to_physical().to_numpy()
    values[unread] = meanings[indices]
    earlier = refusals.which[unread]
    refusals.which[unread] = np.where(earlier > 0, earlier, faults[indices])
    return values


def _results(
    calculator: Calculator, results: dict[str, np.ndarray], refusals: Refusals
) -> pl.DataFrame:
    refused = np.flatnonzero(refusals.which)
    columns = []
    for name, values in results.items():
        if words := calculator.words.get(name):
            values[refused] = len(words)
            column = pl.Series(
                name, [*(w or None for w in words), None], pl.Enum(filter(None, words))
            ).gather(values)
        else:
            values[refused] = np.nan
            column = pl.Series(name, values.round(_DECIMALS) + 0.0, nan_to_null=True)
        columns.append(column.cast(pl.Int8) if name in calculator.whole else column)
    if version := calculator.version:
        rows = len(refusals.which)
        columns.insert(
            0, pl.repeat(version, rows, dtype=pl.Enum([version]), eager=True).alias("version")
        )
    labels = {field.name: field.label for field in calculator.form.fields}
    texts = [None, *(error.reason.words(labels.__getitem__) for error in refusals.errors)]
    reasons = pl.Series("reason", texts, pl.Enum(sorted(set(filter(None, texts)))))
    return pl.DataFrame([*columns, reasons.gather(refusals.which)])


def _out_of_the_way(inputs: list[str], results: list[str]) -> dict[str, str]:
    """New names for the input columns that are called as a result is. None is overwritten."""
    clashing, taken = {plain(name) for name in results}, set(inputs)
    renamed = {}
    for name in (name for name in inputs if plain(name) in clashing):
        free = f"input_{name}"
        while free in taken:
            free = f"input_{free}"
        taken.add(free)
        renamed[name] = free
    return renamed
