"""Which slides are positive, and whose they are."""

from collections.abc import Sequence

import numpy as np

from lobule.core.errors import refusal
from lobule.core.reasons import because
from lobule.inference.class_names import label_key
from lobule.tables.header import listed, name_key
from lobule.tables.outcome import BENIGN, MALIGNANT
from lobule.training.items import patient_key, whole_number
from lobule.training.labels import sounds_like_other, sounds_like_tumour
from lobule.validation.details import Cells


def key_of(label: str) -> str:
    return label_key(whole_number(label)) or label


def read_labels(
    cells: Cells, column: str, positive: str | Sequence[str] | None
) -> tuple[np.ndarray, set[str], str]:
    """Whether each slide is positive, the labels that mean so, and that in words."""
    keys = {cell: key_of(cell) for cell in dict.fromkeys(cells) if cell}
    spelling = {key: cell for cell, key in reversed(keys.items())}
    shown = listed(f"'{label}'" for label in sorted(spelling.values()))
    if not keys:
        raise refusal("no_labels", "column '{column}' holds no labels", column=column)
    plain_yes = {key for key in spelling if sounds_like_tumour(key) or key in MALIGNANT}
    plain_no = {key for key in spelling if sounds_like_other(key) or key in BENIGN}
    if not positive:
        chosen = plain_yes
        if spelling.keys() - plain_yes - plain_no or name_key(column).removeprefix("is") in BENIGN:
            template = "column '{column}' holds {labels}: say which are positive with {@positive}"
            raise refusal("ambiguous_labels", template, column=column, labels=shown)
    else:
        asked = [positive] if isinstance(positive, str) else list(positive)
        if len(asked) == 1 and key_of(asked[0]) not in spelling:
            asked = asked[0].split(",")
        chosen = set()
        for name in map(str, asked):
            key = key_of(name.strip())
            found = spelling.keys() & (MALIGNANT if key in MALIGNANT else {key})
            if not found and plain_no != spelling.keys():  # a wholly benign cohort has none
                template = "{@positive} is '{label}', but column '{column}' holds {labels}"
                raise refusal("no_such_label", template, label=name, column=column, labels=shown)
            chosen |= found
        if chosen and chosen <= plain_no and plain_yes and not chosen & {"0", "false", "no"}:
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
