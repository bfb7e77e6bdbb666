"""How a model takes a feature that is one of a few words."""

import msgspec
import numpy as np


class Category(msgspec.Struct, frozen=True, eq=False):
    """The feature at place `at` holds each row's place among `levels`."""

    at: int
    levels: tuple[str, ...]
    shares: np.ndarray
    """Of the training rows, at each level."""

    def __post_init__(self) -> None:
        if self.shares.shape != (len(self.levels),) or self.at < 0:
            raise ValueError("its categories are not well formed")

    @classmethod
    def of(cls, at: int, levels: tuple[str, ...], values: np.ndarray) -> "Category":
        counts = (values[:, [at]] == np.arange(len(levels))).sum(axis=0)
        return cls(at, levels, counts / max(counts.sum(), 1))

    @property
    def width(self) -> int:
        """Of `indicators`. With two levels, one says all."""
        return 1 if len(self.levels) == 2 else len(self.levels)

    def indicators(self, values: np.ndarray) -> np.ndarray:
        """Centred on the shares, which stand in for a gap. An even split has a deviation of 1.

        They are not standardised one by one, as a rare level would outweigh all other features.
        """
        places = values[:, [self.at]]
        centred = 2 * ((places == np.arange(len(self.levels))) - self.shares)
        return np.where(np.isnan(places), 0, centred[:, -self.width :])

    def is_unseen(self, values: np.ndarray) -> np.ndarray:
        return np.isin(values[:, self.at], np.flatnonzero(self.shares == 0))
