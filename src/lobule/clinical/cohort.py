"""A calculator over a table of patients."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from lobule.clinical.engine import Calculator
from lobule.clinical.fields import (
    Column,
    Field,
    FieldError,
    Form,
    by_field,
    disagreement,
    match_names,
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
    names = match_names(form.fields, cells.columns, are_headings=True)
    common = by_field(form.fields, for_all)
    for name in sorted(common.keys() & names.keys()):
        template = "{field} is given both for all rows and as a column: keep one"
        raise FieldError(name, because("given_twice", template, field=setting(name)))
    stated = names.keys() | common.keys()
    missing = [field.label for field in form.fields if field.required and field.name not in stated]
    unitless = _without_a_unit(form, cells.columns, stated)
    if missing or not names:
        wanted = ", ".join(missing or (field.label for field in form.fields))
        lacks = f"{sheet.name} lacks the columns that {form.title} reads: {wanted}"
        raise InputError(". ".join([lacks, *unitless]))
    refusals = Refusals(np.zeros(cells.height, np.int32))
    for row, fault in sheet.faults.items():
        refusals.errors.append(FieldError("", fault))
        refusals.which[row] = len(refusals.errors)
    columns, brought = {}, []
    for field in form.fields:
        if field.name not in names:
            columns[field.name] = np.broadcast_to(field.read(common.get(field.name)), cells.height)
            continue
        own, others = _split(field, cells[names[field.name]])
        columns[field.name] = _read_column(field, own, refusals)
        brought += [(field, other, texts) for other, texts in others.items()]
    for field, other, texts in brought:
        if other.name in columns:
            read = _read_column(other, texts, refusals)
            differs = abs(read - columns[other.name]) > 0
            refusals.add(differs, field.name, disagreement(field, other).reason)
            columns[other.name] = np.fmax(read, columns[other.name])
    results = _results(calculator, calculator.run(columns, refusals), refusals)
    notes = [*sheet.notes, *(f"{text}." for text in unitless)]
    absent = [f"{f.label}: {f.default}" for f in form.fields if f.default and f.name not in stated]
    if absent:
        notes.append(f"Assumed, as they have no column: {'; '.join(absent)}.")
    frame = cells.rename(_out_of_the_way(cells.columns, results.columns)).hstack(results)
    return CohortResult(
        frame, int(np.count_nonzero(refusals.which)), calculator.version, tuple(notes)
    )


def _without_a_unit(form: Form, headings: list[str], stated: set[str]) -> list[str]:
    return [
        f"The column {heading!r} is not read, as it could be in mm or cm: add (mm) or (cm)"
        for field in form.fields
        if field.unit == "mm" and field.name not in stated
        for heading in headings
        if plain(heading) in field.stems
    ]


def _split(field: Field, cells: pl.Series) -> tuple[pl.Series, dict[Field, pl.Series]]:
    """A column's own values, and those that its cells bring for other fields, as 2/14 does."""
    if not field.brings or cells.dtype != pl.String:
        return cells, {}
    parts = {}
    for text in cells.drop_nulls().unique():
        with suppress(FieldError):  # it is refused again when the cell is read
            parts[text] = field.split(text)

    def part(name: str) -> dict[str, str]:
        return {text: found[name] for text, found in parts.items() if name in found}

    others = {
        other: cells.replace_strict(part(other.name), default=None, return_dtype=pl.String)
        for other in field.brings
        if part(other.name)
    }
    return (cells.replace(part(field.name)) if others else cells), others


def _read_column(field: Field, cells: pl.Series, refusals: Refusals) -> np.ndarray:
    """Valid plain numbers pass as they are. Each other spelling is read once, by the field."""
    unit = field.headings.get(plain(cells.name), "")
    values = cells.cast(pl.Float64, strict=False).to_numpy(writable=True)
    is_in_its_unit = unit not in ("cm", "fraction") and (not field.is_share or (values > 1).any())
    is_plain = field.allows(values) & ~np.isnan(values) & is_in_its_unit
    unread = np.flatnonzero(~is_plain)
    if unread.size == 0:
        return values
    texts = cells.gather(unread).cast(pl.String).fill_null("")
    spellings = texts.unique(maintain_order=True)
    indices = texts.cast(pl.Enum(spellings)).to_physical().to_numpy()
    numbers = spellings.str.replace(",", ".").cast(pl.Float64, strict=False).to_numpy()
    is_number = np.isfinite(numbers)
    has_words = any(map(field.is_stated, spellings.filter(~is_number)))
    count = 0 if has_words else int(np.count_nonzero(is_number[indices]))
    distinct = np.union1d(numbers[is_number], values[is_plain] if field.is_share else ())
    column = Column(cells.name, unit, frozenset(distinct.tolist()), count)
    meanings, faults = np.full(len(spellings), np.nan), np.zeros(len(spellings), np.int32)
    limit = len(refusals.errors) + _QUOTED_FAULTS
    for index, spelling in enumerate(spellings):
        try:
            meanings[index] = field.read(field.respell(spelling, column))
        except FieldError as error:
            if len(refusals.errors) == limit and error.reason.code != "fraction_or_percentage":
                template, name = "{field} must be {expected}", setting(field.name)
                unquoted = because("bad_value", template, field=name, expected=field.expected)
                refusals.errors.append(FieldError(field.name, unquoted))
            elif len(refusals.errors) <= limit:
                refusals.errors.append(error)
            faults[index] = len(refusals.errors)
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
