"""Which of a data set's class names mean tumour."""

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
    if numbered - {"0", "1"} or not (tumour or {label_key(name) for name in classes} <= _OTHER):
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
