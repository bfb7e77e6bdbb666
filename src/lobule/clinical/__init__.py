"""Stage, grade, risk and prognosis calculators."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any, Unpack

from lobule.clinical.fields import FieldError
from lobule.clinical.inputs import FORMS
from lobule.clinical.keywords import (
    GailKeywords,
    GradeKeywords,
    NpiKeywords,
    PredictKeywords,
    RcbKeywords,
    StageKeywords,
    Value,
)

if TYPE_CHECKING:
    from lobule.clinical.calculation import Calculation
    from lobule.clinical.cohort import CohortResult
    from lobule.clinical.engine import Calculator

__all__ = [
    "FORMS",
    "anatomic_stage",
    "calculate",
    "calculate_table",
    "gail_risk",
    "nottingham_grade",
    "nottingham_prognostic_index",
    "predict_survival",
    "residual_cancer_burden",
]


def calculator(name: str, version: object = None) -> "Calculator":
    """The calculator of this name, in the version that is asked for or else its first."""
    # Imported on first use: the command line reads `FORMS` at start-up, and NumPy is slow to load.
    if name not in FORMS:
        raise FieldError("calculator", f"no calculator {name!r}: choose {', '.join(FORMS)}")
    versions = FORMS[name].versions
    chosen = str(version or "").strip().lower().removeprefix("v") or next(iter(versions), "")
    if chosen and chosen not in versions:
        offered = " or ".join(versions) or "none, as it has only one"
        raise FieldError("version", f"{name} has no version {chosen}: choose {offered}")
    return import_module(f"{__name__}.calculators.{name}").CALCULATORS[chosen]


def calculate(name: str, /, version: object = None, **inputs: Any) -> "Calculation":
    """One patient's result. `FORMS[name].fields` lists the inputs."""
    return calculator(name, version).one(inputs)


def calculate_table(
    name: str, source: str | os.PathLike[str] | bytes, version: str | None = None, **for_all: object
) -> "CohortResult":
    """A table of patients. `for_all` are inputs that have no column, and hold for every row."""
    from lobule.clinical.cohort import calculate_cohort
    from lobule.tables.sheet import read_sheet

    chosen = calculator(name, version)
    headings = [spelling for field in chosen.form.fields for spelling in field.headings]
    sheet = read_sheet(source, expected=headings, keep_ragged=True)
    return calculate_cohort(chosen, sheet, for_all)


def anatomic_stage(
    t: Value = None, n: Value = None, m: Value = None, **inputs: Unpack[StageKeywords]
) -> "Calculation":
    """The AJCC anatomic stage. The inputs are the options of `lobule calculate stage`."""
    return calculate("stage", t=t, n=n, m=m, **inputs)


def nottingham_grade(**inputs: Unpack[GradeKeywords]) -> "Calculation":
    """The Nottingham grade. The inputs are the options of `lobule calculate grade`."""
    return calculate("grade", **inputs)


def nottingham_prognostic_index(**inputs: Unpack[NpiKeywords]) -> "Calculation":
    """The Nottingham Prognostic Index. The inputs are the options of `lobule calculate npi`."""
    return calculate("npi", **inputs)


def residual_cancer_burden(**inputs: Unpack[RcbKeywords]) -> "Calculation":
    """The residual cancer burden. The inputs are the options of `lobule calculate rcb`."""
    return calculate("rcb", **inputs)


def gail_risk(**inputs: Unpack[GailKeywords]) -> "Calculation":
    """The Gail risk. The inputs are the options of `lobule calculate gail`."""
    return calculate("gail", **inputs)


def predict_survival(*, version: Value = None, **inputs: Unpack[PredictKeywords]) -> "Calculation":
    """PREDICT's survival. The inputs are the options of `lobule calculate predict`."""
    return calculate("predict", version, **inputs)
