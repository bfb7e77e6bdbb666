"""What the pathologist recorded, and what was calculated from it, as observations."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from lobule.cases.case import Case
from lobule.cases.details import FACTS, as_label, labelled
from lobule.cases.reports.fhir import codes
from lobule.cases.reports.fhir.bundle import (
    Bundle,
    Resource,
    answer,
    components,
    concept,
    notes,
    value,
)
from lobule.clinical.calculation import Calculation
from lobule.clinical.markers import ER, HER2, KI67, PR, in_words
from lobule.clinical.specimen import as_meant, fields_for, staging_facts

_PREDICTIONS = ("gail", "predict")
_IN_PERCENT = ("os_", "gain_", "breast_", "extended_")
_SAID_ELSEWHERE = frozenset({
    *("name", "patient_id", "sex", "date", "diagnosis", "predict_version", "t", "n", "m"),
    *(marker.name for marker in (ER, PR, HER2, KI67)),
})  # fmt: skip
_OF_A_SPECIMEN = frozenset(field.name for field in fields_for(None))
_METHOD = concept("TNM, 8th edition: anatomic stage", codes.AJCC_8)


@dataclass(frozen=True)
class Pathology:
    bundle: Bundle
    case: Case
    specimen: Resource
    status: str
    time: datetime | str | None
    signer: Resource | None

    def observations(self) -> Iterator[Resource]:
        yield from self._stage()
        for name, result in self.case.assessment.calculations.items():
            if name != "stage":
                yield self._calculation(result)
        yield from self._markers()
        yield from self._other_facts()

    def _test(self, code: Resource, *remarks: str, fact: str = "", **content: Any) -> Resource:
        """An observation of the specimen, or of the earlier one that its `fact` was taken from."""
        offer = self.case.assessment.origins.get(fact)
        earlier = offer and offer.specimen
        origin = f"Accepted by the pathologist: {offer.origin}." if offer else None
        return self.bundle.observe(
            code,
            self.status,
            category=[concept("Laboratory", codes.LABORATORY)],
            effectiveDateTime=None if earlier else self.time,
            specimen={"display": f"Specimen {earlier}"} if earlier else self.specimen,
            performer=[self.signer],
            note=notes([*remarks, origin]),
            **content,
        )

    def _categories(self) -> dict[str, str]:
        """T, N and M with their prefixes: as they were staged, or else as they were recorded."""
        facts = staging_facts(self.case.details)
        categories = {name: facts[name] for name in "tnm" if name in self.case.details}
        if stage := self.case.assessment.calculations.get("stage"):
            categories = {}
            for name in "tnm":
                category = stage[f"{name}_category"]  # which has its yp already, but no p or c
                prefix = stage.values.get(f"{name}_prefix")
                categories[name] = f"{prefix}{category}" if prefix in ("p", "c") else category
        if "n" in categories and facts.get("sentinel_only") == "yes":
            categories["n"] += "(sn)"
        return categories

    def _stage(self) -> Iterator[Resource]:
        categories, stage = self._categories(), self.case.assessment.calculations.get("stage")
        if not categories:
            return
        bases = {name: _basis(category) for name, category in categories.items()}
        shared: Resource = {"method": _METHOD, "focus": [self._condition()]}
        members = [
            self._test(
                concept(as_label(name), *codes.STAGING[name, bases[name]]),
                **answer(category),
                **shared,
            )
            for name, category in categories.items()
        ]
        if stage:
            basis = bases["t"] if bases["t"] == bases["n"] else ""
            yield self._test(
                concept(stage.title, *codes.STAGING["stage", basis]),
                *(stage.headline, *stage.steps, *stage.notes),
                **answer(self.case.assessment.stage or ""),
                **shared,
                hasMember=members,
            )
        yield from members

    def _condition(self) -> Resource | None:
        """The cancer that a stage is of. Only a pathologist's conclusion makes one."""
        conclusion = self.case.details.get("conclusion")
        if conclusion not in ("malignant", "in-situ"):
            return None
        standing = codes.PROVISIONAL if self.status == "preliminary" else codes.CONFIRMED
        return self.bundle.add(
            "Condition",
            verificationStatus=concept(standing.code, standing),
            category=[concept("Diagnosis", codes.DIAGNOSIS)],
            code=concept("Malignant neoplasm of breast", codes.BREAST_CANCER)
            if conclusion == "malignant"
            else concept("Carcinoma in situ of breast"),
            bodySite=[body_site(self.case)],
            subject=self.bundle.patient,
            asserter=self.signer,
        )

    def _calculation(self, result: Calculation) -> Resource:
        code = concept(result.title, codes.FACTS.get(result.calculator))
        amounts = {
            name: (amount, "%" if name.endswith("_pct") or name.startswith(_IN_PERCENT) else "")
            for name, amount in result.values.items()
        }
        remarks = (*result.steps, *result.notes)
        content: Resource = {
            "valueString": result.headline,
            "method": concept(result.source),
            "component": components(amounts),
        }
        if result.calculator in _PREDICTIONS:
            return self.bundle.observe(code, "preliminary", note=notes(remarks), **content)
        return self._test(code, *remarks, **content)

    def _markers(self) -> Iterator[Resource]:
        details = self.case.details
        for name, (status, results) in in_words(details).items():
            code = concept(as_label(name), codes.FACTS.get(name))
            yield self._test(code, results, fact=name, **answer(status))
        if score := HER2.describe(HER2.read(details.get("her2", "unknown")))[1]:
            code = concept("HER2 by immunostain", codes.HER2_IMMUNOSTAIN)
            yield self._test(code, fact="her2", **answer(score))
        for marker in (ER, PR, KI67):
            if share := marker.percentage(marker.read(details.get(marker.name))):
                code = concept(f"{marker.label}, share of cells", codes.PERCENTAGES[marker.name])
                # mCODE allows a marker no Range.
                is_range = share.up_to is not None
                amount = value(str(share)) if is_range else value(share.pct, "%", share.sign)
                yield self._test(code, fact=marker.name, **amount)

    def _other_facts(self) -> Iterator[Resource]:
        facts = as_meant(self.case.details)
        labels = {field.name: field.label for field in fields_for(facts.get("specimen"))}
        for name, (label, text) in labelled(facts).items():
            if name in _SAID_ELSEWHERE:
                continue
            # The Nottingham grade is of invasive carcinoma.
            is_in_situ_grade = name == "grade" and facts.get("conclusion") == "in-situ"
            known = None if is_in_situ_grade else codes.FACTS.get(name)
            code = concept(labels.get(name, label), known)
            content = value(text) if is_in_situ_grade else _content(name, facts[name], text)
            if name in _OF_A_SPECIMEN:
                yield self._test(code, fact=name, **content)
            else:
                yield self.bundle.observe(code, self.status, **content)


def body_site(case: Case) -> Resource:
    if not (side := case.details.get("side")):
        return concept("Breast", codes.BREAST)
    laterality = {"url": codes.LATERALITY, "valueCodeableConcept": concept(side, codes.SIDES[side])}
    return {"extension": [laterality], **concept(f"{side.capitalize()} breast", codes.BREAST)}


def _basis(category: str) -> str:
    """Whether a category is pathological or clinical, if that is known. There is no pM0."""
    if category.startswith(("p", "yp")):
        return "p"
    return "c" if category.startswith(("c", "M0")) else ""


def _content(name: str, stored: str, text: str) -> Resource:
    if not (field := FACTS.get(name)):
        return value(text)
    if field.limits and stored not in (choice.word for choice in field.choices):
        number = stored.lstrip("<>")
        return value(float(number), field.unit, stored.removesuffix(number))
    return answer(f"Grade {text}" if name == "grade" else text)
