"""A figure with its 95% interval."""

from dataclasses import dataclass

TAIL = 0.025


@dataclass(frozen=True)
class Estimate:
    """`value` is None where the data cannot define it, the bounds where they give no interval.

    `n` is the number of cases behind the value.
    """

    value: float | None
    low: float | None = None
    high: float | None = None
    n: int = 0

    def text(self, digits: int = 3, percent: bool = False) -> str:
        if self.value is None:
            return "not defined"
        scale, unit = (100, "%") if percent else (1, "")
        value = f"{self.value * scale:.{digits}f}{unit}"
        if self.low is None or self.high is None:
            return value
        return f"{value} ({self.low * scale:.{digits}f} to {self.high * scale:.{digits}f})"

    def __str__(self) -> str:
        return self.text()
