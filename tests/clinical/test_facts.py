"""Facts as pathologists and registries write them, and facts held against each other."""

from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lobule.clinical import FORMS, anatomic_stage, calculate, calculate_table, gail_risk
from lobule.clinical.fields import FieldError
from lobule.clinical.markers import ER, HER2, KI67, in_words

PATIENT = {"age": 57, "size_mm": 23, "grade": 2, "nodes": 2, "er": "positive"}
HISTORY = {"age_menarche": 12, "age_first_birth": 26, "n_relatives": 1, "n_biopsies": 1}


def survival(**facts):
    return calculate("predict", **PATIENT | facts)["os_surgery_10"]


@pytest.mark.parametrize(
    ("name", "written", "status"),
    [
        *[
            ("er", one, "positive")
            for one in ("90%", "1 %", "Allred 3", "7/8", "allred 8/8", ">95%")
        ],
        *[("er", one, "negative") for one in ("0%", "0,5%", "<1%", "Allred 2", "0/8", 0)],
        *[("ki67", one, "positive") for one in ("25%", "10.5%", ">10%", 25)],
        *[("ki67", one, "negative") for one in ("1%", "9%", "10%", "<5%")],
        *[("her2", 0, "negative"), ("her2", "1+", "negative"), ("her2", "3+", "positive")],
        ("her2", "2+", "unknown"),
        *[("her2", "Negative (1+)", "negative"), ("her2", "3+ positive", "positive")],
        *[("er", one, "positive") for one in ("Positive, 90%", "Allred: 7", "positive (7/8)")],
    ],
)
def test_a_score_gives_its_status(name, written, status):
    assert survival(**{name: written}) == survival(**{name: status})


@pytest.mark.parametrize(
    ("name", "written"),
    [*product(("er", "pr", "her2", "ki67"), (1, 2, 9, "1.0")), ("er", 78), ("ki67", 0.25)],
)
def test_a_bare_number_is_refused_with_the_spellings(name, written):
    with pytest.raises(FieldError, match="positive") as refusal:
        survival(**{name: written})
    assert (refusal.value.field, refusal.value.reason.code) == (name, "bare_number")


@pytest.mark.parametrize(
    "written",
    ["<10%", "101%", "Allred 1", "Allred 9", "1 fmol", "3/5", "negative (90%)", "positive 1"],
)
def test_a_receptor_that_could_be_either_is_refused(written):
    with pytest.raises(FieldError):
        ER.read(written)


def test_ish_settles_an_equivocal_her2():
    assert survival(her2="2+", her2_ish="amplified") == survival(her2="positive")
    assert survival(her2="2+", her2_ish="not amplified") == survival(her2="negative")
    assert any("equivocal" in note for note in calculate("predict", **PATIENT, her2="2+").notes)
    with pytest.raises(FieldError, match="disagree"):
        survival(her2="1+", her2_ish="amplified")
    assert in_words({"er": "5%", "her2": "2+", "her2_ish": "amplified"}) == {
        "er": ("low positive", "5%"),
        "her2": ("positive", "2+, ISH amplified"),
    }


@given(st.sampled_from([ER, KI67]), st.integers(0, 1000))
def test_a_percentage_is_stored_as_it_was_given(marker, tenths):
    written = f"{tenths / 10:g}%"
    assert marker.word(marker.read(written)) == written
    assert HER2.show(HER2.read("2+")) == "equivocal, 2+"


@pytest.mark.parametrize(
    ("heading", "cells", "means"),
    [
        ("her2", [1, 0] * 20, [None, "negative"]),
        ("her2", [1, 9], [None, None]),
        ("her2", [1, 9, 0] * 4, ["positive", "unknown", "negative"]),
        ("HER2 status", [1, 0], ["positive", "negative"]),
        ("HER2 status", [1, 2], [None, None]),
        ("her2", [1, 3, 0], ["negative", "positive", "negative"]),
        ("HER2 IHC", [1, 1], ["negative"]),
        ("ki67", [1, 9, 0], [None, None, "negative"]),
        ("ki67", [1, 9, 0] * 4, ["positive", "unknown", "negative"]),
        ("ki67", [1, 9, 0] * 4 + ["25%"], [None, None]),
        ("ki67", [1, 9, 30], ["negative", "negative", "positive"]),
        ("Ki-67 (%)", [1, 9], ["negative", "negative"]),
        ("pr", [1, 0], ["positive", "negative"]),
        ("pr", [1, 0, 250], [None, "negative", None]),
        ("PR %", [0.9, 1], [None, None]),
        ("PR Allred", [2, 7], ["negative", "positive"]),
    ],
)
def test_a_column_holds_codes_only_if_it_can_be_nothing_else(heading, cells, means):
    table = f"id,{heading}\n" + "".join(f"p{row},{cell}\n" for row, cell in enumerate(cells))
    got = calculate_table("predict", table.encode(), **PATIENT).frame["os_surgery_10"]
    name = {"h": "her2", "k": "ki67", "p": "pr"}[heading[0].lower()]
    expected = [status and pytest.approx(survival(**{name: status})) for status in means]
    assert got.to_list()[: len(means)] == expected


