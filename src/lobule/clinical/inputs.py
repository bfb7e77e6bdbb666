"""Every calculator's inputs. Names and codes are those of the reference implementations."""

import re
from dataclasses import replace
from typing import NamedTuple

from lobule.clinical.fields import ABOVE_ZERO, UNKNOWN_WORDS, Choice, Field, Form
from lobule.clinical.markers import ER, HER2, HER2_ISH, KI67, PR, UNKNOWN_MARKER

UNKNOWN = 99
NO_BIRTH = 98
MACRO, MICRO, ITC, MOLECULAR = range(4)
PREFIXES = ("", "p", "yp", "c")
PREFIX_STEP = 100  # a T or N category's code is its index, plus this times its prefix's index
SITES = ("internal_mammary", "infraclavicular", "supraclavicular")


class _NodeCodes(NamedTuple):
    """What SEER and the NCDB write in place of a count of positive nodes (NAACCR item 820)."""

    aspirate: int = 95
    uncounted: int = 97
    none_examined: int = 98
    unknown: int = 99


NODE_CODES = _NodeCodes()

T_CATEGORIES = (
    *("TX", "T0", "Tis", "T1", "T1mi", "T1a", "T1b", "T1c", "T2", "T3"),
    *("T4", "T4a", "T4b", "T4c", "T4d"),
)
N_CATEGORIES = (
    *("NX", "N0", "N0(i+)", "N0(mol+)", "N1mi", "N1", "N1a", "N1b", "N1c"),
    *("N2", "N2a", "N2b", "N3", "N3a", "N3b", "N3c"),
)
M_CATEGORIES = ("MX", "M0", "M0(i+)", "M1")

_ALSO_WRITTEN = {
    "T1mi": ("T1mic",),
    "N0": ("N0(i-)", "N0(mol-)", "N0(i-)(mol-)"),
    "N1mi": ("N1mic",),
    "M0": ("M0(i-)",),
}
_YES_NO = (
    Choice("no", 0, also=("n", "false", "none")),
    Choice("yes", 1, also=("y", "true")),
)


def _yes_no(name: str, label: str, help: str = "", *, advanced: bool = False) -> Field:
    return Field(name, label, _YES_NO, default="no", help=help, advanced=advanced)


def _advanced(*fields: Field) -> tuple[Field, ...]:
    return tuple(replace(field, advanced=True) for field in fields)


_SENTINEL_MARK = r"(?i)\s*(?:\(\s*sn\s*\)|(?<![a-z])sn\b)"
_OUT_OF = r"(?i)\s*\(?(\d+)\s*(?:/|of|out of)\s*(\d+)\)?\s*(?:positive)?\s*"


class _Category(Field):
    @property
    def expected(self) -> str:
        words = [choice.word for choice in self.choices if choice.code < PREFIX_STEP]
        return f"{', '.join(words[:-1])} or {words[-1]}"

    def _parts(self, value: str) -> dict[str, str]:
        return _sentinel_mark(self, value)


class _Nodes(Field):
    def _parts(self, value: str) -> dict[str, str]:
        parts = _sentinel_mark(self, value)
        if counts := re.fullmatch(_OUT_OF, parts.get(self.name, value)):
            parts |= {self.name: counts[1], NODES_EXAMINED.name: counts[2]}
        return parts


def _sentinel_mark(field: Field, value: str) -> dict[str, str]:
    rest = re.sub(_SENTINEL_MARK, "", value)
    return {field.name: rest, SENTINEL_ONLY.name: "yes"} if rest != value else {}


def _category(name: str, words: tuple[str, ...], help: str) -> Field:
    choices = (
        Choice(
            prefix + word,
            step * PREFIX_STEP + index,
            also=tuple(prefix + other for other in (word[1:], *_ALSO_WRITTEN.get(word, ()))),
        )
        for step, prefix in enumerate(PREFIXES[:1] if name == "m" else PREFIXES)
        for index, word in enumerate(words)
    )
    return _Category(
        name,
        f"{name.upper()} category",
        tuple(choices),
        help=help,
        aliases=(f"p{name}", f"{name}_stage"),
        coded=False,
        ignored=r"^y?[cp]?(?=m)|sn|(m|f|dcis|paget)$",
        brings=(SENTINEL_ONLY,) if name == "n" else (),
    )


def _score(name: str, label: str, *meanings: str) -> Field:
    choices = tuple(Choice(str(n), n, f"{n}: {text}") for n, text in enumerate(meanings, 1))
    return Field(name, label, choices)


def _or_unknown(name: str, label: str, limits: tuple[float, float], *more: Choice) -> Field:
    choices = (*more, Choice("unknown", UNKNOWN, also=UNKNOWN_WORDS))
    counts = name.startswith("n_")
    return Field(name, label, choices, limits, "" if counts else "years", counts, default="unknown")


