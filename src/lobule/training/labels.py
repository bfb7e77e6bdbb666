"""Which of a data set's class names mean tumour."""

import re
from collections.abc import Iterable, Sequence

from lobule.core.errors import InputError
from lobule.inference.card import ModelCard

_TUMOUR = {
    "1", "class1", "cancer", "carcinoma", "idc", "invasive", "invasive carcinoma", "malignant",
    "positive", "tumor", "tumour", "true", "yes",
}  # fmt: skip
_OTHER = {
    "0", "class0", "adipose", "benign", "fat", "healthy", "immune cells", "necrosis", "negative",
    "no", "false", "non idc", "non tumor", "non tumour", "normal", "not tumor", "not tumour",
    "other", "stroma",
}  # fmt: skip
# Such a class might be tumour too, or hold some, so it is never silently counted as not tumour.
_DOUBTFUL = re.compile(
    r"tumo|cancer|carcin|malign|invas|metast|neopla|lobular|suspic|uncertain|unsure|unknown"
    r"|unlabel|\b(idc|ilc)\b"
)
_DENIAL = re.compile(r"(no|non|not) ?(tumo|cancer|carcin|malign|invas|idc|neopla)")


def label_key(name: str) -> str:
    """`Non-Tumor` and `non_tumor` are one class."""
    return " ".join(name.casefold().replace("_", " ").replace("-", " ").split())


def sounds_like_tumour(name: str) -> bool:
    return label_key(name) in _TUMOUR


def names_classes(names: Iterable[str]) -> bool:
    """Whether folders are named like classes. A patient may be called 1, so that is no sign."""
    keys = {label_key(name) for name in names}
    return keys == {"0", "1"} or bool(keys & _TUMOUR - {"1"})


def tumour_classes(classes: Sequence[str], asked: Sequence[str] = ()) -> tuple[str, ...]:
    """The classes that count as tumour: those `asked` for, or those whose names leave no doubt."""
    known = ", ".join(classes)
    if asked:
        keys = {label_key(name) for name in asked}
        if unknown := keys - {label_key(name) for name in classes}:
            raise InputError(f"--tumour names '{min(unknown)}', but the classes are {known}")
        return tuple(name for name in classes if label_key(name) in keys)
    tumour = tuple(name for name in classes if sounds_like_tumour(name))
    numbered = {name for name in classes if name.isdigit()}
    unplaced = {label_key(name) for name in classes} - _TUMOUR - _OTHER
    is_doubtful = any(_DOUBTFUL.search(key) and not _DENIAL.match(key) for key in unplaced)
    # Among 0s and 1s, any other label is a slip or a code of its own.
    if is_doubtful or (unplaced and (numbered or not tumour)):
        raise InputError(f"which of the classes {known} is tumour? Name it with --tumour")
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
