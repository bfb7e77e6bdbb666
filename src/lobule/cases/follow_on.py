"""The calculators that follow from an outcome, fed with a case's facts."""

from collections.abc import Mapping

from lobule.clinical import FORMS, calculate
from lobule.clinical.calculation import Calculation
from lobule.clinical.conclusion import evidence_of_carcinoma
from lobule.clinical.fields import FieldError, settings
from lobule.clinical.inputs import EXCLUSIONS, TUMOUR_BED
from lobule.clinical.specimen import NEEDLE_SAMPLES, staging_facts
from lobule.core.reasons import Reason, because


def disagreement(details: Mapping[str, str]) -> Reason | None:
    """Why a specimen's conclusion and facts cannot all be true, if they cannot."""
    from lobule.clinical.facts import check_conclusion

    error = check_conclusion(details)
    return error.reason if error else None


def has_had_cancer(details: Mapping[str, str]) -> bool:
    """Whether the facts of a specimen tell of a carcinoma, in it or before it."""
    return (
        details.get("conclusion") in ("in-situ", "malignant")
        or details.get("recurrent") == "yes"
        or is_treated(details)
        or bool(evidence_of_carcinoma(details))
    )


def is_treated(details: Mapping[str, str]) -> bool:
    """Whether the specimen was taken after chemotherapy or other treatment."""
    has_prefix = any(details.get(name, "").startswith("y") for name in ("t", "n"))
    return details.get("neoadjuvant") == "yes" or has_prefix or _has_tumour_bed(details)


def _has_tumour_bed(details: Mapping[str, str]) -> bool:
    return any(field.name in details for field in TUMOUR_BED)


class FollowOn:
    """Collects each calculator's result, or why there is none."""

    def __init__(self, details: Mapping[str, str]) -> None:
        self._facts = staging_facts(details)
        if _has_tumour_bed(details):
            self._facts.setdefault("neoadjuvant", "yes")
        self.calculations: dict[str, Calculation] = {}
        self.withheld: dict[str, Reason] = {}

    def stage_and_prognosis(self, at_odds: Reason | None) -> None:
        """A needle sample has only a grade."""
        facts = self._facts
        is_in_situ = facts.get("conclusion") == "in-situ"
        is_staged = facts.get("specimen") not in NEEDLE_SAMPLES
        if is_staged:
            self._run("stage", unless=at_odds)
        if not is_in_situ and any(field.name in facts for field in FORMS["grade"].fields):
            self._run("grade")
        if is_staged and is_treated(facts):
            self._run("rcb", unless=at_odds)
        if is_staged and not is_in_situ:
            if scored := self.calculations.get("grade"):
                facts["grade"] = str(scored["grade"])
            self._run("npi", unless=at_odds)
            self._run("predict", facts.get("predict_version"), unless=at_odds)

    def response(self, at_odds: Reason | None) -> None:
        """A specimen that treatment has cleared has no cancer, and yet a stage and a burden."""
        if is_treated(self._facts) and self._facts.get("specimen") not in NEEDLE_SAMPLES:
            self._run("stage", unless=at_odds)
            self._run("rcb", unless=at_odds)

    def future_risk(self, has_cancer_elsewhere: bool) -> None:
        facts = self._facts
        unasked = [name for name in EXCLUSIONS if name not in facts]
        if has_cancer_elsewhere or has_had_cancer(facts):
            template = "a tumour is recorded, and the model is for women without one"
            self.withheld["gail"] = because("out_of_scope", template)
        elif unasked and "yes" not in map(facts.get, EXCLUSIONS) and facts.get("sex") != "male":
            template = "it needs a yes or a no to {questions}"
            self.withheld["gail"] = because("unanswered", template, questions=settings(unasked))
        else:
            self._run("gail")

    def _run(self, name: str, version: str | None = None, unless: Reason | None = None) -> None:
        if unless:
            self.withheld[name] = unless
            return
        inputs = {field.name: self._facts.get(field.name) for field in FORMS[name].fields}
        try:
            self.calculations[name] = calculate(name, version, **inputs)
        except FieldError as refusal:
            self.withheld[name] = refusal.reason
