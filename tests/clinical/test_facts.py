"""Facts as pathologists and registries write them, and facts held against each other."""

from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lobule.clinical import FORMS, anatomic_stage, calculate, calculate_table, gail_risk
from lobule.clinical.fields import FieldError, by_field
from lobule.clinical.markers import ER, HER2, HER2_ISH, KI67, in_words
from lobule.clinical.specimen import staging_facts
from lobule.core.errors import InputError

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
    [
        *("<10%", "101%", "Allred 1", "Allred 9", "1 fmol", "3/5", "negative (90%)", "positive 1"),
        *("≤1%", "H-score 2", "H-score 301", "5+3=7", "0+2", "Allred 8 (5%)", "5%, H-score 200"),
        *("low positive, 50%", "strong", "-5%", "not positive", "90% 80%", "0%, strong"),
    ],
)
def test_a_receptor_that_could_be_either_is_refused(written):
    with pytest.raises(FieldError):
        ER.read(written)


def test_ish_settles_an_equivocal_her2():
    assert survival(her2="2+", her2_ish="amplified") == survival(her2="positive")
    assert survival(her2="2+", her2_ish="not amplified") == survival(her2="negative")
    assert any("equivocal" in note for note in calculate("predict", **PATIENT, her2="2+").notes)
    assert in_words({"er": "5%", "her2": "2+", "her2_ish": "amplified"}) == {
        "er": ("low positive", "5%"),
        "her2": ("positive", "2+, ISH amplified"),
    }


@pytest.mark.parametrize(("stain", "ish"), [("1+", "amplified"), ("3+", "not amplified")])
def test_discordant_her2_tests_are_positive_and_say_so(stain, ish):
    result = calculate("predict", **PATIENT, her2=stain, her2_ish=ish)
    assert result["os_surgery_10"] == survival(her2="positive")
    assert any("discordant" in note for note in result.notes)
    described = in_words({"her2": stain, "her2_ish": ish})["her2"]
    assert described == ("positive", f"{stain}, ISH {ish}, discordant")


def test_her2_keeps_its_own_states():
    assert HER2.show(HER2.read("0+")) == "negative, 0+" != HER2.show(HER2.read("0"))
    assert in_words({"her2": "2+"})["her2"] == ("equivocal", "2+, no ISH result")
    assert in_words({"her2": "2+", "her2_ish": "unknown"})["her2"][1] == "2+, no ISH result"
    for both in ("2+ ISH negative", "2+/FISH-", "Negative (2+, ISH not amplified)"):
        assert by_field([HER2, HER2_ISH], {"her2": both})["her2"] == "2+"
        assert survival(her2=both) == survival(her2="negative")
    with pytest.raises(FieldError, match="disagrees"):
        survival(her2="2+ (FISH amplified)", her2_ish="not amplified")


@pytest.mark.parametrize(
    ("marker", "written", "shown"),
    [
        (ER, "91 – 100 %", "positive, 91-100%"),
        (ER, "Allred 8 (90%)", "positive, 90%, Allred 8"),
        (ER, "5+3=8", "positive, Allred 8"),
        (ER, ">= 95%", "positive, ≥95%"),
        (ER, "H-score: 280/300", "positive, H-score 280"),
        (ER, "H score 0", "negative, H-score 0"),
        (ER, "low-positive", "low positive"),
        (ER, "1% to 10%", "low positive, 1-10%"),
        (ER, "Strongly positive in 90% of tumour cells", "positive, 90%, strong"),
        (ER, "weakly positive", "positive, weak"),
        (ER, "<1%, Allred 3", "negative, <1%, Allred 3"),
        (ER, "positive (<10%)", "low positive, <10%"),
        (ER, "23.4%", "positive, 23.4%"),
        (KI67, "23,4", "positive, 23.4%"),
        (KI67, "positive (25)", "positive, 25%"),
        (ER, "Negative: 0", "negative"),
        (KI67, "≤10%", "negative, ≤10%"),
        (KI67, "about 20-30%", "positive, 20-30%"),
        (KI67, "less than 5%", "negative, <5%"),
        (KI67, "[Not Evaluated]", "unknown"),
    ],
)
def test_a_result_is_kept_as_it_was_scored(marker, written, shown):
    stored = marker.word(marker.read(written))
    assert marker.show(marker.read(written)) == marker.show(marker.read(stored)) == shown


