"""Stage, grade, risk and prognosis."""

from dataclasses import dataclass

from fastapi import APIRouter

from lobule.clinical import FORMS, calculate
from lobule.clinical.calculation import Calculation
from lobule.web.api.forms import Input, Values, as_input

router = APIRouter(tags=["Calculators"])


@dataclass(frozen=True)
class CalculatorListing:
    name: str
    title: str
    summary: str
    versions: tuple[str, ...]
    inputs: list[Input]


@router.get("/calculators")
async def list_calculators() -> list[CalculatorListing]:
    """Each calculator with its inputs."""
    return [
        CalculatorListing(
            form.name, form.title, form.summary, form.versions, [*map(as_input, form.fields)]
        )
        for form in FORMS.values()
    ]


@router.post("/calculators/{name}")
def run_calculator(name: str, inputs: Values) -> Calculation:
    """One patient's result from stage, grade, npi, rcb, gail or predict. `version` is an input."""
    return calculate(name, **inputs)
