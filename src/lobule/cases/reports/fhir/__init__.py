"""A specimen's report as a FHIR R4 bundle."""

from lobule import __version__
from lobule.cases.case import Case
from lobule.cases.details import shown
from lobule.cases.reports.blocks import Document
from lobule.cases.reports.document import next_steps
from lobule.cases.reports.fhir import codes
from lobule.cases.reports.fhir.bundle import Bundle, Resource, concept
from lobule.cases.reports.fhir.pathology import Pathology, body_site
from lobule.cases.reports.fhir.slides import add_slides
from lobule.cases.signing import Standing

_SIGNED = {"signed": "final", "amended": "amended"}


def to_fhir(case: Case, standing: Standing, document: Document) -> bytes:
    bundle, status = Bundle(case.details), _SIGNED.get(standing.sign_off)
    signer = None
    if standing.signer:
        signer = bundle.add("Practitioner", name=[{"text": standing.signer}])
    issued = standing.time or (case.changes[-1].time if case.changes else None)
    time, specimen = case.details.get("date") or issued, _specimen(bundle, case)
    pathology = Pathology(bundle, case, specimen, status or "preliminary", time, signer)
    results = [*add_slides(bundle, case, specimen), *pathology.observations()]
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
        identifier=[{"value": _identifier(case)}],
        # To FHIR, a preliminary report is one whose early results have been verified.
        status=status or "partial",
        category=[concept("Pathology", codes.PATHOLOGY)],
        code=concept(f"{document.title}, by Lobule {__version__}", codes.SYNOPTIC_REPORT),
        subject=bundle.patient,
        effectiveDateTime=time,
        issued=issued,
        performer=[signer],
        resultsInterpreter=[signer],
        specimen=[specimen],
        result=results,
        conclusion="\n".join(filter(None, lines)),
    )
    return bundle.as_json()


def _identifier(case: Case) -> str:
    """That of the first specimen is the case's own, whether or not another has followed it."""
    return case.reference if case.id and case.only.number > 1 else case.id


def _specimen(bundle: Bundle, case: Case) -> Resource:
    kind = case.details.get("specimen")
    code = None if kind in (None, "aspirate", "other") else codes.TISSUE
    return bundle.add(
        "Specimen",
        identifier=[{"value": _identifier(case)}],
        type=concept(shown("specimen", kind) if kind else "Not recorded", code),
        subject=bundle.patient,
        collection={"collectedDateTime": case.details.get("date"), "bodySite": body_site(case)},
    )
