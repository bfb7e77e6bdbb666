"""The tables that `lobule cells` writes. They resemble WDBC, and must never be taken for it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from lobule.core.errors import refusal
from lobule.cytology.columns.nuclei import MEASUREMENTS, SUMMARY_COLUMNS
from lobule.datasets.manifest import PATIENT_NAMES
from lobule.tables.header import name_key
from lobule.tables.roles import assign_roles
from lobule.tables.sheet import Sheet
from lobule.tables.table import Table

_IN_MICRONS = frozenset(name_key(name) for name in SUMMARY_COLUMNS if "_um" in name)
_OF_A_NUCLEUS = frozenset(name_key(name) for name in MEASUREMENTS if "_um" in name)
_BOOKKEEPING = ("file", "reason", "notes", "folder", "path")
_OF_THE_PICTURE = (
    "mpp", "examined_mm2", "cells", "lymphocyte_count", "epithelial_count", "stromal_count",
    "lymphocyte_per_mm2", "epithelial_per_mm2", "stromal_per_mm2", "tumour_mm2",
    "epithelial_share_in_tumour", "lymphocytes_per_mm2_stroma_in_tumour", "nuclear_area_cv",
)  # fmt: skip
_OF_TILES = (
    "tile_px",
    "level0_px",
    "tile_mpp",
    "tiles",
    "features",
    "precision",
    "synthetic",
    "mpp",
)


def is_tile_summary(columns: Iterable[str]) -> bool:
    """Whether the columns are those of the summary that `lobule tiles` writes."""
    return len(_keys(columns) & _keys(_OF_TILES[:3])) > 1


def tile_summary_table(
    sheet: Sheet, chosen: Sequence[str], label: str | None, group: str | None
) -> Table:
    """Only what its manifest added can be a feature: the rest tells how a slide was scanned."""
    aside = list(filter(None, map(sheet.find, (*_OF_TILES, *_BOOKKEEPING))))
    table = assign_roles(sheet, label, group, chosen, aside=aside)
    if not table.sources or not set(aside).isdisjoint(chosen):
        raise refusal(
            "tile_summary",
            "it is the summary of lobule tiles, whose columns count tiles and measure no tissue: "
            "to learn from the embeddings, give its folder to lobule learn",
        )
    return table


def is_summary(columns: Iterable[str]) -> bool:
    """Whether the columns are those of the summary that `lobule cells` writes."""
    return not _IN_MICRONS.isdisjoint(_keys(columns))


def is_own_measurement(columns: Sequence[str]) -> bool:
    """Whether the columns are a summary's, or those of a table with a row for each nucleus."""
    return is_summary(columns) or len(_OF_A_NUCLEUS & _keys(columns)) > 1


def _keys(columns: Iterable[str]) -> set[str]:
    """A unit in brackets is a remark on a Wisconsin heading, and no part of a name of Lobule's."""
    return {name_key(name.partition("(")[0].partition("[")[0]) for name in columns}


def summary_table(
    sheet: Sheet, chosen: Sequence[str], label: str | None, group: str | None
) -> Table:
    """A summary as a table, whose features are the thirty measurements unless others are chosen."""

    def present(names: Iterable[str]) -> list[str]:
        return list(filter(None, map(sheet.find, names)))

    measured, counted = present(SUMMARY_COLUMNS), present(_OF_THE_PICTURE)
    aside = [*present(_BOOKKEEPING), *counted, *measured]
    table = assign_roles(sheet, label, group, chosen or measured, aside=aside)
    # Rows of one id stay in one fold, and two patients' folders may each hold a "1.png".
    files = present(("file", "folder", "path"))
    unique = (name for name in files if not sheet.cells[name].drop_nulls().is_duplicated().any())
    return replace(
        table,
        id_name=next(unique, table.id_name),
        group_name=table.group_name or sheet.find(*PATIENT_NAMES),
        reason_name=sheet.find("reason"),
        unused=(*counted, *table.unused),
    )


def means_and_errors(features: Sequence[str]) -> list[tuple[str, str]]:
    """Each pair of features that are one measurement's mean and standard error."""
    named = {name_key(name): name for name in features}
    pairs = (
        (named.get(f"mean{key}"), named.get(f"se{key}")) for key in map(name_key, MEASUREMENTS)
    )
    return [(mean, error) for mean, error in pairs if mean and error]
