"""A FHIR R4 bundle that is being filled, and the elements that its resources are made of."""

import re
import uuid
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from lobule.cases.reports.fhir import codes

Resource = dict[str, Any]

_UNITS = {"years": "a"}
_COMPARATORS = {"≤": "<=", "≥": ">="}


def concept(text: str, *known: codes.Code | None) -> Resource:
    return {"coding": [code._asdict() for code in known if code], "text": text}


def answer(text: str) -> Resource:
    return {"valueCodeableConcept": concept(text, codes.ANSWERS.get(text))}


def value(amount: float | str, unit: str = "", sign: str = "") -> Resource:
    if isinstance(amount, str):
        return {"valueString": amount}
    units = {"unit": unit, "system": codes.UCUM, "code": _UNITS.get(unit, unit)} if unit else {}
    comparator = _COMPARATORS.get(sign, sign)
    return {"valueQuantity": {"value": round(amount, 6), "comparator": comparator, **units}}


def components(amounts: Mapping[str, tuple[Any, str]]) -> list[Resource]:
    return [
        {"code": concept(name), **value(amount, unit)}
        for name, (amount, unit) in amounts.items()
        if amount is not None
    ]


def notes(texts: Iterable[str | None]) -> list[Resource]:
    """FHIR reads a note as Markdown, so its marks are escaped."""
    return [{"text": re.sub(r"([\\`*_\[\]<>&#~|])", r"\\\1", text)} for text in texts if text]


class Bundle:
    """The resources of one patient. Adding one returns a reference to it."""

    def __init__(self, details: Mapping[str, str]) -> None:
        self._entries: list[Resource] = []
        self.patient = self.add(
            "Patient",
            identifier=[{"value": details.get("patient_id")}],
            name=[{"text": details.get("name")}],
            gender=details.get("sex", "unknown"),
        )

    def add(self, kind: str, **content: Any) -> Resource:
        key = str(uuid.uuid4())
        resource = {"resourceType": kind, "id": key, **content}
        self._entries.append({"fullUrl": f"urn:uuid:{key}", "resource": resource})
        return {"reference": f"urn:uuid:{key}"}

    def observe(self, code: Resource, status: str, **content: Any) -> Resource:
        return self.add("Observation", status=status, code=code, subject=self.patient, **content)

    def as_json(self) -> bytes:
        """With the resource that was added last, which refers to the others, in front."""
        content = {
            "resourceType": "Bundle",
            "meta": {"security": [codes.RESEARCH._asdict()]},
            "type": "collection",
            "entry": [self._entries[-1], *self._entries[:-1]],
        }
        return msgspec.json.format(msgspec.json.encode(_pruned(content))) + b"\n"


def _pruned(element: Any) -> Any:
    """FHIR allows no null, no empty text, list or object, and in text only ASCII's spaces."""
    if isinstance(element, str):
        return re.sub(r"[^\S\r\n\t]", " ", element)
    if isinstance(element, dict):
        items = {key: _pruned(item) for key, item in element.items()}
        return {key: item for key, item in items.items() if item not in (None, "", [], {})}
    if isinstance(element, list):
        return [item for item in map(_pruned, element) if item not in (None, "", [], {})]
    return element
