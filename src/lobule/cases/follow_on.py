"""The calculators that follow from an outcome, fed with a case's facts."""

import re
from collections.abc import Mapping
from dataclasses import replace

from lobule.clinical import FORMS, calculate
from lobule.clinical.calculation import Calculation
from lobule.clinical.fields import FieldError

# Words in a history that may put a woman outside the Gail model. They only ever raise a question.
_IN_SITU = r"\b[dl]cis\b|in.situ"
_RED_FLAGS = {
    "hereditary": r"brca|palb2|tp53|chek2|fraumeni|cowden|hereditary",
    "prior_cancer": rf"{_IN_SITU}|cancer|carcinoma|mastectomy|lumpectomy",
    "chest_radiotherapy": r"hodgkin|radiotherapy|radiation",
}
_GRADING = ("tubule_score", "nuclear_score", "mitotic_score", "tubule_pct", "mitotic_count")


def _beyond_the_axilla(details: Mapping[str, str]) -> bool:
    sites = ("internal_mammary", "infraclavicular", "supraclavicular")
    involved = any(details.get(site, "no") != "no" for site in sites)
    return involved or details.get("n") in ("N1b", "N1c", "N2b", "N3b", "N3c")


def records_a_tumour(details: Mapping[str, str]) -> bool:
    return (
        "size_mm" in details
        or details.get("grade", "unknown") != "unknown"
        or any(name in details for name in (*_GRADING, "deposit"))
        or details.get("t", "TX") not in ("TX", "T0")
        or details.get("n", "NX")[:2] not in ("NX", "N0")
        or details.get("nodes", "0") != "0"
        or details.get("m") == "M1"
        or _beyond_the_axilla(details)
    )


class FollowOn:
    """Collects each calculator's result, or why there is none."""

    def __init__(self, details: Mapping[str, str]) -> None:
        self._facts = dict(details)
        self.calculations: dict[str, Calculation] = {}
        self.withheld: dict[str, str] = {}

    def stage_and_prognosis(self) -> None:
        facts = self._facts
        in_situ = facts.get("conclusion") == "in-situ"
        if in_situ and facts.setdefault("t", "Tis") != "Tis":
            self.withheld["stage"] = f"the conclusion is in situ, but T is recorded as {facts['t']}"
            return
        self._run("stage")
        if facts.get("neoadjuvant") == "yes" and (stage := self.calculations.get("stage")):
            headline = f"{stage.headline}: a y stage, if measured after the neoadjuvant treatment"
            self.calculations["stage"] = replace(stage, headline=headline)
        if in_situ:
            return
        if any(field.name in facts for field in FORMS["grade"].fields):
            self._run("grade")
        if scored := self.calculations.get("grade"):
            if facts.get("grade", "unknown") not in ("unknown", str(scored["grade"])):
                self._no_prognosis("the recorded grade disagrees with its three scores")
                return
            facts["grade"] = str(scored["grade"])
        if "disagrees" in self.withheld.get("stage", ""):
            self._no_prognosis("the facts for the stage disagree")
            return
        if _beyond_the_axilla(facts):
            self._no_prognosis("nodes beyond the axilla are involved, which it cannot count")
            return
        if facts.get("n", "").startswith("N0"):
            facts.setdefault("nodes", "0")
        if facts.get("n") == "N1mi":
            facts.setdefault("deposit", "micro")
        self._run("npi")
        self._run("predict", facts.get("predict_version"))

    def future_risk(self) -> None:
        facts = self._facts
        # LCIS counts as benign. The other words stand in a benign diagnosis only to be denied.
        in_situ = re.findall(_IN_SITU, facts.get("diagnosis", ""), re.IGNORECASE)
        texts = (facts.get(name, "") for name in ("symptoms", "history", "notes"))
        story = " ".join([*texts, *in_situ])
        unasked = [
            name
            for name, words in _RED_FLAGS.items()
            if name not in facts and re.search(words, story, re.IGNORECASE)
        ]
        if records_a_tumour(facts) or "yes" in (facts.get("recurrent"), facts.get("neoadjuvant")):
            self.withheld["gail"] = "a tumour is recorded, and the model is for women without one"
        elif unasked:
            self.withheld["gail"] = (
                "the history may put her outside the model's scope: "
                f"record {' and '.join(unasked)} as yes or no"
            )
        else:
            self._run("gail")

    def _no_prognosis(self, reason: str) -> None:
        self.withheld |= {"npi": reason, "predict": reason}

    def _run(self, name: str, version: str | None = None) -> None:
        inputs = {field.name: self._facts.get(field.name) for field in FORMS[name].fields}
        try:
            self.calculations[name] = calculate(name, version, **inputs)
        except FieldError as refusal:
            self.withheld[name] = str(refusal)