SENTINEL_ONLY = Field(
    "sentinel_only",
    "Sentinel nodes only",
    _YES_NO,
    help="Yes adds (sn) to N.",
    advanced=True,
)
T = _category("t", T_CATEGORIES, "Or give the size. It may start with c, p or yp.")
N = _category("n", N_CATEGORIES, "Or give the positive nodes. It may start with c, p or yp.")
M = _category("m", M_CATEGORIES, "M0 means no sign of distant spread. It is never assumed.")
SIZE = Field(
    "size_mm",
    "Invasive tumour size",
    limits=(ABOVE_ZERO, 500),
    unit="mm",
    help="The largest invasive focus, never the sum.",
    aliases=("tumour_size_mm", "tumor_size_mm", "invasive_size_mm"),
    registry_codes=tuple(range(989, 1000)),
)
NODES_EXAMINED = Field(
    "nodes_examined",
    "Nodes examined",
    (Choice("unknown", NODE_CODES.unknown, also=(*UNKNOWN_WORDS, "95", "96", "97", "98")),),
    (0, 94),
    whole=True,
)
NODES = _Nodes(
    "nodes",
    "Positive nodes",
    (
        Choice("micro", 0.5, "one, micrometastases only", ("micrometastasis", "micrometastases")),
        Choice("aspirate", NODE_CODES.aspirate, "positive on needle sampling"),
        Choice("uncounted", NODE_CODES.uncounted, "positive, not counted"),
        Choice("not-examined", NODE_CODES.none_examined, "none examined"),
        Choice("unknown", NODE_CODES.unknown, also=UNKNOWN_WORDS),
    ),
    (0, 100),
    whole=True,
    help="Axillary nodes (levels I and II) with a deposit over 0.2 mm: 2, or 2/14.",
    aliases=("nodes_positive",),
    brings=(NODES_EXAMINED, SENTINEL_ONLY),
)
DEPOSIT = Field(
    "deposit",
    "Largest nodal deposit",
    (
        Choice("macro", MACRO, "macrometastasis, over 2 mm", ("macrometastasis",)),
        Choice("micro", MICRO, "micrometastasis, up to 2 mm", ("micrometastasis",)),
        Choice("itc", ITC, "isolated tumour cells only"),
        Choice("molecular", MOLECULAR, "positive by RT-PCR only"),
    ),
    help="Positive nodes count as macrometastases unless this says otherwise.",
    coded=False,
)
LARGEST_METASTASIS = Field(
    "largest_metastasis_mm",
    "Largest nodal metastasis",
    limits=(0, 200),
    unit="mm",
    help="Its diameter, or 0 if there is none.",
)
_GRADES = tuple(
    Choice(str(n), n, also=("I" * n, f"G{n}", f"grade {n}", f"grade {'I' * n}")) for n in (1, 2, 3)
)
GRADE = Field(
    "grade",
    "Histological grade",
    (*_GRADES, Choice("unknown", UNKNOWN_MARKER, also=(*UNKNOWN_WORDS, "GX"))),
    required=True,
)
AGE = Field("age", "Age", limits=(0, 120), unit="years", registry_codes=(999,))
SEX = Field(
    "sex",
    "Sex",
    (Choice("female", 0, also=("f", "woman")), Choice("male", 1, also=("m", "man"))),
    default="female",
    aliases=("gender",),
    coded=False,
    advanced=True,
)
_OTHER_NODES = (
    Field(
        "internal_mammary",
        "Internal mammary nodes",
        (
            Choice("no", 0, "not involved", ("none", "negative")),
            Choice("sentinel", 1, "found by sentinel biopsy only"),
            Choice("clinical", 2, "seen on imaging or examination"),
        ),
        default="no",
        coded=False,
        advanced=True,
    ),
    _yes_no("infraclavicular", "Infraclavicular (level III) node positive", advanced=True),
    _yes_no("supraclavicular", "Supraclavicular node positive", advanced=True),
)
_NEOADJUVANT = _yes_no("neoadjuvant", "Treated before surgery")
# Both prognostic models take all that the stage does, so that they refuse the same facts.
_EARLY_CANCER = (
    *_advanced(NODES_EXAMINED, DEPOSIT, LARGEST_METASTASIS, N, _NEOADJUVANT),
    replace(T, help="In-situ disease is out of scope.", advanced=True),
    replace(M, help="Metastatic disease is out of scope.", advanced=True),
    *_OTHER_NODES,
    _yes_no("recurrent", "Recurrent, or already treated for cancer", advanced=True),
)

