"""A case with nothing in it that could name the patient."""

from dataclasses import replace

from lobule.cases.attachment import Attachment
from lobule.cases.case import Case
from lobule.cases.details import FACTS
from lobule.cases.specimen import Specimen
from lobule.clinical.fields import setting
from lobule.core.reasons import because

_UNQUOTED = because("failed", "the file could not be analysed")  # an error may quote a name


def anonymised(case: Case) -> Case:
    """A specimen without free text, file names, blocks, authors or input checksums."""
    details = {name: value for name, value in case.details.items() if name in FACTS}
    assessment = case.assessment
    if float(details.get("age", 0)) >= 90:
        del details["age"]
        great_age = because("out_of_scope", "the age is 90 or more")
        withheld = {
            name: great_age if why.values.get("field") == setting("age") else why
            for name, why in assessment.withheld.items()
        }
        assessment = replace(assessment, withheld=withheld)

    def stripped(one: Attachment) -> Attachment:
        finding = one.finding and replace(
            one.finding,
            why=one.finding.why if one.is_analysed else _UNQUOTED,
            aspirates=tuple(
                replace(call, id=str(row), reason=None if call.probability is None else call.reason)
                for row, call in enumerate(one.finding.aspirates, 1)
            ),
        )
        return replace(one, name="", block=None, sha256="", link=None, finding=finding)

    attachments = tuple(map(stripped, case.attachments))
    specimen = Specimen(case.only.number, details, assessment)
    return replace(
        case, id="", patient={}, specimens=(specimen,), attachments=attachments, changes=()
    )
