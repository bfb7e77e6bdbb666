"""A figure with its 95% interval."""

import math
from dataclasses import dataclass

TAIL = 0.025
_MORE_DIGITS = 4


@dataclass(frozen=True)
class Estimate:
    """`value` is None where the data cannot define it, the bounds where they give no interval.

    `n` is the number of cases behind the value.
    """

    value: float | None
    low: float | None = None
    high: float | None = None
    n: int = 0

    @property
    def numbers(self) -> tuple[float, float, float]:
        """The value and its bounds, with NaN for what is not defined."""
        value, low, high = (math.nan if x is None else x for x in (self.value, self.low, self.high))
        return value, low, high

    def text(self, digits: int = 3, percent: bool = False, signed: bool = False) -> str:
        """The value and its interval, with more digits where the bounds would look equal."""
        if self.value is None:
            return "not defined"
        scale, unit = (100, "%") if percent else (1, "")

        def shown(number: float, places: int) -> str:
            return f"{number * scale:{'+' if signed else ''}z.{places}f}"

        if self.low is not None and self.high is not None:
            for places in range(digits, digits + _MORE_DIGITS + 1):
                value, low, high = (shown(number, places) for number in self.numbers)
                if low != high:
                    return f"{value}{unit} ({low} to {high})"
        return shown(self.value, digits) + unit

    def __str__(self) -> str:
        return self.text()
