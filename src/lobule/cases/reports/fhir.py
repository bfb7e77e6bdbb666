"""A report as a FHIR R4 bundle. A concept with no confirmed standard code gets text alone."""

import re
import uuid
from typing import Any

import msgspec

from lobule import __version__
from lobule.cases.attachment import Attachment, Finding, Measures
from lobule.cases.case import Case
from lobule.cases.details import FACTS, as_label, labelled
from lobule.cases.reports.blocks import Document
from lobule.cases.reports.document import SYNTHETIC, next_steps
from lobule.cases.signing import Standing
from lobule.cases.wording import caveats_of, describe_finding, headline_of, is_overruled, wording_of
from lobule.clinical.calculation import Calculation
from lobule.clinical.markers import Marker, in_words
from lobule.clinical.specimen import as_meant

Resource = dict[str, Any]

_LOINC = "http://loinc.org"
_UCUM = "http://unitsofmeasure.org"
_RESEARCH = {"system": "http://terminology.hl7.org/CodeSystem/v3-ActReason", "code": "HRESCH"}
_STATUSES = {"signed": "final", "amended": "amended"}
_UNITS = {"years": "a"}
_GRADE = "44648-4"
_FACT_CODES = {
    "size_mm": "21889-1",
    "nodes": "21893-3",
    "nodes_examined": "21894-1",
    "histological_type": "33731-1",
    "grade": _GRADE,
    "tubule_score": "85321-8",
    "nuclear_score": "44645-0",
    "mitotic_score": "85300-2",
    "lvi": "59544-7",
    "margin": "44669-0",
    "er": "85337-4",
    "pr": "85339-0",
    "her2": "48676-1",
}
_PERCENTAGE_CODES = {"er": "85329-1", "pr": "85325-9", "ki67": "85330-9"}
_ANSWER_CODES = {
    "positive": "LA6576-8",
    "low positive": "LA6576-8",
    "negative": "LA6577-6",
    "Grade 1": "LA27823-6",
    "Grade 2": "LA27824-4",
    "Grade 3": "LA27825-1",
}


def _concept(text: str, loinc: str | None = None) -> Resource:
    return {"coding": [{"system": _LOINC, "code": loinc}] if loinc else None, "text": text}


def _answer(text: str) -> Resource:
    return {"valueCodeableConcept": _concept(text, _ANSWER_CODES.get(text))}


def _value(value: float | str, unit: str = "", comparator: str = "") -> Resource:
    if isinstance(value, str):
        return {"valueString": value}
    units = {"unit": unit, "system": _UCUM, "code": _UNITS.get(unit, unit)} if unit else {}
    return {"valueQuantity": {"value": round(value, 6), "comparator": comparator, **units}}


def _components(values: dict[str, tuple[Any, str]]) -> list[Resource]:
    return [
        {"code": _concept(name), **_value(value, unit)}
        for name, (value, unit) in values.items()
        if value is not None
    ]


def _pruned(value: Any) -> Any:
    """FHIR allows no null, no empty text, list or object, and in text only ASCII's spaces."""
    if isinstance(value, str):
        return re.sub(r"[^\S\r\n\t]", " ", value)
    if isinstance(value, dict):
        items = {key: _pruned(item) for key, item in value.items()}
        return {key: item for key, item in items.items() if item not in (None, "", [], {})}
    if isinstance(value, list):
        return [item for item in map(_pruned, value) if item not in (None, "", [], {})]
    return value


