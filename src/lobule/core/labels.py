"""The one vocabulary of labels: what a class's name says, in tables, images and model cards."""

import re
import unicodedata

MALIGNANT = frozenset(
    {"m", "malignant", "malign", "maligno", "maligna", "maligne", "malin", "cancer", "carcinoma"}
)
BENIGN = frozenset({"b", "benign", "benigno", "benigna", "benigne", "benin", "bénin"})
YES = frozenset({"1", "true", "yes", "y"})
NO = frozenset({"0", "false", "no", "n"})

_TUMOUR = MALIGNANT | {
    "idc", "invasive", "invasive carcinoma", "metastases", "metastasis", "tumor", "tumour",
}  # fmt: skip
# In situ, atypical and borderline lesions are in neither set: their side is the user's to choose.
_OTHER_TISSUE = BENIGN | {
    "adenosis", "adipose", "background", "blood", "debris", "fat", "fibroadenoma", "fibrosis",
    "glass", "healthy", "immune cells", "inflammation", "lymphocytes", "muscle", "necrosis",
    "nerve", "normal", "other", "stroma", "vessel", "vessels",
}  # fmt: skip
_DENIAL = re.compile(r"(no|non|not) ?((tumo|cancer|carcinom|malign|neopla)\w*|idc)")
_SAYS_NO_MORE = re.compile(r" (tissue|cells|seen|found)$")
_SEPARATOR = re.compile(r"_|(?<=[^\W_])-+(?=[^\W_])|\s-+\s")


def whole_number(text: str) -> str:
    """The text without the decimals that a spreadsheet adds, which saves 1 as 1.0 or 1,0."""
    return re.sub(r"^([-+]?\d+)[.,]0+$", r"\1", text)


def label_key(label: str) -> str:
    """A label as it is compared: `Non-Tumor` is `non_tumor`, but -1 is not 1, nor `ER-` `ER`."""
    text = unicodedata.normalize("NFKC", label).strip().casefold().replace("−", "-")
    text = re.sub(r"^\+(?=\d+$)|(?<=\w)\.$", "", whole_number(text))
    return " ".join(_SEPARATOR.sub(" ", text).split()) or text


def names_tumour(label: str) -> bool:
    """Whether the label is a plain word for malignant tissue."""
    return label_key(label) in _TUMOUR


def names_other_tissue(label: str) -> bool:
    """Whether the label is a plain word for tissue that holds no carcinoma."""
    key = _SAYS_NO_MORE.sub("", label_key(label))
    return not _OTHER_TISSUE.isdisjoint((key, label_key(label))) or bool(_DENIAL.fullmatch(key))