@given(st.sampled_from([ER, KI67]), st.integers(0, 100), st.integers(0, 100))
def test_a_range_is_taken_only_if_all_of_it_has_one_status(marker, low, high):
    statuses = {marker.read(f"{share}%") for share in range(low, high + 1)}
    if len(statuses) == 1:
        assert {marker.read(f"{low}-{high}%")} == statuses
    else:
        with pytest.raises(FieldError, match="either side" if statuses else "no one section"):
            marker.read(f"{low}-{high}%")


@given(st.integers(1, 100), st.integers(1, 3))
def test_the_scores_of_one_section_are_taken_together(share, intensity):
    allred = intensity + 2 + (share > 10) + (share > 33) + (share > 66)
    written = f"{share}%, Allred {allred}, H-score {share * intensity}"
    assert ER.word(ER.read(written)) == written


@pytest.mark.parametrize(
    ("heading", "cells", "plain_heading", "plain_cells"),
    [
        ("Tumour size (cm)", ["2,3", "0.8", "12 mm"], "size_mm", [23, 8, 12]),
        ("size in cm", [2, 5], "size_mm", [20, 50]),
        ("Age (yrs)", [40, 70], "age", [40, 70]),
        ("Ki-67 (fraction)", [0.25, "0,05", "0.2-0.3"], "ki67", ["25%", "5%", "25%"]),
        ("Ki-67 (%)", ["23,4", "<5", "20-30"], "ki67", ["25%", "5%", "25%"]),
        ("ER H-score", [280, 0], "er", ["positive", "negative"]),
        ("PR", ["[Not Available]", "not performed"], "pr", ["unknown", "unknown"]),
        ("nodes", ["0/2 (sn)", "1 (sn)"], "nodes", [0, 1]),
    ],
)
def test_a_heading_may_state_its_unit(heading, cells, plain_heading, plain_cells):
    def results(name, column):
        table = f"id;{name}\n" + "".join(f"p{row};{cell}\n" for row, cell in enumerate(column))
        others = {key: value for key, value in PATIENT.items() if key != plain_heading}
        return calculate_table("predict", table.encode(), **others).frame["os_surgery_10"].to_list()

    assert results(heading, cells) == results(plain_heading, plain_cells)
    assert None not in results(heading, cells)


def test_an_ambiguous_unit_is_named():
    bed = {"bed_1_mm": 32, "bed_2_mm": 12, "in_situ": 10, "nodes": 6, "largest_metastasis_mm": 8}
    unsure = calculate_table("rcb", b"id,cellularity\na,0.4\nb,1\n", **bed).frame
    assert (
        unsure["reason"].cast(str).str.contains("fractions or percentages").to_list() == [True] * 2
    )
    stated = calculate_table("rcb", b"id,Cellularity (fraction)\na,0.4\n", **bed).frame
    assert stated["rcb"][0] == pytest.approx(3.695, abs=5e-4)
    with pytest.raises(InputError, match=r"'Size' is not read, as it could be in mm or cm"):
        calculate_table("npi", b"Size,nodes,grade\n2,0,1\n")
    with pytest.raises(FieldError, match="no input"):
        anatomic_stage(size_cm=2.3, n="N0", m="M0")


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
    for row in frame("predict", "receptor-ranges.csv").to_dicts():
        meant = {name: row[f"meant_{name}"] for name in ("er", "pr", "her2", "ki67")}
        tumour = {name: row[name] for name in ("age", "size_mm", "nodes", "grade")}
        assert row["os_surgery_10"] == pytest.approx(survival(**tumour, **meant))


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