def test_the_faulty_tables(shared):
    def frame(name, file):
        return calculate_table(name, shared / "faults" / file).frame

    stages = frame("stage", "tnm-spellings.csv")["stage"].to_list()
    assert stages == ["IA", "IIA", "IIA", "IA", "IB", "IIB", "IIIB", "IV"]
    for name in ("stage", "npi", "predict"):
        assert frame(name, "node-codes.csv")["reason"].null_count() == 0
    rows = dict(frame("predict", "receptor-scores.csv").select("id", "os_surgery_10").iter_rows())
    assert rows["ihc1"] == rows["ki1pct"] == rows["ki9pct"] == rows["wordneg"]
    assert (rows["ihc3"], rows["ki30pct"]) == (rows["wordpos"], rows["kipos"])


@pytest.mark.parametrize(
    ("facts", "stage"),
    [
        ({"n": "N1a", "internal_mammary": "clinical"}, "IIIC"),
        ({"n": "N2a", "internal_mammary": "clinical"}, "IIIC"),
        ({"n": "N2a", "internal_mammary": "sentinel"}, "IIIC"),
        ({"n": "pN0 (i-) (sn)"}, "IA"),
        ({"n": "N0", "nodes": 98}, "IA"),
        ({"n": "N1", "nodes": 95}, "IIA"),
        ({"nodes": 98, "m": "M1"}, "IV"),
        ({"nodes": 0, "deposit": "macro", "internal_mammary": "sentinel"}, "IIA"),
        *[({"nodes": code}, None) for code in (95, 97, 98, 99)],
        ({"nodes": 0, "nodes_examined": 0}, None),
        ({"nodes": 3, "nodes_examined": 2}, None),
        ({"n": "N0", "nodes": 97}, None),
        ({"n": "N1mi", "deposit": "macro"}, None),
        ({"n": "N3c", "supraclavicular": "no"}, None),
        ({"n": "N0", "size_mm": 999}, None),
        ({"n": "ypN0", "neoadjuvant": "no"}, None),
    ],
)
def test_stages(facts, stage):
    facts = {"size_mm": 15, "m": "M0"} | facts
    if stage:
        assert anatomic_stage(**facts)["stage"] == stage
    else:
        with pytest.raises(FieldError):
            anatomic_stage(**facts)


def test_yp_is_labelled_and_has_no_prognosis():
    assert str(anatomic_stage("ypT1c", "N1a", "M0")) == "Stage ypIIA (ypT1c ypN1a M0)"
    assert str(anatomic_stage("ypT0", "ypN0", "cM0")).startswith("Complete pathological response")
    frame = calculate_table("stage", b"t,n,m\nypT2,ypN0(i-),M0\nT2,N0,M0\n").frame
    assert frame.select("prefix", "t_category").rows() == [("yp", "ypT2"), (None, "T2")]
    with pytest.raises(FieldError, match="before surgery"):
        survival(t="ypT2")


def test_no_personal_risk_is_headlined_without_the_risk_factors():
    alone, whole = gail_risk(age=45), gail_risk(age=45, **HISTORY)
    assert f"{alone['five_year_risk_pct']:.1f}%" not in alone.headline
    assert f"average woman {alone['five_year_average_pct']:.1f}%" in alone.headline
    assert f"Five-year risk {whole['five_year_risk_pct']:.1f}%" in whole.headline
    assert (
        "higher" not in alone.headline
        and "looks higher" in gail_risk(age=45, n_relatives=1).headline
    )


def n_group(count, macro, mammary, above):
    """From the definitions of N1 to N3, and not from the product's ordered table."""
    if above or (macro and count >= 10) or (mammary == "clinical" and count):
        return "N3"
    if macro and count >= 4:
        return "N3" if mammary == "sentinel" else "N2"
    if mammary != "no":
        return "N2" if mammary == "clinical" else "N1"
    return "N0" if not count else "N1" if macro else "N1mi"


AXILLAS = {"N0": [(0, False)], "N1mi": [(1, False)], "N1a": [(2, True)], "N2a": [(5, True)]}
SIZES = {"T1": (3, 15), "T1c": (15,), "T2": (30,), "T3": (60,)}
TUMOUR_FACTS = st.fixed_dictionaries(
    {"m": st.just("M0")},
    optional={
        "size_mm": st.sampled_from([3, 15, 30, 60]),
        "t": st.sampled_from(list(SIZES)),
        "n": st.sampled_from(list(AXILLAS)),
        "nodes": st.sampled_from([0, 1, 2, 5, 12]),
        "nodes_examined": st.sampled_from([1, 20]),
        "deposit": st.sampled_from(["macro", "micro"]),
        "internal_mammary": st.sampled_from(["no", "sentinel", "clinical"]),
        "supraclavicular": st.sampled_from(["no", "yes"]),
    },
)


