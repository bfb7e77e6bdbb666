from datetime import UTC, datetime

import pytest

from lobule.cases.assessment import assess
from lobule.cases.attachment import (
    Aspirate,
    Attachment,
    AttachmentKind,
    Bundle,
    Finding,
    SlideMeasures,
)
from lobule.cases.details import read_details
from lobule.clinical.fields import FieldError
from lobule.core.answers import Answer
from lobule.core.errors import InputError
from lobule.core.reasons import plain

TUMOUR = {"age": 57, "size_mm": 23, "nodes": 2, "m": "M0", "grade": 2, "er": "positive"}
CYTOLOGY = {"malignant": "suspicious", "benign": "not_suspicious", "indeterminate": "indeterminate"}


NOT_EXCLUDED = {"prior_cancer": "no", "hereditary": "no", "chest_radiotherapy": "no"}


def finding_of(signal, **found):
    made = {"why": plain("test", "why"), "model": "m", "model_sha256": "0"}
    return Finding(Answer(signal), datetime.now(UTC), "0", **made | found)


def attachment(word, number):
    kind, found = (
        AttachmentKind.SLIDE,
        {"tissue": SlideMeasures(0.5, 0.4, 30.0, 9.0, 7.26, {}, 1, (), finds="DCIS")},
    )
    if word in CYTOLOGY:
        kind, found = (
            AttachmentKind.CYTOLOGY,
            {"aspirates": (Aspirate("1", Answer(word), 0.5, None, ()),)},
        )
    finding = None if word == "waiting" else finding_of(CYTOLOGY.get(word, word), **found)
    return Attachment(number, kind, "a", Bundle("00000-00000", {"a": 1}), "", finding=finding)


def assessed(*findings, **details):
    return assess(read_details(details), [attachment(w, n) for n, w in enumerate(findings, 1)])


@pytest.mark.parametrize(
    ("findings", "outcome"),
    [
        ("", Answer.NOT_ASSESSED),
        ("benign waiting", Answer.NOT_ASSESSED),
        ("suspicious not_suspicious", Answer.SUSPICIOUS),
        ("malignant cannot_assess", Answer.SUSPICIOUS),
        ("not_suspicious benign", Answer.NOT_SUSPICIOUS),
        ("benign cannot_assess", Answer.CANNOT_ASSESS),
        ("indeterminate not_suspicious", Answer.CANNOT_ASSESS),
        ("suspicious benign", Answer.DISAGREE),
        ("not_suspicious malignant", Answer.DISAGREE),
        ("benign malignant", Answer.DISAGREE),
    ],
)
def test_outcomes(findings, outcome):
    result = assessed(*findings.split(), age=50, **NOT_EXCLUDED)
    assert result.outcome == outcome
    assert result.next_steps
    assert set(result.calculations) == ({"gail"} if outcome == Answer.NOT_SUSPICIOUS else set())


def test_the_pathologist_outranks_the_models():
    benign = assessed("suspicious", "malignant", conclusion="benign", age=50, **NOT_EXCLUDED)
    malignant = assessed("benign", conclusion="malignant", **TUMOUR)
    assert (benign.outcome, list(benign.calculations)) == (Answer.NOT_SUSPICIOUS, ["gail"])
    assert malignant.outcome == Answer.MALIGNANT
    assert list(malignant.calculations) == ["stage", "npi", "predict"]
    assert all("outranks" in result.basis[-1] for result in (benign, malignant))
    assert assessed("benign", conclusion="insufficient").outcome == Answer.CANNOT_ASSESS


def test_a_slides_extent_is_offered_and_never_used():
    result = assessed("suspicious", nodes=0, m="M0")
    assert (result.offered_extent_mm, result.calculations) == (7.3, {})
    assert "T is missing" in str(result.withheld["stage"])
    confirmed = assessed("suspicious", nodes=0, m="M0", size_mm=25)
    assert (confirmed.offered_extent_mm, confirmed.calculations["stage"]["stage"]) == (None, "IIA")


