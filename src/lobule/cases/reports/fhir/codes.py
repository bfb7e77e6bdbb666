"""The standard codes that a bundle uses. A concept with no confirmed code gets text alone.

They are as in HL7's mCODE 4.0.0 and cancer pathology guides, and in the examples of the German
Medical Informatics Initiative.
"""

from typing import NamedTuple


class Code(NamedTuple):
    system: str
    code: str


def _loinc(code: str) -> Code:
    return Code("http://loinc.org", code)


def _snomed(code: str) -> Code:
    return Code("http://snomed.info/sct", code)


def _hl7(system: str, code: str) -> Code:
    return Code(f"http://terminology.hl7.org/CodeSystem/{system}", code)


UCUM = "http://unitsofmeasure.org"
LATERALITY = "http://hl7.org/fhir/us/mcode/StructureDefinition/mcode-laterality-qualifier"

RESEARCH = _hl7("v3-ActReason", "HRESCH")
LABORATORY = _hl7("observation-category", "laboratory")
TISSUE = _hl7("v2-0487", "TISS")
DIAGNOSIS = _hl7("condition-category", "encounter-diagnosis")
CONFIRMED = _hl7("condition-ver-status", "confirmed")
PROVISIONAL = _hl7("condition-ver-status", "provisional")

PATHOLOGY, SYNOPTIC_REPORT = _loinc("LP7839-6"), _loinc("60568-3")
BREAST, BREAST_CANCER = _snomed("76752008"), _snomed("254837009")
SIDES = {"left": _snomed("7771000"), "right": _snomed("24028007")}

FACTS = {
    "size_mm": _loinc("21889-1"),
    "nodes": _loinc("21893-3"),
    "nodes_examined": _loinc("21894-1"),
    "histological_type": _loinc("33731-1"),
    "grade": _loinc("44648-4"),
    "tubule_score": _loinc("85321-8"),
    "nuclear_score": _loinc("44645-0"),
    "mitotic_score": _loinc("85300-2"),
    "lvi": _loinc("59544-7"),
    "margin": _loinc("44669-0"),
    "er": _loinc("85337-4"),
    "pr": _loinc("85339-0"),
    "her2": _loinc("48676-1"),
}
PERCENTAGES = {"er": _loinc("85329-1"), "pr": _loinc("85325-9"), "ki67": _loinc("85330-9")}
HER2_IMMUNOSTAIN = _loinc("85319-2")
ANSWERS = {
    "positive": _loinc("LA6576-8"),
    "low positive": _loinc("LA6576-8"),
    "negative": _loinc("LA6577-6"),
    "Grade 1": _loinc("LA27823-6"),
    "Grade 2": _loinc("LA27824-4"),
    "Grade 3": _loinc("LA27825-1"),
}

AJCC_8 = _snomed("897275008")
STAGING = {
    ("stage", "p"): (_snomed("399588009"), _loinc("21902-2")),
    ("stage", "c"): (_snomed("399537006"), _loinc("21908-9")),
    ("stage", ""): (_snomed("399390009"),),
    ("t", "p"): (_snomed("384625004"), _loinc("21899-0")),
    ("t", "c"): (_snomed("399504009"), _loinc("21905-5")),
    ("t", ""): (_snomed("78873005"),),
    ("n", "p"): (_snomed("371494008"), _loinc("21900-6")),
    ("n", "c"): (_snomed("399534004"), _loinc("21906-3")),
    ("n", ""): (_snomed("277206009"),),
    ("m", "c"): (_snomed("399387003"), _loinc("21907-1")),
    ("m", ""): (_snomed("277208005"),),
}
"""By what is staged, and whether that is pathological, clinical, or not known to be either."""
