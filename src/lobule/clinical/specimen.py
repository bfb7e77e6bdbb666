"""What a breast report records of a specimen, and which of it each kind of specimen is asked for.

The items follow the ICCR's data sets for invasive carcinoma and for DCIS.
"""

from collections.abc import Mapping
from dataclasses import replace

from lobule.clinical.fields import ABOVE_ZERO, Field, one_of
from lobule.clinical.inputs import FIELDS, NOTTINGHAM, STAGE, TUMOUR_BED
from lobule.clinical.margins import MARGIN_FIELDS, NOT_ASSESSABLE
from lobule.clinical.markers import ER, HER2, HER2_ISH, KI67, PR

CORES = ("core", "vacuum")
NEEDLE_SAMPLES = ("aspirate", *CORES)
"""The kinds of specimen that sample a lesion, and do not remove it."""

_PRESENCE = (
    ("absent", "not seen", "no", "n", "none", "false", "negative", "not identified"),
    ("present", "", "yes", "y", "true", "positive"),
)

SIDE = one_of(
    "side", "Side", ("left", "", "L", "Lt"), ("right", "", "R", "Rt"), aliases=("laterality",)
)
SPECIMEN = one_of(
    "specimen",
    "Specimen",
    ("aspirate", "fine-needle aspirate", "FNA", "FNAC"),
    ("core", "core biopsy", "needle biopsy", "core needle biopsy"),
    ("vacuum", "vacuum-assisted biopsy", "VAB"),
    ("diagnostic-excision", "diagnostic excision", "excision biopsy", "localisation biopsy"),
    (
        "wide-local-excision",
        "wide local excision",
        *("WLE", "lumpectomy", "partial mastectomy", "therapeutic wide local excision"),
    ),
    ("duct-excision", "duct excision", "microdochectomy"),
    ("excision", "excision, not further described"),
    ("re-excision", ""),
    ("mastectomy", "", "total mastectomy", "simple mastectomy"),
    *(
        (f"{kind}-mastectomy".replace(" ", "-"), f"{kind} mastectomy")
        for kind in ("nipple-sparing", "skin-sparing", "modified radical", "radical")
    ),
    ("other", ""),
    aliases=("procedure",),
)
HISTOLOGICAL_TYPE = one_of(
    "histological_type",
    "Histological type",
    (
        "nst",
        "invasive carcinoma of no special type",
        *("no special type", "ductal", "IDC", "invasive ductal", "invasive ductal carcinoma"),
        *("IDC NOS", "IDC NST", "ductal NST", "invasive carcinoma NST"),
        *("invasive ductal carcinoma NOS", "infiltrating ductal carcinoma"),
        "invasive breast carcinoma of no special type",
    ),
    (
        "lobular",
        "invasive lobular carcinoma",
        "ILC",
        "invasive lobular",
        "infiltrating lobular carcinoma",
    ),
    ("tubular", "tubular carcinoma"),
    ("cribriform", "invasive cribriform carcinoma"),
    ("mucinous", "mucinous carcinoma"),
    ("micropapillary", "invasive micropapillary carcinoma"),
    ("apocrine", "carcinoma with apocrine differentiation"),
    ("metaplastic", "metaplastic carcinoma"),
    ("papillary", "invasive papillary carcinoma", "invasive papillary"),
    ("solid-papillary", "invasive solid papillary carcinoma"),
    ("pleomorphic-lobular", "pleomorphic invasive lobular carcinoma"),
    ("medullary", "invasive carcinoma with medullary pattern", "medullary carcinoma"),
    ("mucinous-cystadenocarcinoma", "mucinous cystadenocarcinoma"),
    ("neuroendocrine", "neuroendocrine carcinoma or tumour", "neuroendocrine carcinoma"),
    ("adenoid-cystic", "adenoid cystic carcinoma"),
    ("secretory", "secretory carcinoma"),
    ("microinvasive", "microinvasive carcinoma"),
    ("mixed", "invasive carcinoma of mixed type", "mixed ductal and lobular"),
    ("other", "another type of invasive carcinoma"),
    aliases=("type", "histology"),
)
FOCALITY = one_of(
    "focality",
    "Focality",
    ("single", "a single focus", "unifocal", "single focus", "localised"),
    ("multiple", "multiple foci", "multifocal", "multicentric", "multiple invasive foci"),
    NOT_ASSESSABLE,
)
LVI = one_of(
    "lvi",
    "Lymphovascular invasion",
    *_PRESENCE,
    ("uncertain", "", "indeterminate", "possible"),
    aliases=("lymphovascular_invasion",),
)
DCIS = one_of("dcis", "DCIS", *_PRESENCE)
DCIS_SIZE = Field("dcis_size_mm", "In situ (DCIS) size", limits=(ABOVE_ZERO, 500), unit="mm")
DCIS_GRADE = one_of(
    "dcis_grade",
    "DCIS nuclear grade",
    ("low", "", "low grade"),
    ("intermediate", "", "intermediate grade"),
    ("high", "", "high grade"),
    NOT_ASSESSABLE,
)
LCIS = one_of("lcis", "LCIS", *_PRESENCE)
OTHER_IN_SITU = one_of(
    "other_in_situ",
    "Other in situ disease",
    ("paget", "Paget disease of the nipple", "Paget disease", "Paget's disease"),
    ("encapsulated-papillary", "encapsulated papillary carcinoma"),
    ("solid-papillary", "solid papillary carcinoma in situ"),
)
WHOLE_SIZE = Field(
    "whole_size_mm",
    "Whole tumour size",
    limits=(ABOVE_ZERO, 500),
    unit="mm",
    help="The invasive carcinoma and the DCIS together.",
)
EXTRANODAL_EXTENSION = one_of(
    "extranodal_extension", "Extranodal extension", *_PRESENCE, NOT_ASSESSABLE, aliases=("ene",)
)
B_CATEGORY = one_of(
    "b_category",
    "B category",
    ("B1", "B1, normal or inadequate"),
    ("B2", "B2, benign"),
    ("B3", "B3, of uncertain malignant potential"),
    ("B4", "B4, suspicious"),
    ("B5a", "B5a, malignant, in situ"),
    ("B5b", "B5b, malignant, invasive"),
    ("B5c", "B5c, malignant, invasion not assessable"),
    help="Of a core or a vacuum-assisted biopsy.",
)
CONCLUSION = one_of(
    "conclusion",
    "Pathologist's conclusion",
    ("benign", "Benign"),
    ("atypical", "Atypical"),
    ("suspicious", "Suspicious of malignancy"),
    ("in-situ", "Carcinoma in situ"),
    ("malignant", "Malignant"),
    ("insufficient", "Insufficient for diagnosis"),
    help="It outranks every model.",
)