def test_a_recorded_tumour_is_never_met_with_a_future_risk():
    assert assessed("benign", **TUMOUR).outcome == Answer.DISAGREE
    assert "gail" in assessed(conclusion="benign", **TUMOUR).withheld


@pytest.mark.parametrize("history", ["Right IDC 2019, on tamoxifen", "Mother had breast cancer"])
def test_the_exclusions_are_asked_and_never_read_from_text(history):
    story = {"age": 50, "history": history}
    asked = assessed("benign", **story, prior_cancer="no").withheld["gail"]
    assert str(asked).endswith("--hereditary and --chest-radiotherapy")
    assert assessed("benign", **story, hereditary="yes").withheld["gail"].code == "out_of_scope"
    answered = assessed("benign", **story, **NOT_EXCLUDED)
    assert "gail" in answered.calculations
    assert any("does not rule out cancer" in step for step in answered.next_steps)


def test_an_in_situ_conclusion_with_a_size_is_tis():
    facts = {"conclusion": "in-situ", "size_mm": 18, "nodes": 0, "m": "M0"}
    assert assessed(**facts).calculations["stage"].headline == "Stage 0 (pTis pN0 M0)"
    for invasive in ({"t": "T1c"}, {"dcis_size_mm": 40}, {"histological_type": "nst"}):
        assert assessed(**facts, **invasive).disagreement.code == "facts_disagree"


def test_the_headline_names_what_the_model_finds():
    assert assessed("suspicious").headline == "Suspicious for DCIS"


@pytest.mark.parametrize(
    ("signal", "found"),
    [
        ("not_suspicious", {}),
        ("not_suspicious", {"model": None}),
        ("benign", {"tissue": SlideMeasures(0.5, 0.4, 30.0, 0, 0, {}, 0, ())}),
        ("not_suspicious", {"aspirates": (Aspirate("1", Answer.MALIGNANT, 0.99, None, ()),)}),
    ],
)
def test_a_finding_that_its_evidence_does_not_bear_out_cannot_be_built(signal, found):
    with pytest.raises(InputError):
        finding_of(signal, **found)


def test_prognosis_keeps_to_its_scope_and_to_facts_that_agree():
    def given(**changes):
        return list(assessed(**TUMOUR | {"conclusion": "malignant"} | changes).calculations)

    scores = {"tubule_score": 3, "nuclear_score": 3, "mitotic_score": 3}
    assert given(m="M1") == ["stage"]
    assert given(supraclavicular="yes") == ["stage"]
    assert given(t="T1") == []
    assert given(**scores) == ["grade"]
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
        {"conclusion": "benign", "dcis": "present"},
        {"conclusion": "benign", "t": "ypT0"},
        {"tubule_score": 3, "nuclear_score": 3, "mitotic_score": 3},
        {"deposit": "macro"},
        {"recurrent": "yes"},
        {"neoadjuvant": "yes"},
    ],
)
def test_any_sign_of_a_tumour_withholds_the_future_risk(details):
    assert not assessed("benign", age=50, **NOT_EXCLUDED, **details).calculations


def test_a_diagnosis_that_denies_carcinoma_keeps_the_future_risk():
    result = assessed(
        age=50, conclusion="benign", diagnosis="Fibroadenoma. No carcinoma.", **NOT_EXCLUDED
    )
    assert list(result.calculations) == ["gail"]


def test_prognosis_follows_the_nodal_deposit():
    assert not assessed(**TUMOUR, deposit="itc").calculations
    micro = assessed(**TUMOUR | {"nodes": 1, "n": "N1mi"}).calculations["predict"]
    assert micro.values == assessed(**TUMOUR | {"nodes": "micro"}).calculations["predict"].values


def test_a_stage_after_treatment_says_so():
    assert assessed(**TUMOUR, neoadjuvant="yes").stage == "ypIIB"
