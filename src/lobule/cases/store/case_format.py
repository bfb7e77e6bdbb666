"""A case as JSON, and the migrations of its older versions."""

from dataclasses import replace
from typing import Any

import msgspec

from lobule.cases.case import Case
from lobule.core.errors import InputError
from lobule.core.reasons import plain
from lobule.core.versioned import Format

MAX_CASE_BYTES = 12 << 20  # leaves room below MongoDB's 16 MB for a document

_NODE_CODES = {"95": "aspirate", "97": "uncounted", "98": "not-examined", "99": "unknown"}


def _coded_reasons(old: dict[str, Any]) -> dict[str, Any]:
    """Version 1 kept reasons as words, and a registry's codes for nodes as counts."""

    def coded(words: str) -> object:
        return msgspec.to_builtins(plain("stored", words))

    assessment, details = old["assessment"], old["details"]
    assessment["withheld"] = {name: coded(why) for name, why in assessment["withheld"].items()}
    assessment["rules"] = 1
    if details.get("nodes") in _NODE_CODES:
        details["nodes"] = _NODE_CODES[details["nodes"]]
    for finding in (one["finding"] for one in old["attachments"] if one["finding"]):
        finding["why"] = finding["reason"] and coded(finding["reason"])
    return old


def _measures_by_analysis(old: dict[str, Any]) -> dict[str, Any]:
    """Version 3 could hold the figures of one analysis, `cells`, in a shape of their own."""
    versions = (old, *old.get("signatures", ()))
    for finding in (one["finding"] for version in versions for one in version["attachments"]):
        if finding and (cells := finding.pop("cells", None)):
            finding["measures"] = {"cells": cells}
            for region in cells["regions"]:
                names = ("epithelial_share", "lymphocytes_per_mm2_stroma", "nuclear_area_cv")
                region["figures"] = {n: region[n] for n in names if region[n] is not None}
    return old


_OF_THE_PATIENT_IN_VERSION_5 = (
    *("name", "patient_id", "symptoms", "history", "age", "sex", "race", "age_menarche"),
    *("age_first_birth", "n_relatives", "n_biopsies", "atypical_hyperplasia", "prior_cancer"),
    *("hereditary", "chest_radiotherapy"),
)


def _as_one_specimen(old: dict[str, Any]) -> dict[str, Any]:
    """Version 4 had no specimens, and kept a slide's figures within its map's finding."""
    details, signatures = old["details"], old.get("signatures", [])
    for one in (one for version in (old, *signatures) for one in version["attachments"]):
        one["measures"] = (one["finding"] or {}).get("measures", {})
    patient = {name: details.pop(name) for name in _OF_THE_PATIENT_IN_VERSION_5 if name in details}
    specimen = {"number": 1, "details": details, "assessment": old["assessment"]}
    return old | {"patient": patient, "specimens": [specimen | {"signatures": signatures}]}


# Version 3 only adds to version 2: cells, and drawn regions.
_FORMAT = Format(Case, [_coded_reasons, dict, _measures_by_analysis, _as_one_specimen])


def encode(case: Case) -> str:
    if case.is_part:
        raise InputError("one specimen cannot be stored in place of its case")
    document = msgspec.json.encode(case)
    if len(document) > MAX_CASE_BYTES:
        raise InputError(f"case {case.id} would exceed {MAX_CASE_BYTES >> 20} MB: start a new one")
    return document.decode()


def decode(document: str | bytes) -> Case:
    return replace(_FORMAT.read(document, "a stored case"), is_part=False)
