"""Which labels of a data set count as tumour. One that could be on either side is asked about."""

from collections.abc import Iterable, Sequence

from lobule.core.errors import refusal
from lobule.core.labels import MALIGNANT, NO, YES, label_key, names_other_tissue, names_tumour
from lobule.inference.card import ModelCard

# In labelled data these answer "is it tumour?". A model's card may ask another question.
_POSITIVE = YES | {"class1", "positive"}
_NEGATIVE = NO | {"class0", "negative"}
NO_TUMOUR = "none"
_MAX_LISTED = 12


def means_tumour(label: str) -> bool:
    return names_tumour(label) or label_key(label) in _POSITIVE


def means_other(label: str) -> bool:
    return names_other_tissue(label) or label_key(label) in _NEGATIVE


def names_classes(folders: Iterable[str]) -> bool:
    """Whether folders are named like classes. A patient may be called 1 or M: that is no sign."""
    keys = {label_key(name) for name in folders}
    return keys == {"0", "1"} or any(means_tumour(key) for key in keys if len(key) > 1)


def tumour_labels(
    labels: Sequence[str],
    asked: Sequence[str] = (),
    *,
    setting: str = "tumour",
    holder: str = "the data",
) -> tuple[str, ...]:
    """The labels that count as tumour: those `asked` for or, if none leaves doubt, the plain.

    A refusal says that `holder` has the labels, and that the option `setting` chooses among them.
    """
    keys = {label_key(label) for label in labels}
    # Beside 0, a label of -1 is as often "unknown".
    negative = {"-1"} if keys <= {"1", "-1"} else set(filter(means_other, keys))
    shown = ", ".join(f"'{label}'" for label in sorted(labels)[:_MAX_LISTED])
    shown += ", ..." if len(labels) > _MAX_LISTED else ""
    option = "{@" + setting + "}"
    chosen = set() if asked else set(filter(means_tumour, keys))
    if not asked and keys - chosen - negative:
        template = "{holder} holds {labels}: say which are {side} with " + option
        raise refusal("ambiguous_labels", template, holder=holder, labels=shown, side=setting)
    for name in asked:
        key = label_key(name)
        found = keys & (MALIGNANT if key in MALIGNANT else {key})
        if not found and not keys <= negative:  # a wholly benign cohort has none
            template = option + " is '{label}', but {holder} holds {labels}"
            raise refusal("no_such_label", template, label=name, holder=holder, labels=shown)
        chosen |= found
    return tuple(label for label in labels if label_key(label) in chosen)


def has_own_labels(card: ModelCard, labels: Iterable[str]) -> bool:
    """Whether every label is one of a model's classes."""
    return set(map(label_key, labels)) <= set(map(label_key, card.classes))


def tumour_labels_to_train(
    labels: Sequence[str], asked: Sequence[str], start: ModelCard | None
) -> tuple[str, ...]:
    """The tumour classes of a new model, which may be adapted from `start`.

    It has none if "none" is asked for, or if no label is a word for tumour or for other tissue.
    """
    if list(map(label_key, asked)) == [NO_TUMOUR] and NO_TUMOUR not in map(label_key, labels):
        return ()
    is_known = start and has_own_labels(start, labels)
    if not (asked or is_known or any(means_tumour(one) or means_other(one) for one in labels)):
        return ()
    return tumour_labels_for(start, labels, asked) if start else tumour_labels(labels, asked)


def tumour_labels_for(
    card: ModelCard, labels: Sequence[str], asked: Sequence[str] = ()
) -> tuple[str, ...]:
    """The labels that count as tumour. Data labelled in a model's own classes follows its card."""
    if asked or not has_own_labels(card, labels):
        return tumour_labels(labels, asked)
    keys = set(map(label_key, card.tumour_classes))
    return tuple(label for label in labels if label_key(label) in keys)


def sides_note(labels: Sequence[str], tumour: Sequence[str]) -> tuple[str, ...]:
    """A note on which labels count as tumour, unless there is one on each side, or only tumour."""
    others = ", ".join(label for label in labels if label not in tumour)
    note = f"Counted as tumour: {', '.join(tumour) or 'none'}. Not tumour: {others or 'none'}."
    return (note,) if len(labels) > 2 or not tumour else ()
