from datetime import UTC, datetime

import pytest

from lobule.cases.assessment import assess
from lobule.cases.case import Aspirate, Attachment, Bundle, Finding, Kind, Outcome, Signal, Tissue
from lobule.cases.details import read_details
from lobule.clinical.fields import FieldError

TUMOUR = {"age": 57, "size_mm": 23, "nodes": 2, "m": "M0", "grade": 2, "er": "positive"}
CYTOLOGY = {"malignant": "suspicious", "benign": "not_suspicious", "indeterminate": "indeterminate"}


def attachment(word, number):
    kind, found = Kind.SLIDE, {"tissue": Tissue(0.5, 0.4, 30.0, 9.0, 7.26, {}, 1, ())}
    if word in CYTOLOGY:
        kind, found = Kind.CYTOLOGY, {"aspirates": (Aspirate("1", word, 0.5, None, ()),)}
    finding = None
    if word != "waiting":
        finding = Finding(
            Signal(CYTOLOGY.get(word, word)), datetime.now(UTC), "0", model="m", **found
        )
    return Attachment(number, kind, "a", Bundle("00000-00000", {"a": 1}), "", finding=finding)


def assessed(*findings, **details):
    return assess(read_details(details), [attachment(w, n) for n, w in enumerate(findings, 1)])


@pytest.mark.parametrize(
    ("findings", "outcome"),
    [
        ("", Outcome.NOT_ASSESSED),
        ("benign waiting", Outcome.NOT_ASSESSED),
        ("suspicious not_suspicious", Outcome.SUSPICIOUS),
        ("malignant cannot_assess", Outcome.SUSPICIOUS),
        ("not_suspicious benign", Outcome.NOT_SUSPICIOUS),
        ("benign cannot_assess", Outcome.CANNOT_ASSESS),
        ("indeterminate not_suspicious", Outcome.CANNOT_ASSESS),
        ("suspicious benign", Outcome.DISAGREE),
        ("not_suspicious malignant", Outcome.DISAGREE),
        ("benign malignant", Outcome.DISAGREE),
    ],
)
def test_outcomes(findings, outcome):
    result = assessed(*findings.split(), age=50)
    assert result.outcome == outcome
    assert result.next_steps
    assert set(result.calculations) == ({"gail"} if outcome == Outcome.NOT_SUSPICIOUS else set())


def test_the_pathologist_outranks_the_models():
    benign = assessed("suspicious", "malignant", conclusion="benign", age=50)
    malignant = assessed("benign", conclusion="malignant", **TUMOUR)
    assert (benign.outcome, list(benign.calculations)) == (Outcome.NOT_SUSPICIOUS, ["gail"])
    assert malignant.outcome == Outcome.MALIGNANT
    assert list(malignant.calculations) == ["stage", "npi", "predict"]
    assert all("outranks" in result.basis[-1] for result in (benign, malignant))
    assert assessed("benign", conclusion="insufficient").outcome == Outcome.CANNOT_ASSESS


def test_a_slides_extent_is_offered_and_never_used():
    result = assessed("suspicious", nodes=0, m="M0")
    assert (result.offered_extent_mm, result.calculations) == (7.3, {})
    assert "T is missing" in result.withheld["stage"]
    confirmed = assessed("suspicious", nodes=0, m="M0", size_mm=25)
    assert (confirmed.offered_extent_mm, confirmed.calculations["stage"]["stage"]) == (None, "IIA")


def test_a_recorded_tumour_is_never_met_with_a_future_risk():
    assert assessed("benign", **TUMOUR).outcome == Outcome.DISAGREE
    assert "gail" in assessed(conclusion="benign", **TUMOUR).withheld


def test_a_history_that_may_be_out_of_scope_raises_a_question():
    story = {"age": 50, "history": "Sister carries BRCA1"}
    assert "hereditary" in assessed("benign", **story).withheld["gail"]
    assert "not for" in assessed("benign", **story, hereditary="yes").withheld["gail"]
    answered = assessed("benign", **story, hereditary="no")
    assert "gail" in answered.calculations
    assert any("does not rule out cancer" in step for step in answered.next_steps)


def test_prognosis_keeps_to_its_scope_and_to_facts_that_agree():
    def given(**changes):
        return list(assessed(**TUMOUR | {"conclusion": "malignant"} | changes).calculations)

    scores = {"tubule_score": 3, "nuclear_score": 3, "mitotic_score": 3}
    assert given(m="M1") == ["stage"]
    assert given(supraclavicular="yes") == ["stage"]
    assert given(t="T1") == []
    assert given(**scores) == ["stage", "grade"]
    assert given(**scores, grade=3) == ["stage", "grade", "npi", "predict"]
    assert given(neoadjuvant="yes") == ["stage"]
    in_situ = assessed(conclusion="in situ", nodes=0, m="M0", age=50, grade=2, er="positive")
    assert {name: one["stage"] for name, one in in_situ.calculations.items()} == {"stage": "0"}


@pytest.mark.parametrize(
    "details", [{"age": -1}, {"name": "x" * 201}, {"conclusion": "1"}, {"nmae": "A"}]
)
def test_a_mistake_names_its_field(details):
    with pytest.raises(FieldError) as mistake:
        read_details(details)
    assert [mistake.value.field] == list(details)


def test_text_cannot_act_on_a_terminal():
    assert read_details({"name": "A\x1b[2J\nB\udc80"}) == {"name": "A\ufffd[2J B\ufffd"}


@pytest.mark.parametrize(
    "details",
    [
        {"conclusion": "benign", "diagnosis": "Classic LCIS"},
        {"conclusion": "benign", "diagnosis": "Lobular carcinoma in situ"},
        {"tubule_score": 3, "nuclear_score": 3, "mitotic_score": 3},
        {"deposit": "macro"},
        {"recurrent": "yes"},
        {"neoadjuvant": "yes"},
    ],
)
def test_any_sign_of_a_tumour_withholds_the_future_risk(details):
    assert not assessed("benign", age=50, **details).calculations


def test_a_diagnosis_that_denies_carcinoma_keeps_the_future_risk():
    result = assessed(age=50, conclusion="benign", diagnosis="Fibroadenoma. No carcinoma.")
    assert list(result.calculations) == ["gail"]


def test_prognosis_follows_the_nodal_deposit():
    assert not assessed(**TUMOUR, deposit="itc").calculations
    micro = assessed(**TUMOUR | {"nodes": 1, "n": "N1mi"}).calculations["predict"]
    assert micro.values == assessed(**TUMOUR | {"nodes": "micro"}).calculations["predict"].values


def test_a_stage_after_treatment_says_so():
    assert "y stage" in assessed(**TUMOUR, neoadjuvant="yes").calculations["stage"].headline
