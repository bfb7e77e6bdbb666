"""A specimen's slides, and what the models found on them. That is always preliminary."""

from collections.abc import Iterator
from typing import Any

from lobule.cases.attachment import STAINS, Attachment, Finding, Measures
from lobule.cases.case import Case
from lobule.cases.details import as_label
from lobule.cases.reports.document import SYNTHETIC
from lobule.cases.reports.fhir import codes
from lobule.cases.reports.fhir.bundle import Bundle, Resource, components, concept, notes
from lobule.cases.wording import caveats_of, describe_finding, headline_of, is_overruled, wording_of


def add_slides(bundle: Bundle, case: Case, specimen: Resource) -> Iterator[Resource]:
    """Yields an observation for each finding, and for each analysis's measurements."""
    for one in case.attachments:
        source = _slide(bundle, one, specimen) if one.is_tissue else specimen
        if finding := one.finding:
            is_outranked = is_overruled(one, case.assessment)
            remarks = (
                "The pathologist's conclusion overrules this." if is_outranked else None,
                finding.why.words(as_label) if finding.why else None,
                *(finding.tissue.remarks if finding.tissue else ()),
            )
            yield bundle.observe(
                concept(f"Model's finding: {one.label}"),
                "preliminary",
                specimen=source,
                note=notes([*remarks, SYNTHETIC if one.synthetic else None]),
                valueString=describe_finding(one),
                device=_device(bundle, finding),
                component=components(_amounts(one, finding)),
            )
        for name, measures in one.measures.items():
            wording = wording_of(name)
            amounts = {
                quantity.label: (amount * quantity.factor, quantity.unit)
                for quantity, amount in wording.known(measures.figures)
            }
            remarks = (wording.caveats, *caveats_of(name, measures))
            yield bundle.observe(
                concept(f"Model's measurements of {name}: {one.label}"),
                "preliminary",
                specimen=source,
                note=notes([*remarks, SYNTHETIC if one.synthetic else None]),
                valueString=headline_of(name, measures),
                device=_device(bundle, measures),
                component=components(amounts),
            )


def _slide(bundle: Bundle, one: Attachment, specimen: Resource) -> Resource:
    return bundle.add(
        "Specimen",
        type=concept(one.label, codes.TISSUE),
        subject=bundle.patient,
        parent=[specimen],
        processing=[{"description": f"Stain: {STAINS[one.stain]}"}],
        note=notes([one.block and f"Block: {one.block}", one.role and f"Role: {one.role}"]),
    )


def _amounts(one: Attachment, finding: Finding) -> dict[str, tuple[Any, str]]:
    amounts: dict[str, tuple[Any, str]] = {"File": (one.name or None, "")}
    if tissue := finding.tissue:
        amounts |= {
            "Tissue examined": (tissue.tissue_area_mm2, "mm2"),
            f"Area mapped as {tissue.finds}": (tissue.tumour_area_mm2, "mm2"),
            "Weaker regions, not counted as tumour": (tissue.weak_area_mm2, "mm2"),
            "Largest region's extent on this section": (tissue.largest_extent_mm, "mm"),
            "Threshold": (tissue.threshold, ""),
            "Score": (tissue.score, ""),
        }
        for why, mm2 in tissue.left_out_mm2.items():
            amounts[f"Left out: {why.replace('_', ' ')}"] = (mm2, "mm2")
    for name, chance in finding.classes.probabilities.items() if finding.classes else ():
        amounts[f"Probability of the class {name}"] = (chance, "")
    for call in finding.aspirates:
        amounts[f"Probability of malignancy, sample {call.id}"] = (call.probability, "")
    return amounts


def _device(bundle: Bundle, made: Finding | Measures) -> Resource | None:
    if not made.model:
        return None
    return bundle.add(
        "Device",
        deviceName=[{"name": made.model, "type": "model-name"}],
        version=[
            {"type": concept("Model SHA-256"), "value": made.model_sha256},
            {"type": concept("Lobule"), "value": made.lobule_version},
        ],
    )
