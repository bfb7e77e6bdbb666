"""Which label means malignant. A coding that could be read either way is never guessed."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from lobule.core.errors import InputError, refusal
from lobule.core.labels import BENIGN, MALIGNANT, NO, YES
from lobule.tables.header import name_key
from lobule.tables.layout import Layout

_RECURRED = frozenset({"r", "recur", "recurred", "recurrent", "recurrence", "recurrence-events"})
_NOT_RECURRED = frozenset(
    {"n", "nonrecur", "non-recur", "nonrecurrent", "non-recurrent", "no-recurrence-events"}
    | {"no recurrence"}
)
_PROGNOSIS = re.compile("recur|relaps|surviv|death|dead|died|deceased|alive|prognos|respon|metasta")


@dataclass(frozen=True, eq=False)
class OutcomeColumn:
    positive: str
    negative: str
    is_positive: np.ndarray
    known: np.ndarray
    """Whether each row has a label."""
    is_malignancy: bool
    """False for a prognosis, such as recurrence, which is never called benign or malignant."""


def label_keys(labels: pl.Series) -> pl.Series:
    """Labels as they are compared: "M" equals "m", and "4.0" equals "4"."""
    return labels.str.to_lowercase().str.replace(r"^(-?\d+)[.,]0+$", "$1")


def is_diagnosis(keys: Collection[str]) -> bool:
    return bool(keys) and set(keys) <= MALIGNANT | BENIGN


def is_recurrence(keys: Collection[str]) -> bool:
    return bool(keys) and set(keys) <= _RECURRED | _NOT_RECURRED


def read_outcome(
    labels: pl.Series,
    column: str,
    layout: Layout | None,
    positive: str | None,
    ones_are_positive: bool = False,
) -> OutcomeColumn:
    keys = label_keys(labels)
    spelling = dict(
        pl.DataFrame({"key": keys, "label": labels})
        .drop_nulls()
        .unique("key", keep="first", maintain_order=True)
        .iter_rows()
    )
    shown = ", ".join(f"'{label}'" for label in sorted(spelling.values())[:6])
    shown += ", ..." if len(spelling) > 6 else ""
    if len(spelling) < 2:
        raise InputError(f"column '{column}' holds {shown or 'no labels'}; two classes are needed")
    is_prognosis = not is_diagnosis(spelling) and bool(
        (layout and layout.is_prognosis)
        or is_recurrence(spelling)
        or _PROGNOSIS.search(" ".join([column.lower(), *list(spelling)[:6]]))
    )
    chosen = _evident(set(spelling), column, layout)
    if positive is not None:
        key = label_keys(pl.Series([positive.strip()]))[0]
        if key in BENIGN and not MALIGNANT.isdisjoint(spelling):
            template = "{@positive} takes the label that means malignant, not '{label}'"
            raise refusal("positive_is_benign", template, label=positive)
        synonyms = MALIGNANT if key in MALIGNANT else {key}
        chosen = spelling.keys() & synonyms
        if not chosen:
            template = "{@positive} is '{label}', but column '{column}' holds {labels}"
            raise refusal("no_such_label", template, label=positive, column=column, labels=shown)
    if not chosen and ones_are_positive and spelling.keys() <= YES | NO | {"-1"}:
        # Data sets code malignant as 1 and as 0, so the model will not use that word.
        chosen, is_prognosis = spelling.keys() & YES, True
    if not chosen:
        raise refusal(
            "ambiguous_labels",
            "column '{column}' holds {labels}: say which {meaning} with {@positive}, "
            "or name another column with {@label}",
            column=column,
            labels=shown,
            meaning="is the event to predict" if is_prognosis else "means malignant",
        )
    others = [label for key, label in spelling.items() if key not in chosen]
    if not others:
        raise InputError(f"column '{column}' holds {shown}, one class; two classes are needed")
    return OutcomeColumn(
        positive=spelling[min(chosen)],
        negative=" or ".join(sorted(others)) if len(others) <= 3 else "any other label",
        is_positive=keys.is_in(list(chosen)).fill_null(False).to_numpy(),
        known=keys.is_not_null().to_numpy(),
        is_malignancy=not is_prognosis,
    )


def _evident(keys: set[str], column: str, layout: Layout | None) -> set[str]:
    """The positive labels, where the words, the column's name or the layout leave no doubt."""
    if is_diagnosis(keys):
        return keys & MALIGNANT
    if is_recurrence(keys):
        return keys & _RECURRED
    if keys == {"positive", "negative"}:
        return {"positive"}
    if layout and layout.label_codes and keys == set(layout.label_codes):
        return {layout.label_codes[1]}
    subject = name_key(column).removeprefix("is")
    if keys <= YES | NO and len(subject) > 1 and subject in MALIGNANT | BENIGN:
        return keys & (YES if subject in MALIGNANT else NO)
    return set()
