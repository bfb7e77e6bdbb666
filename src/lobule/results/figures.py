"""How a result's figures are named and shown. It imports nothing heavy, as cases hold these."""

from collections.abc import Mapping
from dataclasses import dataclass, field

_UNIT_WORDS = {"mm2": " mm²", "/mm2": " per mm²", "um2": " µm²", "um": " µm", "%": "%", "": ""}


@dataclass(frozen=True)
class Quantity:
    """One of a result's figures, as reports, FHIR and the viewer show it."""

    name: str
    """Its key among the figures, and its column in a cohort's summary."""
    label: str
    unit: str = ""
    """As UCUM spells it."""
    factor: float = 1
    """From the figure to the unit, such as 100 for a share that is shown in per cent."""

    def in_words(self, figure: float) -> str:
        """The figure to three significant digits, with its unit."""
        value = figure * self.factor
        number = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
        return number + _UNIT_WORDS.get(self.unit, f" {self.unit}")


@dataclass(frozen=True)
class RegionFigures:
    """What one tumour region holds: its objects by class, and any other figures."""

    id: int
    counts: dict[str, int]
    figures: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Wording:
    """How reports, FHIR and the viewer present an analysis. Only one that has this joins a case."""

    title: str
    action: str
    """On the viewer's button, such as "Count the cells"."""
    quantities: tuple[Quantity, ...]
    region_quantities: tuple[Quantity, ...] = ()
    """Further columns in the table of regions."""
    caveats: str = ""
    picture_key: str = ""

    def known(self, figures: Mapping[str, float | None]) -> list[tuple[Quantity, float]]:
        """Each of its quantities that has a figure, with that figure."""
        values = ((quantity, figures.get(quantity.name)) for quantity in self.quantities)
        return [(quantity, value) for quantity, value in values if value is not None]
