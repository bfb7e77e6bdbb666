"""Which of a data set's class names mean tumour."""

from collections.abc import Iterable, Sequence

from lobule.core.errors import InputError
from lobule.core.reasons import because
from lobule.inference.card import ModelCard
from lobule.inference.class_names import (
    label_key,
    may_name_tumour,
    names_other_tissue,
    names_tumour,
)

# In labelled data these answer "is it tumour?". A model's card may ask another question.
_YES = {"1", "class1", "positive", "true", "yes"}
_NO = {"0", "class0", "negative", "false", "no"}


def sounds_like_tumour(name: str) -> bool:
    return names_tumour(name) or label_key(name) in _YES


def sounds_like_other(name: str) -> bool:
    return names_other_tissue(name) or label_key(name) in _NO


def names_classes(names: Iterable[str]) -> bool:
    """Whether folders are named like classes. A patient may be called 1, so that is no sign."""
    keys = {label_key(name) for name in names}
    return keys == {"0", "1"} or any(map(sounds_like_tumour, keys - {"1"}))


def tumour_classes(classes: Sequence[str], asked: Sequence[str] = ()) -> tuple[str, ...]:
    """The classes that count as tumour: those `asked` for, or those whose names leave no doubt."""
    known = ", ".join(classes)
    if asked:
        keys = {label_key(name) for name in asked}
        if unknown := keys - {label_key(name) for name in classes}:
            template = "{@tumour} names '{name}', but the classes are {classes}"
            raise InputError(because("unknown_class", template, name=min(unknown), classes=known))
        return tuple(name for name in classes if label_key(name) in keys)
    tumour = tuple(name for name in classes if sounds_like_tumour(name))
    numbered = {name for name in classes if name.isdigit()}
    others = {label_key(name) for name in classes if name not in tumour}
    unplaced = {key for key in others if not sounds_like_other(key)}
    is_doubtful = any(map(may_name_tumour, unplaced))
    # Among 0s and 1s, any other label is a slip or a code of its own.
    if is_doubtful or (unplaced and (numbered or not tumour)):
        template = "which of the classes {classes} is tumour? Name it with {@tumour}"
        raise InputError(because("unclear_classes", template, classes=known))
    return tumour


def tumour_classes_for(
    card: ModelCard, classes: Sequence[str], asked: Sequence[str] = ()
) -> tuple[str, ...]:
    """As `tumour_classes`, but data labelled in the model's own terms is read in those terms."""
    if asked or not {label_key(name) for name in classes} <= set(map(label_key, card.classes)):
        return tumour_classes(classes, asked)
    keys = {label_key(name) for name in card.tumour_classes}
    return tuple(name for name in classes if label_key(name) in keys)


def which_are_tumour(classes: Sequence[str], tumour: Sequence[str]) -> tuple[str, ...]:
    """A note, where there are more classes than the two that every score is about."""
    others = ", ".join(name for name in classes if name not in tumour)
    note = f"Counted as tumour: {', '.join(tumour) or 'none'}. Not tumour: {others or 'none'}."
    return (note,) if len(classes) > 2 else ()