STAGE = Form(
    "stage",
    "Anatomic stage",
    "T from size, N from nodes, and the anatomic stage 0 to IV.",
    "TNM system of the UICC and the AJCC, 8th edition, as given in the US National Cancer "
    "Institute's Breast Cancer Treatment (PDQ), PMID 26389406, and SEER's coding notes.",
    (
        *(SIZE, NODES, NODES_EXAMINED, M, T, N, DEPOSIT, _NEOADJUVANT),
        *_advanced(LARGEST_METASTASIS, SENTINEL_ONLY),
        *_OTHER_NODES,
    ),
)

NOTTINGHAM = Form(
    "grade",
    "Nottingham grade",
    "The histological grade of an invasive carcinoma, from tubules, nuclei and mitoses.",
    "Elston CW, Ellis IO. Histopathology 1991;19:403-10. Mitotic limits: Pathology Reporting of "
    "Breast Disease, NHS Cancer Screening Programmes and the Royal College of Pathologists, 2005.",
    (
        _score("tubule_score", "Tubule score", "over 75%", "10 to 75%", "under 10%"),
        replace(
            _score("nuclear_score", "Nuclear score", "small, alike", "moderately varied", "marked"),
            aliases=("nuclei", "pleomorphism"),
        ),
        _score("mitotic_score", "Mitotic score", "low", "intermediate", "high"),
        Field("tubule_pct", "Tumour forming tubules", (), (0, 100), "%", help="Or give the score."),
        Field(
            "mitotic_count",
            "Mitoses in 10 high-power fields",
            limits=(0, 2000),
            whole=True,
            help="With the field diameter. Or give the score.",
        ),
        Field("field_diameter_mm", "Field diameter", (), (0.4, 0.69), "mm"),
    ),
)

NPI = Form(
    "npi",
    "Nottingham Prognostic Index",
    "The prognostic group of an operable cancer, from size, nodes and grade.",
    "Galea MH, et al. Breast Cancer Res Treat 1992;22:207-19. "
    "Blamey RW, et al. Eur J Cancer 2007;43:1548-55.",
    (replace(SIZE, required=True), replace(NODES, required=True), GRADE, *_EARLY_CANCER),
)

TUMOUR_BED = (
    Field("bed_1_mm", "Tumour bed length", (), (0, 500), "mm", required=True),
    Field("bed_2_mm", "Tumour bed width", (), (0, 500), "mm", required=True),
    Field(
        "cellularity",
        "Cancer cellularity",
        limits=(0, 100),
        unit="%",
        required=True,
        help="The share of the tumour bed's area that is cancer, invasive or in situ.",
    ),
    Field(
        "in_situ",
        "Cancer that is in situ",
        limits=(0, 100),
        unit="%",
        help="The share of that cancer, and not of the bed. Needed if there is any cancer.",
    ),
)

RCB = Form(
    "rcb",
    "Residual cancer burden",
    "What is left in the breast and the nodes after chemotherapy, as an index and a class.",
    "Symmans WF, et al. J Clin Oncol 2007;25:4414-22.",
    (
        *TUMOUR_BED,
        replace(NODES, required=True, help="Axillary nodes with any tumour: 2, or 2/14."),
        replace(LARGEST_METASTASIS, help="Its diameter. Needed if a node is positive."),
        *_advanced(NODES_EXAMINED, replace(DEPOSIT, help="")),
    ),
)

RISK_FACTORS = {
    "age_menarche": "her age at her first period",
    "age_first_birth": "her age at her first birth",
    "n_relatives": "how many close relatives had breast cancer",
    "n_biopsies": "how many biopsies she has had",
}
EXCLUSIONS = ("prior_cancer", "hereditary", "chest_radiotherapy")