@pytest.mark.parametrize(
    ("facts", "categories"),
    [
        ({"size_mm": 23, "nodes": 2}, "pT2 pN1a"),
        ({"t": "T2", "n": "N1"}, "T2 N1"),
        ({"t": "cT2", "size_mm": 23, "n": "cN0"}, "cT2 cN0"),
        ({"t": "pT1c", "n": "pN0(sn)(i+)"}, "pT1c pN0(i+)(sn)"),
        ({"size_mm": 9, "nodes": "0/2 (sn)", "neoadjuvant": "yes"}, "ypT1b ypN0(sn)"),
        ({"t": "ypT1a", "n": "cN0"}, "ypT1a cN0"),
        ({"size_mm": 9, "nodes": 1, "largest_metastasis_mm": 1.5}, "pT1b pN1mi"),
        (staging_facts({"specimen": "mastectomy", "conclusion": "in-situ", "n": "N0"}), "pTis pN0"),
    ],
)
def test_categories_carry_their_prefix(facts, categories):
    facts = {name: facts[name] for name in facts.keys() - {"specimen", "conclusion"}}
    assert anatomic_stage(**facts, m="M0").headline.endswith(f"({categories} M0)")


def test_lcis_alone_is_not_tis():
    assert "t" not in staging_facts({"conclusion": "in-situ", "lcis": "present"})


ANSWERS = {
    "age_menarche": (11, 12, 14),
    "age_first_birth": (19, 22, 27, 31, "none"),
    "n_relatives": (0, 1, 2),
    "n_biopsies": (0, 1, 2),
}


@settings(max_examples=25)
@given(
    st.fixed_dictionaries(
        {"age": st.integers(35, 85), "race": st.integers(1, 11)},
        optional={name: st.sampled_from(answers) for name, answers in ANSWERS.items()},
    )
)
def test_a_gail_range_is_that_of_every_way_to_answer(facts):
    missing = [name for name in ANSWERS if name not in facts]
    rows = []
    for answers in product(*(ANSWERS[name] for name in missing)):
        row = facts | dict(zip(missing, answers, strict=True))
        may_be_atypical = "n_biopsies" in missing and row["n_biopsies"]
        for atypia in ("no", "yes") if may_be_atypical else ("unknown",):
            rows.append(row | {"atypical_hyperplasia": atypia})
    table = "\n".join(",".join(map(str, cells)) for cells in (rows[0], *(r.values() for r in rows)))
    every_way, result = calculate_table("gail", table.encode()).frame, gail_risk(**facts)
    for span in ("five_year", "lifetime"):
        risks = every_way[f"{span}_risk_pct"]
        ends = (result[f"{span}_low_pct"], result[f"{span}_high_pct"])
        assert ends == pytest.approx((risks.min(), risks.max()), rel=3e-3)


def test_gail_headlines_her_own_range_and_what_is_missing():
    known = {"age": 62, "race": "white", **HISTORY, "n_relatives": 2}
    unsure = gail_risk(**known | {"n_biopsies": None})
    least = gail_risk(**known | {"n_biopsies": 0})["five_year_risk_pct"]
    assert unsure.headline.startswith(f"Five-year risk {least:.1f}% to ")
    assert unsure.headline.endswith("Not recorded: how many biopsies she has had")
    assert " to " not in gail_risk(**known).headline
    unused = gail_risk(**known | {"race": "black", "age_first_birth": None})
    assert "Not recorded" not in unused.headline


def test_a_bisphosphonate_counts_only_after_the_menopause():
    plan = PATIENT | {"hormone_years": 5, "nodes": 9}
    without = calculate("predict", **plan)
    before, unsure, after = (
        calculate("predict", **plan, bisphosphonate="yes", postmenopausal=answer)
        for answer in ("no", None, "yes")
    )
    assert (before.values, before.headline) == (without.values, without.headline)
    treated = f"{without['os_treated_10']:.0f}% with treatment"
    assert treated in unsure.headline and "menopause" in unsure.headline
    assert treated not in after.headline


def test_radiotherapy_needs_its_heart_dose():
    with pytest.raises(FieldError, match="needs --heart-dose-gy"):
        survival(radiotherapy="yes")
    assert survival(radiotherapy="yes", heart_dose_gy=0) == survival()
    assert survival(radiotherapy="yes", version="2.2") == survival(version="2.2")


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
