import json
from typing import get_args

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lobule import clinical
from lobule.clinical import FORMS, anatomic_stage, calculate, gail_risk, predict_survival
from lobule.clinical.fields import FieldError

PATIENT = {"age": 57, "size_mm": 20, "grade": 2, "nodes": 2, "er": "positive"}
BED = {"bed_1_mm": 10, "bed_2_mm": 8, "cellularity": 5, "in_situ": 0, "nodes": 0}
TREATED = PATIENT | {"her2": "positive", "ki67": "Pos", "detection": "symptoms", "chemo": "third"}
TREATED |= {"hormone_years": 5, "trastuzumab": True, "bisphosphonate": "yes"}


@pytest.mark.parametrize(
    ("size", "t"),
    [
        *[(1.0, "T1mi"), (1.1, "T1a"), (5.4, "T1a"), (5.5, "T1b"), (10.4, "T1b"), (10.5, "T1c")],
        *[(20.4, "T1c"), ("20,5", "T2"), ("5.04 cm", "T2"), ("５０.５ mm", "T3")],
    ],
)
def test_t_from_size(size, t):
    assert anatomic_stage(size_mm=size, n="N0", m="M0")["t_category"] == t


@pytest.mark.parametrize(
    ("nodes", "more", "n"),
    [
        (0, {}, "N0"),
        (0, {"deposit": "itc"}, "N0(i+)"),
        (0, {"deposit": "molecular"}, "N0(mol+)"),
        (12, {"deposit": "micro"}, "N1mi"),
        (0.5, {}, "N1mi"),
        (3, {}, "N1a"),
        (0, {"internal_mammary": "sentinel"}, "N1b"),
        (3, {"internal_mammary": "sentinel"}, "N1c"),
        (4, {}, "N2a"),
        (9, {}, "N2a"),
        (0, {"internal_mammary": "clinical"}, "N2b"),
        (10, {}, "N3a"),
        (0, {"infraclavicular": "yes"}, "N3a"),
        (4, {"internal_mammary": "sentinel"}, "N3b"),
        (1, {"internal_mammary": "clinical"}, "N3b"),
        (None, {"supraclavicular": "yes"}, "N3c"),
    ],
)
def test_n_from_nodes(nodes, more, n):
    assert anatomic_stage("T1", m="M0", nodes=nodes, **more)["n_category"] == n


@pytest.mark.parametrize(
    ("tnm", "stage"),
    [
        (("pT1c(m)", "pN1mi (sn)", "cM0"), "IB"),
        (("tis (DCIS)", "pN0(i+)", "cM0(i+)"), "0"),
        ((2, 1, 0), "IIB"),
        (("TX", "NX", "M1"), "IV"),
        (("unknown", "N3b", "M0"), "IIIC"),
    ],
)
def test_categories_as_people_write_them(tnm, stage):
    assert anatomic_stage(*tnm)["stage"] == stage


def test_t4_overrides_size():
    assert anatomic_stage("T4b", "N0", "M0", size_mm=8)["stage"] == "IIIB"


@pytest.mark.parametrize(
    ("share", "count", "scores"),
    [(76, 7, (1, 1)), (75, 8, (2, 2)), (10, 14, (2, 2)), (9, 15, (3, 3))],
)
def test_grade_edges(share, count, scores):
    result = calculate(
        "grade", tubule_pct=share, nuclear_score=2, mitotic_count=count, field_diameter_mm=0.5
    )
    assert (result["tubule_score"], result["mitotic_score"]) == scores
    assert result["grade"] == scores[0]


@pytest.mark.parametrize(
    ("size", "nodes", "grade", "npi", "group"),
    [
        (10, 0, 1, 2.2, "excellent"),
        (20, 2, "II", 4.4, "moderate I"),
        (21, 2, 2, 4.42, "moderate II"),
        (50, 5, "G3", 7.0, "very poor"),
    ],
)
def test_npi(size, nodes, grade, npi, group):
    result = calculate("npi", size_mm=size, nodes=nodes, grade=grade)
    assert (result["npi"], result["npi_group"]) == (npi, group)


def test_gail_hand_check():
    result = gail_risk(age=45, race="White")
    assert result["five_year_risk_pct"] == pytest.approx(0.535680, abs=1e-6)
    assert result["five_year_average_pct"] == pytest.approx(0.966770, abs=1e-6)
    assert next(iter(result.chart.curves.values()))[-1] == round(result["lifetime_risk_pct"], 3)


def test_predict_hand_check():
    result = predict_survival(version=2.2, **TREATED)
    assert result["os_surgery_10"] == pytest.approx(64.777, abs=1e-3)
    assert result["os_treated_10"] == pytest.approx(85.123, abs=1e-3)
    assert "2.2" in result.headline


