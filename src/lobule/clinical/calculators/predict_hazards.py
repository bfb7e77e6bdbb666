"""The fitted equations of PREDICT Breast 2.2 and 3.1, as the Winton Centre's R code gives them."""

from dataclasses import dataclass

import numpy as np

from lobule.clinical.inputs import MICRO, UNKNOWN_MARKER
from lobule.clinical.refusals import Columns

YEARS = np.arange(1.0, 16)[:, None]
DIAGNOSIS_YEAR = 17  # the authors fix it at 2017; a later year would extrapolate their trend

# In ER-positive disease, version 3 lets the effect of HER2 fade over ten years.
_HER2_POSITIVE = np.pad([0.608, 0.532, 0.457, 0.382, 0.307, 0.231, 0.156, 0.081, 0.006], (0, 6))
_HER2_NEGATIVE = np.pad([-0.053, -0.046, -0.040, -0.033, -0.027, -0.020, -0.014, -0.007], (0, 7))


@dataclass(frozen=True)
class Hazards:
    """Hazards of death after surgery alone, by year (rows) and patient (columns)."""

    breast_index: np.ndarray  # in the first year
    other_index: np.ndarray
    breast: np.ndarray  # within each year
    other: np.ndarray  # cumulative


def _marker(status: np.ndarray, positive: float, negative: float) -> np.ndarray:
    return positive * (status == 1) + negative * (status == 0)


def _shared_terms(given: Columns) -> tuple[np.ndarray, ...]:
    """Nodes, grade, screen detection and the Ki-67 term."""
    return (
        np.where((given["nodes"] == 1) & (given["deposit"] == MICRO), 0.5, given["nodes"]),
        np.where(given["grade"] == UNKNOWN_MARKER, 2.13, given["grade"]),
        np.where(given["detection"] == 2, 0.204, given["detection"]),
        _marker(given["ki67"], 0.14904, -0.11333),
    )


def _yearly(log_cumulative: np.ndarray) -> np.ndarray:
    return np.diff(np.exp(log_cumulative), axis=0, prepend=0)


def version_2(given: Columns) -> Hazards:
    nodes, grade, screened, ki67 = _shared_terms(given)
    x, size, t = given["age"] / 10, given["size_mm"] / 100, YEARS
    log_nodes = np.log((nodes + 1) / 10)
    er_positive = (
        34.53642 * (x**-2 - 0.0287449295)
        - 34.20342 * (x**-2 * np.log(x) - 0.0510121013)
        + 0.7530729 * (np.log(size) + 1.545233938)
        + 0.7060723 * (log_nodes + 1.387566896)
        + 0.746655 * grade
        - 0.22763366 * screened
        + ki67
    )
    er_negative = (
        0.0089827 * (given["age"] - 56.3254902)
        + 2.093446 * (np.sqrt(size) - 0.5090456276)
        + 0.6260541 * (log_nodes + 1.086916249)
        + 1.129091 * (grade >= 2)
    )
    er = given["er"] == 1
    index = np.where(er, er_positive, er_negative) + _marker(given["her2"], 0.2413, -0.0762)
    baseline = np.where(
        er,
        _yearly(0.7424402 - 7.527762 / np.sqrt(t) - 1.812513 * np.log(t) / np.sqrt(t)),
        _yearly(-1.156036 + 0.4707332 / t**2 - 3.51355 / t),
    )
    other_index = 0.0698252 * (x**2 - 34.23391957)
    other_baseline = np.exp(-6.052919 + 1.079863 * np.log(t) + 0.3255321 * np.sqrt(t))
    return Hazards(
        index, other_index, baseline * np.exp(index), other_baseline * np.exp(other_index)
    )


def version_3(given: Columns) -> Hazards:
    nodes, grade, screened, ki67 = _shared_terms(given)
    a, s, her2 = (given["age"] - 24) / 100, YEARS / 10, given["her2"]
    er_positive = (
        0.1958986203588129 / np.sqrt(a)
        + 2.929125051895787 * a**2
        + 2.27417420673498 * (1 - np.exp(-given["size_mm"] / 20))
        + 0.6724828209061207 * np.log(nodes + 1)
        + 0.7050339629739382 * grade
        - 0.32039363353015476 * screened
        - 0.048251370712776756 * DIAGNOSIS_YEAR
        + ki67
        + _marker(given["pr"], -0.0619, 0.2624)
    )
    er_negative = (
        1.7560679383953317 * a
        + 4.555274634880487 * a * np.log(a)
        + 0.7443277265210039 * np.log(given["size_mm"])
        + 0.6308590364310884 * np.log(nodes + 1)
        + 0.3462287839000938 * grade
        - 0.2110969326598672 * screened
        - 0.045504610416172736 * DIAGNOSIS_YEAR
        + _marker(her2, 0.2316, -0.08589)
        + _marker(given["pr"], -0.2231, 0.0296)
    )
    er = given["er"] == 1
    index = np.where(er, er_positive, er_negative) - np.log(0.31 + 0.69 * 0.82)
    other_index = (
        a**3 * (4.211443507724736 - 31.41202815365277 * np.log(a))
        - 0.021186462111818898 * DIAGNOSIS_YEAR
        + np.log(np.where(given["smoker"] == 1, 1.25, 1) / 1.025)
        - np.log(0.31 + 0.69 * 1.02**2)
    )
    # Four courses over time: ER positive with HER2 negative, positive or unknown; ER negative.
    course = np.select([~er, her2 == 0, her2 == 1], [3, 0, 1], 2)
    fading = np.column_stack([_HER2_NEGATIVE, _HER2_POSITIVE, np.zeros((15, 2))])
    baselines = np.where(
        np.arange(4) < 3,
        _yearly(-2.3193510039281637 - (3.622538332641392 + 0.542240944493945 * np.log(s)) / s**0.5),
        _yearly(-3.0153139765165835 - (0.5755380524044251 + 0.1028439317178058 * np.log(s)) / s),
    )
    other = np.exp(-4.845654758283992 + 1.341348310005262 * np.log(s) + 0.49539394353046057 * s)
    return Hazards(
        index + fading[0, course],
        other_index,
        (baselines * np.exp(fading)).take(course, axis=1) * np.exp(index),
        other * np.exp(other_index),
    )