@settings(max_examples=400)
@given(TUMOUR_FACTS)
def test_an_answer_fits_one_patient_of_whom_every_given_fact_is_true(facts):
    def is_true(name, value):
        return facts.get(name, value) == value

    mammary, above = facts.get("internal_mammary", "no"), facts.get("supraclavicular") == "yes"
    patients = [
        (size, count, n_group(count, macro and count, mammary, above))
        for size, count, macro in product((3, 15, 30, 60), (0, 1, 2, 5, 12), (False, True))
        if is_true("size_mm", size)
        and size in SIZES.get(facts.get("t"), [size])
        and is_true("nodes", count)
        and facts.get("nodes", 0) <= facts.get("nodes_examined", 99)
        and is_true("deposit", "macro" if macro else "micro")
        and (count or mammary != "no" or above or "deposit" not in facts)
        and facts.get("n", "").startswith(("n" in facts) * n_group(count, macro and count, "no", 0))
        and (facts.get("n") != "N1mi" or not macro)
    ]
    for name, more in (
        ("stage", {}),
        ("npi", {"grade": 2}),
        ("predict", {"grade": 2, "age": 57, "er": "90%"}),
    ):
        try:
            result = calculate(name, **facts, **more)
        except FieldError:
            continue
        assert patients
        if name == "stage":
            n = result["n_category"]
            assert (n if n == "N1mi" else n[:2]) in {group for *_, group in patients}
        else:
            assert (mammary, above) == ("no", False)


BASES = {
    "predict": PATIENT | {"her2": "2+", "radiotherapy": "yes", "heart_dose_gy": 2},
    "gail": {"age": 52, **HISTORY},
}
OTHER_VALUES = {
    **{name: ["positive", "negative"] for name in ("er", "pr", "ki67")},
    **{"her2": ["1+", "2+", "3+"], "her2_ish": ["amplified", "not-amplified"]},
    **{"heart_dose_gy": [0, 3], "age": [40, 70], "size_mm": [8, 40], "nodes": [0, 5]},
    **{"age_menarche": [11, 15], "age_first_birth": [19, 33], "age_end": [60, 80]},
    **{"n_relatives": [0, 1], "n_biopsies": [0, 1], "race": ["white", "black", "hispanic-us-born"]},
    **{"hormone_years": [0, 5], "deposit": ["macro", "itc"], "nodes_examined": [1, 20]},
}


@settings(max_examples=150)
@given(st.data(), st.sampled_from([("predict", "3.1"), ("predict", "2.2"), ("gail", None)]))
def test_a_fact_changes_the_answer_or_a_note_says_why_not(data, calculator):
    def values_of(field):
        return OTHER_VALUES.get(field.name) or [choice.word for choice in field.choices]

    def answer(**changed):
        try:
            result = calculate(*calculator, **facts | changed)
        except FieldError:
            return None
        return result.values, result.notes

    # These describe the size and the nodes again, and are the other property's.
    repeats = ("t", "n", "m", "deposit", "largest_metastasis_mm", "nodes_examined", "any_age")
    fields = [f for f in FORMS[calculator[0]].fields if f.name not in repeats]
    others = data.draw(st.lists(st.sampled_from(fields), max_size=3))
    facts = BASES[calculator[0]] | {
        f.name: data.draw(st.sampled_from(values_of(f))) for f in others
    }
    field = data.draw(st.sampled_from(fields))
    first, second = (answer(**{field.name: value}) for value in values_of(field)[:2])
    if first and first == second:
        excuses = " ".join(first[1]).lower()
        assert any(word in excuses for word in ("not use", "no part", "only with radiotherapy"))


def test_nodes_may_be_written_out_of_those_examined():
    for written in ("2/14", "2 of 14", "(2 / 14)", "2/14 (sn)"):
        inputs = calculate("stage", size_mm=23, nodes=written, m="M0").inputs
        assert (inputs["Positive nodes"], inputs["Nodes examined"]) == ("2", "14")
    for wrong in ({"nodes": "14/2"}, {"nodes": "2/14", "nodes_examined": 12}):
        with pytest.raises(FieldError, match="disagrees"):
            calculate("stage", size_mm=23, m="M0", **wrong)
    table = b"size_mm,nodes,nodes_examined\n23,2/14,\n23,0/3,3\n23,5,9\n23,14/2,\n23,2/14,12\n"
    frame = calculate_table("stage", table, m="M0").frame
    assert frame["stage"].to_list() == ["IIB", "IIA", "IIIA", None, None]
    assert frame["nodes"][0] == "2/14"