@pytest.mark.parametrize("version", FORMS["predict"].versions)
def test_hormone_therapy_does_nothing_in_er_negative_disease(version):
    inputs = PATIENT | {"er": "negative", "hormone_years": 10}
    assert predict_survival(version=version, **inputs)["gain_hormone_15"] == 0


def test_a_heart_dose_without_radiotherapy_does_no_harm():
    assert predict_survival(**PATIENT, heart_dose_gy=8)["gain_radiotherapy_15"] == 0


def test_a_harmful_treatment_shows_as_one():
    result = predict_survival(age=85, size_mm=1, grade=1, nodes=0, er="90%", chemo="third")
    assert result["gain_chemo_10"] < 0
    assert any("negative gain" in note for note in result.notes)


@given(st.integers(25, 85), st.floats(0.1, 500), st.integers(0, 100), st.booleans())
def test_survival_only_falls_and_gains_add_up(age, size, nodes, er):
    inputs = TREATED | {"age": age, "size_mm": size, "nodes": nodes, "er": er}
    for version in FORMS["predict"].versions:
        values = predict_survival(version=version, **inputs).values
        assert (
            100 >= values["os_treated_5"] >= values["os_treated_10"] >= values["os_treated_15"] >= 0
        )
        gains = sum(v for k, v in values.items() if k.startswith("gain") and k.endswith("_10"))
        assert values["os_surgery_10"] + gains == pytest.approx(values["os_treated_10"])


@pytest.mark.parametrize(
    ("name", "inputs", "field", "says"),
    [
        ("stage", {"size_mm": 23}, "n", "N and M are missing (known: T2)"),
        ("stage", {"t": "T1", "size_mm": 30, "n": "N0", "m": "M0"}, "t", "disagrees"),
        ("stage", {"t": "T1", "nodes": 5, "n": "N0", "m": "M0"}, "n", "disagrees"),
        ("stage", {"t": "Tis", "n": "N1", "m": "M0"}, "t", "missed invasion"),
        ("stage", {"t": "ycT1", "n": "N1", "m": "M0"}, "t", "must be"),
        ("stage", {"t": "T1", "nodes": 2, "deposit": "itc", "m": "M0"}, "nodes", "isolated"),
        ("grade", {"tubule_score": 1, "nuclear_score": 1}, "mitotic_score", "GX"),
        ("grade", {"mitotic_count": 4}, "field_diameter_mm", "cannot be scored"),
        ("npi", {"size_mm": 9, "nodes": 0, "grade": 1, "m": "M1"}, "m", "metastatic"),
        ("npi", {"size_mm": 9, "nodes": 0, "grade": 9}, "grade", "needs the grade"),
        ("stage", {"t": "cT2", "n": "ypN0", "m": "M0"}, "t", "before treatment"),
        ("rcb", BED | {"nodes": 2}, "largest_metastasis_mm", "a positive node needs"),
        ("rcb", BED | {"largest_metastasis_mm": 4}, "largest_metastasis_mm", "disagrees"),
        ("rcb", BED | {"largest_metastasis_mm": 0.1}, "nodes", "isolated tumour cells"),
        ("rcb", BED | {"nodes": 97}, "nodes", "must be a count"),
        ("rcb", BED | {"bed_2_mm": 0}, "cellularity", "above 0"),
        ("rcb", BED | {"in_situ": None}, "in_situ", "needs"),
        ("gail", {"age": 34}, "age", "35 to 85"),
        ("gail", {"age": 50, "hereditary": "yes"}, "hereditary", "BRCA"),
        ("gail", {"age": 50, "sex": "M"}, "sex", "men"),
        ("gail", {"age": 50, "biopsies": 1.5}, "n_biopsies", "whole number"),
        ("gail", {"age": 50, "first_birth": 3}, "age_first_birth", "from 10"),
        ("gail", {"age": 50, "relatves": 2}, "relatves", "no input"),
        ("predict", PATIENT | {"size_mm": 0}, "size_mm", "above 0"),
        ("predict", PATIENT | {"size_mm": "inf"}, "size_mm", "above 0"),
        ("predict", PATIENT | {"age": 86}, "age", "25 to 85"),
        ("predict", PATIENT | {"er": "unknown"}, "er", "needs --er"),
        ("predict", PATIENT | {"her2": "," * 100_000}, "her2", "must be"),
        ("predict", PATIENT | {"her2": "4+"}, "her2", "must be"),
        ("predict", PATIENT | {"neoadjuvant": "yes"}, "neoadjuvant", "before surgery"),
        ("predict", PATIENT | {"version": "3.2"}, "version", "3.1 or 2.2"),
    ],
)
def test_a_refusal_names_its_field(name, inputs, field, says):
    with pytest.raises(FieldError) as refusal:
        calculate(name, **inputs)
    assert refusal.value.field == field
    assert says in str(refusal.value)


