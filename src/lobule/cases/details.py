"""What a user can record about a case, described once for options, forms and reports."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from lobule.cases.dates import read_date
from lobule.clinical.fields import Choice, Field, FieldError, by_field, setting
from lobule.clinical.inputs import AGE, FIELDS, FORMS, PREDICT, SEX
from lobule.clinical.specimen import GROUPS, NEEDLE_SAMPLES, as_meant, fields_for
from lobule.core.reasons import because


@dataclass(frozen=True)
class TextField:
    name: str
    label: str
    max_length: int
    multiline: bool = False


TEXTS = {
    text.name: text
    for text in (
        TextField("name", "Name", 200),
        TextField("patient_id", "Patient or accession number", 100),
        TextField("symptoms", "Symptoms", 20_000, multiline=True),
        TextField("history", "History", 20_000, multiline=True),
        TextField("date", "Date taken", 40),
        TextField("notes", "Notes", 20_000, multiline=True),
        TextField("diagnosis", "Pathologist's diagnosis, in words", 20_000, multiline=True),
    )
}

_VERSION = Field(
    "predict_version",
    "PREDICT version",
    tuple(Choice(version, float(version)) for version in PREDICT.versions),
    advanced=True,
)


def _grouped() -> dict[str, tuple[Field, ...]]:
    groups = {"Patient": [AGE, replace(SEX, advanced=False)]}
    groups |= {title: list(fields) for title, fields in GROUPS.items()}
    seen = {"age_end", "any_age", *(field.name for fields in groups.values() for field in fields)}
    for name, title in {"npi": "Prognosis", "predict": "Prognosis", "gail": "Future risk"}.items():
        fresh = [field for field in FORMS[name].fields if field.name not in seen]
        groups.setdefault(title, []).extend(fresh)
        seen |= {field.name for field in fresh}
    groups["Prognosis"].append(_VERSION)
    # No defaults here: a case must tell what was recorded from what was not.
    return {
        title: tuple(replace(field, required=False, default=None) for field in fields)
        for title, fields in groups.items()
    }


FACT_GROUPS = _grouped()
FACTS = {field.name: field for fields in FACT_GROUPS.values() for field in fields}
OF_THE_PATIENT = frozenset({
    *("name", "patient_id", "symptoms", "history"),
    *(field.name for title in ("Patient", "Future risk") for field in FACT_GROUPS[title]),
})  # fmt: skip
"""The details that a case's specimens share. Each has its own of all the others."""

_LABELS = {name: field.label for name, field in (FIELDS | FACTS | TEXTS).items()} | {
    "mpp": "Microns per pixel",
    "row": "This patient's id or name",
    "author": "Your name",
}


def facts_for(kind: str | None) -> dict[str, Field]:
    """The facts that a specimen of this kind is asked for, with its patient's."""
    titles = ["Patient", "Future risk"] + ([] if kind in NEEDLE_SAMPLES else ["Prognosis"])
    fields = (*fields_for(kind), *(field for title in titles for field in FACT_GROUPS[title]))
    return {field.name: field for field in fields}


def clean_text(text: str) -> str:
    """Without the control characters that would act on a terminal, or that no format can hold."""
    lines = re.sub(r"\r\n?", "\n", text).replace("\ufeff", "")
    return re.sub(r"[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", "\ufffd", lines).strip()


def one_line(text: str) -> str:
    return " ".join(clean_text(text).split())


def read_details(given: Mapping[str, object]) -> dict[str, str | None]:
    """Checked values as they are stored. None stands for a detail that is cleared."""
    details: dict[str, str | None] = {}
    for name, field in TEXTS.items():
        if name in given:
            text = clean_text("" if given[name] is None else str(given[name]))
            if len(text) > field.max_length:
                template = "{field} may have {most:,} characters at most"
                raise FieldError(
                    name, because("too_long", template, field=setting(name), most=field.max_length)
                )
            details[name] = (text if field.multiline else re.sub(r"[\n\t]+", " ", text)) or None
    if written := details.get("date"):
        details["date"] = read_date(written)
    facts = by_field(FACTS.values(), {k: v for k, v in given.items() if k not in TEXTS})
    for name, value in facts.items():
        number = FACTS[name].read(value)
        details[name] = None if math.isnan(number) else FACTS[name].word(number)
    return details


def shown(name: str, value: str) -> str:
    """A stored detail's text."""
    return FACTS[name].show(FACTS[name].read(value)) if name in FACTS else value


def shown_as_edited(name: str, value: str | None) -> str | None:
    """A value in a case's history, which may be about an attachment or follow older rules."""
    try:
        return value and shown(name, value)
    except FieldError:
        return value


def labelled(details: Mapping[str, str]) -> dict[str, tuple[str, str]]:
    """Each detail's label and text, in the order of the form."""
    facts = as_meant(details)
    return {
        name: (as_label(name), shown(name, facts[name])) for name in TEXTS | FACTS if name in facts
    }


def label_of(edited: str, details: Mapping[str, str]) -> str:
    """The label of an entry in a case's history: a detail, or something about an attachment."""
    if edited == "size_mm" and "dcis_size_mm" in as_meant(details).keys() - details.keys():
        edited = "dcis_size_mm"
    return _LABELS.get(edited, edited)


def as_label(name: str) -> str:
    """How the page, the window and the report name a setting."""
    return _LABELS.get(name) or name.replace("_", " ").capitalize()
