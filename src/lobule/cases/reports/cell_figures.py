"""A slide's cells, as every format of report names them."""

from lobule.cases.case import CellMeasures

CAVEATS = (
    "The epithelial share counts benign and malignant epithelium alike. The lymphocyte density is "
    "not the TIL Working Group's score, and the spread of nuclear size is not a grade."
)
COLOUR_KEY = "In the close-ups, lymphocytes are blue, epithelial nuclei yellow and stromal green."
OUTDATED = "The regions have changed since: measure the cells again for figures within tumour."
_CLASSES = {
    "lymphocyte": "Lymphocytes",
    "epithelial": "Epithelial cells",
    "stromal": "Stromal cells",
}
_FIGURES = {
    "examined_mm2": ("Examined for cells", "mm2"),
    **{
        f"{name}_{what}": (label + words, unit)
        for name, label in _CLASSES.items()
        for what, words, unit in (("count", "", ""), ("per_mm2", ", density", "/mm2"))
    },
    "epithelial_share_in_tumour": ("Epithelial share of cells within tumour", "%"),
    "lymphocytes_per_mm2_stroma_in_tumour": ("Lymphocytes in stroma within tumour", "/mm2"),
    "mean_area_um2": ("Epithelial nuclei: mean area", "um2"),
    "worst_area_um2": ("Epithelial nuclei: mean area of the three largest", "um2"),
    "nuclear_area_cv": ("Epithelial nuclei: spread of area (SD over mean)", ""),
}
UNIT_WORDS = {"mm2": " mm²", "/mm2": " per mm²", "um2": " µm²", "%": "%", "": ""}


def cell_figures(cells: CellMeasures) -> dict[str, tuple[float, str]]:
    """By label: the value, and its unit as UCUM spells it."""
    return {
        label: (cells.figures[name] * (100 if unit == "%" else 1), unit)
        for name, (label, unit) in _FIGURES.items()
        if name in cells.figures
    }


def cell_remarks(cells: CellMeasures) -> tuple[str, ...]:
    only_tumour = "Cells were counted within the mapped tumour alone." * (cells.within == "tumour")
    return tuple(filter(None, (only_tumour, OUTDATED * cells.is_outdated, *cells.notes)))
