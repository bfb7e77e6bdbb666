"""The tables that `lobule cells` writes. They resemble WDBC, and must never be taken for it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from lobule.cytology.nuclear_columns import MEASUREMENTS, SUMMARY_COLUMNS
from lobule.tables.assignment import assign_roles
from lobule.tables.manifest import PATIENT_NAMES
from lobule.tables.sheet import Sheet
from lobule.tables.table import Table

_IN_MICRONS = frozenset(name for name in SUMMARY_COLUMNS if "_um" in name)
_OF_A_NUCLEUS = frozenset(name for name in MEASUREMENTS if "_um" in name)
_BOOKKEEPING = ("file", "reason", "notes", "folder", "path")
_OF_THE_PICTURE = (
    "mpp", "examined_mm2", "cells", "lymphocyte_count", "epithelial_count", "stromal_count",
    "lymphocyte_per_mm2", "epithelial_per_mm2", "stromal_per_mm2", "tumour_mm2",
    "epithelial_share_in_tumour", "lymphocytes_per_mm2_stroma_in_tumour", "nuclear_area_cv",
)  # fmt: skip


def is_summary(columns: Iterable[str]) -> bool:
    return any(name.lower() in _IN_MICRONS for name in columns)


def is_own_measurement(columns: Sequence[str]) -> bool:
    """Whether they are a summary's, or those of a table with a row for each nucleus."""
    return is_summary(columns) or sum(name.lower() in _OF_A_NUCLEUS for name in columns) > 1


def summary_table(
    sheet: Sheet, chosen: Sequence[str], label: str | None, group: str | None
) -> Table:
    """The features are the thirty measurements, unless others are chosen."""

    def present(names: Iterable[str]) -> list[str]:
        return list(filter(None, map(sheet.find, names)))

    measured, counted = present(SUMMARY_COLUMNS), present(_OF_THE_PICTURE)
    aside = [*present(_BOOKKEEPING), *counted, *measured]
    table = assign_roles(sheet, label, group, chosen or measured, aside=aside)
    # Rows of one id stay in one fold, and two patients' folders may each hold a "1.png".
    files = present(("file", "path"))
    unique = (name for name in files if not sheet.cells[name].is_duplicated().any())
    return replace(
        table,
        id_name=next(unique, table.id_name),
        group_name=table.group_name or sheet.find(*PATIENT_NAMES),
        reason_name=sheet.find("reason"),
        unused=(*counted, *table.unused),
    )


def means_and_errors(features: Sequence[str]) -> list[tuple[str, str]]:
    named = {name.lower(): name for name in features}
    pairs = ((named.get(f"mean_{name}"), named.get(f"se_{name}")) for name in MEASUREMENTS)
    return [(mean, error) for mean, error in pairs if mean and error]
