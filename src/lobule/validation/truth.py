"""Which slides are positive, and whose they are."""

from collections.abc import Sequence

import numpy as np

from lobule.core.errors import refusal
from lobule.core.labels import BENIGN, NO, label_key
from lobule.core.reasons import because
from lobule.datasets.dataset import patient_key
from lobule.datasets.labels import means_other, means_tumour, tumour_labels
from lobule.tables.header import listed, name_key
from lobule.validation.details import Cells


def read_labels(
    cells: Cells, column: str, positive: str | Sequence[str] | None
) -> tuple[np.ndarray, set[str], str]:
    """Whether each slide is positive, the labels that mean so, and that in words."""
    keys = {cell: label_key(cell) for cell in dict.fromkeys(cells) if cell}
    spelling = {key: cell for cell, key in reversed(keys.items())}
    if not keys:
        raise refusal("no_labels", "column '{column}' holds no labels", column=column)
    asked = [positive] if isinstance(positive, str) else list(map(str, positive or ()))
    if len(asked) == 1 and label_key(asked[0]) not in spelling:
        asked = [name.strip() for name in asked[0].split(",") if name]
    if not asked and name_key(column).removeprefix("is") in BENIGN:
        template = "column '{column}' may mean either: say which are positive with {@positive}"
        raise refusal("ambiguous_labels", template, column=column)
    labels, holder = list(spelling.values()), f"column '{column}'"
    chosen = set(map(label_key, tumour_labels(labels, asked, setting="positive", holder=holder)))
    is_benign = chosen and all(map(means_other, chosen)) and chosen.isdisjoint(NO)
    if is_benign and any(map(means_tumour, labels)):
        template = "{@positive} takes the labels that should be suspicious, not '{label}'"
        raise refusal("positive_is_benign", template, label=spelling[min(chosen)])
    yes, no = (
        listed(sorted(label for key, label in spelling.items() if (key in chosen) == side))
        for side in (True, False)
    )
    words = f"By '{column}', positive: {yes or 'none'}. Negative: {no or 'none'}."
    return np.array([keys.get(cell or "") in chosen for cell in cells]), chosen, words


def read_patients(cells: Cells | None, count: int) -> tuple[np.ndarray, list[str]]:
    """Each slide's patient, as a number. A slide that names none is its own."""
    if cells is None:
        template = (
            "No column is headed as the patients', so each slide counts as one: see {@group}."
        )
        return np.arange(count), [str(because("no_patient", template))]
    numbers: dict[str | int, int] = {}
    keys = (patient_key(cell) if cell else row for row, cell in enumerate(cells))
    patients = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
    note = f"{cells.count(None):,} slide(s) name no patient, and each counts as one."
    return patients, [note] * (None in cells)
