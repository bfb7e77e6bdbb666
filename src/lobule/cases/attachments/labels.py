"""What a slide's label says: its block, its stain and its role."""

import re
from dataclasses import replace
from pathlib import Path

from lobule.cases.attachment import H_AND_E, STAINS, Attachment
from lobule.cases.case import Case
from lobule.cases.changes import Edit, with_attachment
from lobule.cases.details import one_line
from lobule.clinical.fields import FieldError, one_of
from lobule.core.errors import InputError
from lobule.core.reasons import because

MAX_BLOCK_LETTERS = 20
_STAIN_SPELLINGS = {
    H_AND_E: ("H and E", "HandE", "H+E", "haematoxylin and eosin", "hematoxylin and eosin"),
    "er": ("oestrogen receptor", "estrogen receptor"),
    "pr": ("PgR", "progesterone receptor"),
    "ki67": ("MIB1",),
}
STAIN = one_of(
    "stain",
    "Stain",
    *((word, label, *_STAIN_SPELLINGS.get(word, ())) for word, label in STAINS.items()),
    help="H&E is searched for carcinoma, and ER, PR and Ki-67 are scored. Others are read by eye.",
)
ROLE = one_of(
    "role",
    "Role",
    ("tumour", "", "tumor"),
    ("margin", "", "margins"),
    ("node", "", "nodes", "lymph node"),
    help="No model is run on a node.",
)

_IN_A_NAME = {
    "stain": {
        H_AND_E: r"h ?& ?e|he",
        "er": r"er",
        "pr": r"pg?r",
        "ki67": r"ki ?67|mib ?1",
        "her2": r"her ?2",
        "other": r"p63|p53|ck ?\d+|ae1|sma|e ?cad(?:herin)?|gata ?3",
    },
    "role": {
        "tumour": r"tumou?r",
        "margin": r"margins?|shave",
        "node": r"(?:s?ln|nodes?|sentinel)\d*",
    },
}
# An accession number, such as H26-0412, starts as a block does.
_BLOCK_IN_A_NAME = r"\b(?!P[56]3)[A-Z]\d{1,2}\b(?! ?\d{3})"


def labels_in_name(name: str) -> dict[str, str]:
    """What a file's name, such as "H26-0412 A3 Ki-67.svs", says beyond doubt."""
    words = re.sub(r"(?:[^\w&]|_)+", " ", Path(name).stem)
    labels = {}
    for label, patterns in _IN_A_NAME.items():
        found = [word for word, one in patterns.items() if re.search(rf"(?i)\b({one})\b", words)]
        if len(found) == 1:
            labels[label] = found[0]
    if len(blocks := re.findall(_BLOCK_IN_A_NAME, words)) == 1:
        labels["block"] = blocks[0]
    return labels


def read_labels(block: str | None, stain: str | None, role: str | None) -> dict[str, str | None]:
    """Those that were given, as they are stored. A blank clears one."""
    labels: dict[str, str | None] = {}
    if block is not None:
        if len(block := one_line(block)) > MAX_BLOCK_LETTERS:
            template = "{@block} may have {most} characters at most"
            raise FieldError("block", because("too_long", template, most=MAX_BLOCK_LETTERS))
        labels["block"] = block or None
    for field, value, blank in ((STAIN, stain, H_AND_E), (ROLE, role, None)):
        if value is not None:
            labels[field.name] = field.word(field.read(value)) if field.is_stated(value) else blank
    return labels


def with_labels(one: Attachment, labels: dict[str, str | None]) -> Attachment:
    """What was found goes if the slide now gets another analysis, or none."""
    if labels and not one.is_tissue:
        raise InputError("a table of cytology has no block, stain or role")
    after = replace(
        one,
        block=labels.get("block", one.block),
        stain=labels.get("stain") or one.stain,
        role=labels.get("role", one.role),
    )
    if (after.stain, after.is_read_by_eye) == (one.stain, one.is_read_by_eye):
        return after
    return replace(after, finding=None, measures={})


def label_edits(before: Attachment, after: Attachment) -> dict[str, tuple[str | None, str | None]]:
    pairs = {
        "block": (before.block, after.block),
        "stain": (STAINS[before.stain], STAINS[after.stain]),
        "role": (before.role, after.role),
    }
    return {f"{after.label} {name}": (old, new) for name, (old, new) in pairs.items() if old != new}


def relabelled(
    number: int, labels: dict[str, str | None], specimen: int | None, case: Case
) -> Edit | None:
    """The case with an attachment under these labels, and in that specimen."""
    one = case.attachment(number)
    after = with_labels(one, labels)
    edits = label_edits(one, after)
    if specimen not in (None, one.specimen):
        after = replace(after, specimen=case.specimen(specimen or 0).only.number)
        edits[f"{one.label} specimen"] = (str(one.specimen), str(specimen))
    if one.is_analysed and not after.is_analysed:
        edits[one.label] = ("its results and verdicts", None)
    return Edit(with_attachment(case, after), "labelled", edits) if edits else None
