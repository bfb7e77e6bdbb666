"""Writing a case's report."""

import io
import os
from pathlib import Path

from lobule.cases.analysis.findings import renamed
from lobule.cases.analysis.measuring import picture_of
from lobule.cases.attachment import Attachment
from lobule.cases.case import Case
from lobule.cases.ids import new_id
from lobule.cases.reports.anonymous import anonymised
from lobule.cases.reports.blocks import Picture
from lobule.cases.reports.document import compose
from lobule.cases.reports.slides import slides_that_matter
from lobule.cases.service import Cases
from lobule.cases.signing import Standing, as_signed
from lobule.core.errors import InputError
from lobule.core.outputs import Output

_MAX_PIXELS = 2000
SUFFIXES = {"pdf": ".pdf", "html": ".html", "fhir": ".json"}
MEDIA_TYPES = {"pdf": "application/pdf", "html": "text/html", "fhir": "application/fhir+json"}


def render_report(
    cases: Cases,
    case: Case | str,
    format: str = "pdf",
    *,
    anonymous: bool = False,
    signed: int | None = None,
) -> bytes:
    """A specimen's report as PDF, HTML or FHIR.

    `signed` counts from 1, and gives the report as it was at that signature.
    """
    if format not in SUFFIXES:
        raise InputError(f"a report's format is pdf, html or fhir, not {format!r}")
    stored = latest = cases.get(case)
    if signed is None and latest.is_signed:
        signed = len(latest.signatures)
    if signed is not None:
        stored = as_signed(latest, signed)
    shown, standing = stored, Standing.of(stored, latest)
    if anonymous:
        shown, standing = anonymised(stored), standing.anonymous()
    if format == "fhir":
        from lobule.cases.reports.fhir import to_fhir

        return to_fhir(shown, standing, compose(shown, standing))
    pictures = _pictures(cases, stored)
    if format == "html":
        from lobule.cases.reports.html import to_html

        return to_html(compose(shown, standing, pictures), pictures)
    from lobule.cases.reports.pdf import to_pdf

    return to_pdf(compose(shown, standing, pictures), pictures)


def write_report(
    cases: Cases,
    case: Case | str,
    path: str | os.PathLike[str] | None = None,
    format: str | None = None,
    *,
    anonymous: bool = False,
    signed: int | None = None,
) -> Path:
    """Write the report of a case's only specimen, or of the one that is named, for its owner alone.

    The format defaults to that of the path's suffix, and then to PDF.
    """
    by_suffix = {suffix: name for name, suffix in SUFFIXES.items()} | {".htm": "html"}
    implied = by_suffix.get(Path(path or "").suffix.lower())
    format = (format or implied or "pdf").lower()
    content = render_report(cases, case, format, anonymous=anonymous, signed=signed)
    if path is None or Path(path).is_dir():
        # An anonymous report's name must not lead back to the case, nor replace another's.
        stem = f"anonymous-{new_id()}" if anonymous else cases.get(case).reference
        path = Path(
            path or "", f"report-{stem}{f'-signed-{signed}' if signed else ''}{SUFFIXES[format]}"
        )
    elif implied != format:
        raise InputError(
            f"{Path(path).name}: give a folder that exists, or a name ending in {SUFFIXES[format]}"
        )
    Output(path, "report").write(content)
    return Path(path)


def _picture(cases: Cases, case: Case, one: Attachment, analysis: str) -> bytes | None:
    if one.is_immunostain:
        from lobule.cases.analysis import scoring

        if analysis == scoring.IHC:
            return scoring.picture_as_reviewed(cases.store, case.id, one)
    return picture_of(cases.store, case.id, one, analysis)


def _pictures(cases: Cases, case: Case) -> dict[str, Picture]:
    pictures = {}
    for one in slides_that_matter(case):
        if one.finding and one.finding.results:
            jpeg = io.BytesIO()
            overlay = renamed(cases.slide_result(case, one.number), one.label).overlay()
            overlay.thumbnail((_MAX_PIXELS, _MAX_PIXELS))
            overlay.save(jpeg, "JPEG", quality=88, subsampling=0)
            pictures[one.label] = Picture(jpeg.getvalue(), "jpeg")
        for name in one.measures:
            if content := _picture(cases, case, one, name):
                pictures[f"{one.label} {name}"] = Picture(content, "jpeg")
    for name, result in case.assessment.calculations.items():
        if result.chart:
            from lobule.core.charts import to_svg

            pictures[name] = Picture(to_svg(result.chart.draw()).encode(), "svg")
    return pictures
