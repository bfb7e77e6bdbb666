"""The Nottingham scores that follow from measurements, and the grade that follows from scores."""

import numpy as np

SCORES = ("tubule_score", "nuclear_score", "mitotic_score")


def mitotic_limits(field_diameter_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The highest counts that score 1 and 2. This reproduces every row of the published table."""
    tabled_mm = np.floor(field_diameter_mm * 100 + 0.5 + 1e-9) / 100
    area_mm2 = 10 * np.pi * (tabled_mm / 2) ** 2
    return np.floor(3.65 * area_mm2), np.floor(7.3 * area_mm2)


def tubule_score(share: np.ndarray) -> np.ndarray:
    return np.select([share > 75, share >= 10, share < 10], [1, 2, 3], np.nan)


def mitotic_score(count: np.ndarray, field_diameter_mm: np.ndarray) -> np.ndarray:
    low, high = mitotic_limits(field_diameter_mm)
    return np.select([count <= low, count <= high, count > high], [1, 2, 3], np.nan)


def grade_of(total: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(total), np.nan, 1.0 + (total > 5) + (total > 7))
