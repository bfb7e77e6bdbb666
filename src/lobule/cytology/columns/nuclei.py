"""The names of Lobule's own measurements of nuclei, which `cells` writes and the tables read."""

MEASUREMENTS = (
    "radius_um", "texture", "perimeter_um", "area_um2", "smoothness", "compactness", "concavity",
    "concave_points", "symmetry", "fractal_dimension",
)  # fmt: skip
SUMMARY_COLUMNS = tuple(
    f"{statistic}_{name}" for statistic in ("mean", "se", "worst") for name in MEASUREMENTS
)
"""The ten means, then the ten standard errors, then the ten worst values."""