GAIL = Form(
    "gail",
    "Gail risk",
    "Five-year and lifetime risk of invasive breast cancer, beside the average woman's.",
    "Gail MH, et al. J Natl Cancer Inst 1989;81:1879-86 and 2007;99:1782-92; Costantino JP, et al. "
    "1999;91:1541-8; Matsuno RK, et al. 2011;103:951-61; Banegas MP, et al. 2017;109(2). "
    "Constants as in the R package BCRA 2.1.2.",
    (
        replace(AGE, required=True, aliases=("age_start",)),
        Field(
            "race",
            "Race or ethnicity",
            (
                Choice("white", 1, "White, not Hispanic"),
                Choice("black", 2, "Black or African American", ("african american",)),
                Choice("hispanic-us-born", 3, "Hispanic, born in the US", ("hispanic us",)),
                Choice("hispanic-foreign-born", 5, "Hispanic, born abroad", ("hispanic foreign",)),
                Choice("chinese", 6, "Chinese"),
                Choice("japanese", 7, "Japanese"),
                Choice("filipino", 8, "Filipino", ("filipina",)),
                Choice("hawaiian", 9, "Hawaiian"),
                Choice("other-pacific-islander", 10, "Other Pacific Islander"),
                Choice("other-asian", 11, "Other Asian"),
                Choice(
                    "unknown",
                    4,
                    "Unknown, American Indian or Alaska Native",
                    ("native american", "american indian", "alaska native", *UNKNOWN_WORDS),
                ),
            ),
            default="unknown",
            aliases=("ethnicity",),
        ),
        replace(_or_unknown("age_menarche", "Age at first period", (1, 90)), aliases=("menarche",)),
        replace(
            _or_unknown(
                "age_first_birth",
                "Age at first live birth",
                (10, 90),
                Choice("none", NO_BIRTH, "no live birth", ("nulliparous", "no births", "never")),
            ),
            aliases=("first_birth",),
        ),
        replace(
            _or_unknown("n_relatives", "Mother, sisters and daughters with breast cancer", (0, 30)),
            aliases=("relatives",),
        ),
        replace(
            _or_unknown("n_biopsies", "Earlier benign biopsies", (0, 50)), aliases=("biopsies",)
        ),
        Field(
            "atypical_hyperplasia",
            "Atypical hyperplasia in any biopsy",
            (*_YES_NO, Choice("unknown", UNKNOWN, "unknown, or no biopsy", UNKNOWN_WORDS)),
            default="unknown",
        ),
        _yes_no("prior_cancer", "Past or present breast cancer, DCIS or LCIS"),
        _yes_no("hereditary", "BRCA1, BRCA2 or another hereditary syndrome"),
        _yes_no("chest_radiotherapy", "Chest radiotherapy for Hodgkin lymphoma"),
        SEX,
        Field(
            "age_end",
            "Project to age",
            limits=(20, 90),
            unit="years",
            help="Five years on, if not given.",
            advanced=True,
        ),
        _yes_no(
            "any_age",
            "Extrapolate to ages 20 to 89",
            "The model's arithmetic beyond the ages 35 to 85 that it is offered for.",
            advanced=True,
        ),
    ),
)

PREDICT = Form(
    "predict",
    "PREDICT Breast",
    "Survival at 5, 10 and 15 years after surgery for early cancer, and each treatment's gain.",
    "Version 2: Candido dos Reis FJ, et al. Breast Cancer Res 2017;19:58. "
    "Version 3: Grootes I, Wishart GC, Pharoah PDP. npj Breast Cancer 2024;10:6.",
    (
        replace(AGE, label="Age at diagnosis", limits=(25, 85), required=True),
        replace(SIZE, required=True),
        replace(NODES, required=True),
        GRADE,
        ER,
        replace(PR, help=f"{PR.help} Version 3.1 only."),
        HER2,
        HER2_ISH,
        KI67,
        Field(
            "detection",
            "Found by",
            (
                Choice("symptoms", 0, also=("symptomatic", "clinical")),
                Choice("screening", 1, also=("screen", "screen-detected")),
                Choice("unknown", 2, also=UNKNOWN_WORDS),
            ),
            default="unknown",
        ),
        Field(
            "smoker",
            "Smokes now",
            (
                Choice("no", 0, also=("n", "false", "never", "former")),
                Choice("yes", 1, also=("y", "true", "current")),
            ),
            default="no",
            help="Version 3.1 only.",
        ),
        _yes_no("radiotherapy", "Radiotherapy", "Version 3.1 only."),
        Field(
            "heart_dose_gy", "Mean heart dose", (), (0, 50), "Gy", help="Needed with radiotherapy."
        ),
        Field(
            "hormone_years",
            "Hormone therapy",
            (Choice("0", 0, "none", ("no",)), *(Choice(f"{n}", n, f"{n} years") for n in (5, 10))),
            default="0",
            aliases=("hormone",),
        ),
        Field(
            "chemo_generation",
            "Chemotherapy",
            (
                Choice("none", 0, also=("no",)),
                Choice("second", 2, "second generation (anthracycline)", ("2nd", "anthracycline")),
                Choice("third", 3, "third generation (taxane)", ("3rd", "taxane")),
            ),
            default="none",
            aliases=("chemo",),
        ),
        _yes_no("trastuzumab", "Trastuzumab"),
        _yes_no("bisphosphonate", "Bisphosphonate", "It counts only after the menopause."),
        Field(
            "postmenopausal",
            "Past the menopause",
            (
                Choice("no", 0, also=("n", "false", "pre", "premenopausal")),
                Choice("yes", 1, also=("y", "true", "post", "postmenopausal")),
                Choice("unknown", UNKNOWN_MARKER, also=(*UNKNOWN_WORDS, "peri", "perimenopausal")),
            ),
        ),
        SEX,
        *_EARLY_CANCER,
    ),
    versions=("3.1", "2.2"),
)

FORMS = {form.name: form for form in (STAGE, NOTTINGHAM, NPI, RCB, GAIL, PREDICT)}
FIELDS = {field.name: field for form in reversed(FORMS.values()) for field in form.fields}
"""Every calculator's input by its name, as the first form that has it describes it."""
