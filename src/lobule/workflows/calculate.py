"""Run a calculator on a table of patients."""

import os

from lobule.clinical import calculator
from lobule.clinical.cohort import CohortResult, calculate_cohort
from lobule.tables.sheet import read_sheet


def calculate_table(
    name: str, source: str | os.PathLike[str] | bytes, version: str | None = None, **for_all: object
) -> CohortResult:
    """`for_all` are inputs that have no column, and hold for every row."""
    chosen = calculator(name, version)
    headings = [spelling for field in chosen.form.fields for spelling in field.spellings]
    return calculate_cohort(
        chosen, read_sheet(source, expected=headings, keep_ragged=True), for_all
    )
