"""Every answer that a model, a pathologist or a case can give. The values are stored."""

from enum import StrEnum


class Answer(StrEnum):
    SUSPICIOUS = "suspicious"
    NOT_SUSPICIOUS = "not_suspicious"
    MALIGNANT = "malignant"
    BENIGN = "benign"
    POSITIVE = "positive"
    """This and `NEGATIVE` are for a table model whose classes are not malignant and benign."""
    NEGATIVE = "negative"
    INDETERMINATE = "indeterminate"
    DISAGREE = "disagree"
    CANNOT_ASSESS = "cannot_assess"
    NOT_ASSESSED = "not_assessed"
    NO_DECISION = "no_decision"
    """From a model that tells classes apart, and does not say whether tissue is tumour."""