RECEPTORS = (ER, PR, HER2, HER2_ISH, KI67)
_GRADING = (FIELDS["grade"], *NOTTINGHAM.fields)
_DESCRIPTION = (
    *(SIDE, SPECIMEN, B_CATEGORY, HISTOLOGICAL_TYPE, FOCALITY, LVI, WHOLE_SIZE),
    *(DCIS, DCIS_SIZE, DCIS_GRADE, LCIS, OTHER_IN_SITU),
)

GROUPS = {
    title: tuple(replace(field, required=False, default=None) for field in fields)
    for title, fields in {
        "Conclusion": (CONCLUSION,),
        "Specimen": _DESCRIPTION,
        "Margins": MARGIN_FIELDS,
        "Stage": (*STAGE.fields, EXTRANODAL_EXTENSION),
        "Grade": _GRADING,
        "Receptors": RECEPTORS,
        "After treatment": TUMOUR_BED,
    }.items()
}
"""Every fact of a specimen, under its heading in a form. None is required or has a default."""

_OF_AN_ASPIRATE = {field.name for field in (CONCLUSION, SIDE, SPECIMEN, *RECEPTORS)}
_OF_A_CORE = _OF_AN_ASPIRATE | {
    field.name
    for field in (
        *(B_CATEGORY, HISTOLOGICAL_TYPE, LVI, DCIS, DCIS_GRADE, LCIS, OTHER_IN_SITU),
        *_GRADING,
    )
}


def fields_for(kind: str | None) -> tuple[Field, ...]:
    """The facts that a kind of specimen is asked for, in the order of `GROUPS`.

    `kind` is a stored word of `SPECIMEN`, such as "core". With None or "other", it is all of them.
    A core has a B category, and its `grade` is labelled as provisional. An excision has the rest,
    where `neoadjuvant` says whether there was treatment before surgery.
    """
    fields = tuple(field for group in GROUPS.values() for field in group)
    if kind == "aspirate":
        return tuple(field for field in fields if field.name in _OF_AN_ASPIRATE)
    if kind in CORES:
        return tuple(
            replace(field, label="Provisional grade") if field.name == "grade" else field
            for field in fields
            if field.name in _OF_A_CORE
        )
    if is_excision(kind):
        return tuple(field for field in fields if field.name != B_CATEGORY.name)
    return fields


def is_excision(kind: str | None) -> bool:
    return kind not in (None, "other", *NEEDLE_SAMPLES)


def staging_facts(facts: Mapping[str, str]) -> dict[str, str]:
    """A specimen's facts as the calculators take them, with what its kind and conclusion imply.

    Carcinoma in situ is pTis, unless it is LCIS alone. A T or N of an excision is pathological,
    unless it has another prefix.
    """
    facts = as_meant(facts)
    is_lcis = facts.get("lcis") == "present" and facts.get("dcis") != "present"
    is_lcis &= not facts.keys() & {"dcis_size_mm", "dcis_grade", "other_in_situ"}
    if facts.get("conclusion") == "in-situ" and not is_lcis:
        facts.setdefault("t", "pTis")
    if is_excision(facts.get("specimen")):
        # With no node removed, an N can only be clinical.
        has_nodes = facts.get("nodes_examined") != "0" and facts.get("nodes") != "not-examined"
        for name in ("t", "n") if has_nodes else ("t",):
            if facts.get(name, "").startswith(name.upper()):
                facts[name] = f"p{facts[name]}"
    return facts


def as_meant(details: Mapping[str, str]) -> dict[str, str]:
    """Under an in situ conclusion, the one size that was given is that of the in situ disease."""
    facts = dict(details)
    size = facts.get("size_mm")
    if facts.get("conclusion") == "in-situ" and size and facts.get("dcis_size_mm", size) == size:
        facts["dcis_size_mm"] = facts.pop("size_mm")
    return facts
