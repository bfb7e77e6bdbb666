"""The calculators' inputs as keywords, for editors and type checkers.

A test holds each class to the fields of its form.
"""

from typing import TypedDict

Value = str | float | None
"""A number, a yes or no as a bool, or text as it is typed, such as "2.3 cm". None is not given."""


class _Axilla(TypedDict, total=False):
    nodes: Value
    nodes_examined: Value
    deposit: str | None
    largest_metastasis_mm: Value


class _Extent(_Axilla, total=False):
    size_mm: Value
    neoadjuvant: Value
    internal_mammary: str | None
    infraclavicular: Value
    supraclavicular: Value


class StageKeywords(_Extent, total=False):
    sentinel_only: Value


class GradeKeywords(TypedDict, total=False):
    tubule_score: Value
    nuclear_score: Value
    mitotic_score: Value
    tubule_pct: Value
    mitotic_count: Value
    field_diameter_mm: Value


class NpiKeywords(_Extent, total=False):
    grade: Value
    t: Value
    n: Value
    m: Value
    recurrent: Value


class RcbKeywords(_Axilla, total=False):
    bed_1_mm: Value
    bed_2_mm: Value
    cellularity: Value
    in_situ: Value


class GailKeywords(TypedDict, total=False):
    age: Value
    race: Value
    age_menarche: Value
    age_first_birth: Value
    n_relatives: Value
    n_biopsies: Value
    atypical_hyperplasia: Value
    prior_cancer: Value
    hereditary: Value
    chest_radiotherapy: Value
    sex: str | None
    age_end: Value
    any_age: Value


class PredictKeywords(NpiKeywords, total=False):
    age: Value
    sex: str | None
    er: Value
    pr: Value
    her2: Value
    her2_ish: str | None
    ki67: Value
    detection: Value
    smoker: Value
    radiotherapy: Value
    heart_dose_gy: Value
    hormone_years: Value
    chemo_generation: Value
    trastuzumab: Value
    bisphosphonate: Value
    postmenopausal: Value