def test_every_choice_reads_back_as_itself():
    for field in (field for form in FORMS.values() for field in form.fields):
        for choice in field.choices:
            for spelling in filter(None, (choice.word, choice.label, *choice.also)):
                assert field.read(spelling.upper()) == choice.code, (field.name, spelling)


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("stage", clinical.anatomic_stage),
        ("grade", clinical.nottingham_grade),
        ("npi", clinical.nottingham_prognostic_index),
        ("rcb", clinical.residual_cancer_burden),
        ("gail", clinical.gail_risk),
        ("predict", clinical.predict_survival),
    ],
)
def test_the_typed_keywords_are_the_inputs_of_the_form(name, function):
    hints = function.__annotations__
    named = hints.keys() - {"inputs", "version", "return"}
    keywords = get_args(hints["inputs"])[0].__annotations__
    assert named | keywords.keys() == {field.name for field in FORMS[name].fields}


def test_rcb_hand_check():
    bed = {"bed_1_mm": 32, "bed_2_mm": "1.2 cm", "cellularity": "40%", "in_situ": 10}
    result = clinical.residual_cancer_burden(**bed, nodes="6/14", largest_metastasis_mm=8)
    assert result.headline == "RCB-III: extensive residual disease (index 3.695)"
    assert calculate("rcb", **bed | {"in_situ": 100}, nodes=0)["rcb_class"] == "pCR"


def test_a_notebook_shows_a_calculations_table_and_chart():
    html = calculate("predict", **TREATED)._repr_html_()
    assert "<table>" in html
    assert 'src="data:image/png;base64,iVBOR' in html


def test_command_for_one_patient(lobule, tmp_path):
    options = [word for k, v in TREATED.items() for word in (f"--{k.replace('_', '-')}", v)]
    shown = lobule("calculate", "predict", *options, "--chart", tmp_path / "chart.svg")
    assert "PREDICT 3.1" in shown.out
    assert "Grootes" in shown.out
    assert (tmp_path / "chart.svg").read_text().startswith("<svg")
    staged = lobule("calculate", "stage", "--size-mm", 23, "--nodes", 2, "--m", "M0", "--json")
    assert json.loads(staged.out)["stage"] == "IIB"
    refused = lobule("calculate", "gail", "--age", 30)
    assert (refused.code, refused.out, refused.err.count("\n")) == (2, "", 1)


def test_a_cohort_as_people_save_it(lobule, tmp_path):
    table, out = tmp_path / "in.csv", tmp_path / "out.csv"
    table.write_text(
        "Cohort 2026\nID;Size (mm);Nodes;Grade;NPI\n007;20,5;2;II;old\n=A1;big;0;1;\n009;10;;1;\n"
    )
    assert lobule("calculate", "npi", "--table", table, "--out", out).code == 1
    rows = pl.read_csv(out, infer_schema=False)
    assert rows["ID"].to_list() == ["007", "'=A1", "009"]
    assert rows["npi"].to_list() == ["4.41", None, None]
    assert rows["input_NPI"][0] == "old"
    assert rows["reason"][1].startswith("Invasive tumour size is 'big'")
    assert rows["reason"][2] == "Positive nodes is missing"
    assert lobule("calculate", "gail", "--table", table, "--out", out).code == 2
    assert lobule("calculate", "npi", "--table", table, "--out", table).code == 2


@pytest.mark.parametrize("header", ["t,n,m", "T category,N category,M category"])
def test_a_row_of_noes_is_not_the_header(lobule, tmp_path, header):
    rows = ("1,T1,N0,M0,Y,Y,N,N", "2,T2,N0,M0,N,N,N,N", "3,T2,N1,M0,N,Y,Y,N")
    (tmp_path / "in.csv").write_text("\n".join([f"id,{header},a,b,c,d", *rows]))
    lobule("calculate", "stage", "--table", tmp_path / "in.csv", "--out", tmp_path / "out.csv")
    assert pl.read_csv(tmp_path / "out.csv")["stage"].to_list() == ["IA", "IIA", "IIB"]


@pytest.mark.parametrize("name", ["stage", "npi", "predict"])
@pytest.mark.parametrize(
    ("nodes", "deposit", "says"),
    [(2, "itc", "do not count as positive"), (0, "macro", "no positive node")],
)
def test_nodes_and_their_deposit_must_agree(name, nodes, deposit, says):
    known = {field.name for field in FORMS[name].fields}
    inputs = {key: value for key, value in PATIENT.items() if key in known}
    with pytest.raises(FieldError, match=says):
        calculate(name, **inputs | {"nodes": nodes, "deposit": deposit, "m": "M0"})


def test_a_stated_n_is_read_with_its_deposit():
    with pytest.raises(FieldError, match="no positive node"):
        anatomic_stage("T1", "N0", "M0", deposit="macro")
    micro = anatomic_stage("T1", "N1mi", "M0", nodes=1)
    assert micro["stage"] == "IB"
    assert not any("macrometastasis" in note for note in micro.notes)