class _Bundle:
    def __init__(self, case: Case) -> None:
        self.entries: list[Resource] = []
        self._assessment = case.assessment
        details = case.details
        self.patient = self.add(
            "Patient",
            identifier=[{"value": details.get("patient_id")}],
            name=[{"text": details.get("name")}],
            gender=details.get("sex", "unknown"),
        )

    def add(self, kind: str, **content: Any) -> Resource:
        key = str(uuid.uuid4())
        resource = {"resourceType": kind, "id": key, **content}
        self.entries.append({"fullUrl": f"urn:uuid:{key}", "resource": resource})
        return {"reference": f"urn:uuid:{key}"}

    def observe(
        self, code: Resource, status: str, notes: list[str | None], **content: Any
    ) -> Resource:
        note = [{"text": _as_markdown(text)} for text in notes if text]
        return self.add(
            "Observation", status=status, code=code, subject=self.patient, note=note, **content
        )

    def finding(self, one: Attachment, finding: Finding) -> Resource:
        values: dict[str, tuple[Any, str]] = {"File": (one.name or None, "")}
        if tissue := finding.tissue:
            values |= {
                "Tissue examined": (tissue.tissue_area_mm2, "mm2"),
                f"Area mapped as {tissue.finds}": (tissue.tumour_area_mm2, "mm2"),
                "Weaker regions, not counted as tumour": (tissue.weak_area_mm2, "mm2"),
                "Largest region's extent on this section": (tissue.largest_extent_mm, "mm"),
                "Threshold": (tissue.threshold, ""),
                "Score": (tissue.score, ""),
                **{
                    f"Left out: {why.replace('_', ' ')}": (mm2, "mm2")
                    for why, mm2 in tissue.left_out_mm2.items()
                },
            }
        for call in finding.aspirates:
            values[f"Probability of malignancy, sample {call.id}"] = (call.probability, "")
        device = finding.model and self._device(finding)
        return self.observe(
            _concept(f"Model's finding: {one.label}"),
            "preliminary",
            [
                "The pathologist's conclusion overrules this."
                * is_overruled(one, self._assessment),
                finding.why.words(as_label) if finding.why else None,
                *(tissue.remarks if tissue else ()),
                SYNTHETIC * one.synthetic,
            ],
            valueString=describe_finding(one),
            device=device,
            component=_components(values),
        )

    def measures(self, one: Attachment, name: str) -> Resource:
        measures, wording = one.measures[name], wording_of(name)
        values = {
            quantity.label: (value * quantity.factor, quantity.unit)
            for quantity, value in wording.known(measures.figures)
        }
        return self.observe(
            _concept(f"Model's measurements of {name}: {one.label}"),
            "preliminary",
            [wording.caveats, *caveats_of(name, measures), SYNTHETIC * one.synthetic],
            valueString=headline_of(name, measures),
            device=measures.model and self._device(measures),
            component=_components(values),
        )

    def _device(self, made: Finding | Measures) -> Resource:
        return self.add(
            "Device",
            deviceName=[{"name": made.model, "type": "model-name"}],
            version=[
                {"type": _concept("Model SHA-256"), "value": made.model_sha256},
                {"type": _concept("Lobule"), "value": made.lobule_version},
            ],
        )

    def calculation(self, result: Calculation, status: str) -> Resource:
        def unit(name: str) -> str:
            return (
                "%"
                if name.endswith("_pct")
                or name.startswith(("os_", "gain_", "breast_", "extended_"))
                else ""
            )

        return self.observe(
            _concept(result.title, _GRADE if result.calculator == "grade" else None),
            status,
            [*result.steps, *result.notes],
            valueString=result.headline,
            method=_concept(result.source),
            component=_components({name: (v, unit(name)) for name, v in result.values.items()}),
        )

    def facts(self, details: dict[str, str], status: str) -> list[Resource]:
        facts, markers, observations = as_meant(details), in_words(details), []

        def observe(label: str, loinc: str | None, value: Resource, note: str = "") -> None:
            observations.append(self.observe(_concept(label, loinc), status, [note], **value))

        for name, (word, results) in markers.items():
            observe(as_label(name), _FACT_CODES.get(name), _answer(word), results)
        for name, (label, text) in labelled(details).items():
            field, loinc = FACTS.get(name), _FACT_CODES.get(name)
            if name in ("name", "patient_id", "sex", "diagnosis", "predict_version"):
                continue
            if field is None:
                observe(label, loinc, _value(text))
            elif isinstance(field, Marker):
                if share := field.percentage(field.read(facts[name])):
                    value = _value(share[1], "%", comparator=share[0])
                    observe(f"{label}, share of cells", _PERCENTAGE_CODES[name], value)
            elif name == "grade" and facts.get("conclusion") == "in-situ":
                observe(label, None, _value(text))  # the Nottingham grade is of invasive carcinoma
            elif name == "grade":
                observe(label, loinc, _answer(f"Grade {text}"))
            elif field.limits and facts[name] not in (choice.word for choice in field.choices):
                number = facts[name].lstrip("<>")
                sign = facts[name].removesuffix(number)
                observe(label, loinc, _value(float(number), field.unit, comparator=sign))
            else:
                observe(label, loinc, _answer(text))
        return observations


def _as_markdown(text: str) -> str:
    """FHIR reads a note as Markdown."""
    return re.sub(r"([\\`*_\[\]<>&#~|])", r"\\\1", text)


def to_fhir(case: Case, standing: Standing, document: Document) -> bytes:
    bundle = _Bundle(case)
    signed = _STATUSES.get(standing.sign_off, "preliminary")
    signer = standing.signer and bundle.add("Practitioner", name=[{"text": standing.signer}])
    results = [bundle.finding(one, one.finding) for one in case.attachments if one.finding]
    results += [bundle.measures(one, name) for one in case.attachments for name in one.measures]
    for name, result in case.assessment.calculations.items():
        is_prediction = name in ("gail", "predict")
        results.append(bundle.calculation(result, "preliminary" if is_prediction else signed))
    results += bundle.facts(case.details, signed)
    lines = (
        f"{document.source}: {document.headline}",
        *(f"{label}: {text}" for label, text in document.synopsis),
        document.diagnosis,
        *document.summary,
        document.standing,
        *document.alerts,
        *next_steps(case),
        document.notice,
    )
    bundle.add(
        "DiagnosticReport",
        identifier=[{"value": case.id}],
        status=signed,
        category=[_concept("Pathology", "LP7839-6")],
        code=_concept(f"{document.title}, by Lobule {__version__}", "60568-3"),
        subject=bundle.patient,
        issued=standing.time or (case.changes[-1].time if case.changes else None),
        performer=[signer],
        resultsInterpreter=[signer],
        result=results,
        conclusion="\n".join(filter(None, lines)),
    )
    content = {
        "resourceType": "Bundle",
        "meta": {"security": [_RESEARCH]},
        "type": "collection",
        "entry": [bundle.entries[-1], *bundle.entries[:-1]],
    }
    return msgspec.json.format(msgspec.json.encode(_pruned(content))) + b"\n"
