"""A slide's cells in sentences, for every place that shows them."""

from lobule.cells.summary import CellSummary
from lobule.core.answers import Answer


def sentences(summary: CellSummary) -> list[str]:
    overall, tumour = summary.overall, summary.tumour
    if overall is None:
        return [f"Cannot assess: {summary.why}."]
    classes = ", ".join(f"{count:,} {name}" for name, count in overall.by_class.items())
    where = f"{overall.area_mm2:.3g} mm² of {summary.provenance.within}"
    lines = [f"{overall.cells:,} nuclei in {where}: {classes}."]
    if summary.nuclei:
        lines.append(
            f"Epithelial nuclei: mean area {summary.nuclei['mean_area_um2']:.1f} µm², "
            f"spread (SD over mean) {overall.nuclear_area_cv:.2f}."
        )
    if tumour and tumour.cells:
        density = tumour.lymphocytes_per_mm2_stroma
        lymphocytes = "too little stroma for a lymphocyte density"
        if density is not None:
            lymphocytes = f"{density:,.0f} lymphocytes per mm² of stroma"
        lines.append(
            f"Within {tumour.area_mm2:.3g} mm² of tumour: {tumour.epithelial_share:.0%} of cells "
            f"are epithelial; {lymphocytes}."
        )
    elif not tumour:
        is_clear = summary.map_decision is Answer.NOT_SUSPICIOUS
        why = "the map is not suspicious" if is_clear else "the picture could not be mapped"
        lines.append(f"No figures within tumour: {why}.")
    return lines
