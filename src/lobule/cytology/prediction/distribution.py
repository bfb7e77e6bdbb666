"""What a model's training rows were like: it fills gaps, and finds rows out of distribution."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from lobule.core.reasons import Reason, because
from lobule.cytology.columns.wisconsin import LENGTH_POWERS, WBC, WDBC
from lobule.tables.header import listed
from lobule.tables.layout import Layout

MISSING_SHARE = 0.2
# A cell may lie this many standard deviations from what the rest of its row implies, or twice as
# far as any training cell did.
MAX_RESIDUAL = 15.0
SIZE_CHECK_ROWS = 200
_SOLVE_CELLS = 4_000_000
_CHECK = "; check its unit and decimal point"


class Category(msgspec.Struct, frozen=True, eq=False):
    """A feature that is one of a few words. Column `at` holds each row's index among `levels`."""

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
        indices = values[:, [self.at]]
        centred = 2 * ((indices == np.arange(len(self.levels))) - self.shares)
        return np.where(np.isnan(indices), 0, centred[:, -self.width :])

    def is_unseen(self, values: np.ndarray) -> np.ndarray:
        return np.isin(values[:, self.at], np.flatnonzero(self.shares == 0))


class SizeCheck(msgspec.Struct, frozen=True, eq=False):
    """WDBC's shape and texture features have no unit, yet foretell the radius to about a tenth.

    That shows a row whose lengths and areas all are in another unit, and so agree with each other.
    """

    weights: np.ndarray
    intercept: float
    limit: float

    @classmethod
    def of(cls, values: np.ndarray, standard: np.ndarray) -> "SizeCheck":
        unitless = LENGTH_POWERS == 0
        rows = values[:, 0] > 0
        design = np.column_stack([standard * unitless, np.ones(len(values))])[rows]
        log_radius = np.log(values[rows, 0])
        fit = np.linalg.lstsq(design, log_radius)[0]
        return cls(fit[:-1], float(fit[-1]), 1.5 * float(np.abs(design @ fit - log_radius).max()))

    def log_ratios(self, values: np.ndarray, standard: np.ndarray) -> np.ndarray:
        """Of each row's radius to the radius that its shapes foretell."""
        return np.log(np.maximum(values[:, 0], 1e-9)) - standard @ self.weights - self.intercept

    def fails(self, values: np.ndarray, standard: np.ndarray) -> np.ndarray:
        return np.abs(self.log_ratios(values, standard)) > self.limit


class TrainingDistribution(msgspec.Struct, frozen=True, eq=False):
    """The features as one Gaussian, after taking square roots of those that are never negative.

    Categories stand apart from it: their standard scores are 0.
    """

    rooted: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    precision: np.ndarray
    low: np.ndarray
    high: np.ndarray
    residual_limit: np.ndarray = msgspec.field(name="surprise_limit")
    max_missing: int
    scores_1_to_10: bool
    size_check: SizeCheck | None = None
    categories: tuple[Category, ...] = ()

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        layout: Layout | None = None,
        levels: Mapping[int, tuple[str, ...]] | None = None,
    ) -> "TrainingDistribution":
        rows, width = values.shape
        missing = np.isnan(values)
        categories = tuple(Category.of(at, names, values) for at, names in (levels or {}).items())
        values = _blanked(np.where(missing.all(axis=0), 0.0, values), categories)
        least, most = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
        span = most - least
        rooted = least >= 0
        roots = _roots(values, rooted)
        centre = np.nanmean(roots, axis=0)
        spread = np.where(span > 0, np.nanstd(roots, axis=0), 1.0)
        standard = np.nan_to_num((roots - centre) / spread)
        # The ridge grows as the rows become too few to measure the correlations.
        ridge = 1e-3 + (width / rows) ** 2
        precision = np.linalg.inv(standard.T @ standard / rows + ridge * np.eye(width))
        # A size that stays well clear of zero is judged by ratio, so that other units show.
        by_ratio = least * np.cbrt(least / np.maximum(most, 1e-300) * rooted)
        distribution = cls(
            rooted.astype(float),
            centre,
            spread,
            precision,
            low=np.where(rooted, np.where(least > 0.02 * span, by_ratio, 0), least - span),
            high=most + span,
            residual_limit=np.full(width, MAX_RESIDUAL),
            max_missing=int(max(MISSING_SHARE * width, np.quantile(missing.sum(axis=1), 0.9))),
            scores_1_to_10=layout is WBC,
            categories=categories,
        )
        standard = distribution.standardised(values)
        can_check_size = layout is WDBC and (values[:, 0] > 0).sum() >= SIZE_CHECK_ROWS
        return msgspec.structs.replace(
            distribution,
            residual_limit=np.maximum(
                2 * distribution._residuals(standard).max(axis=0), MAX_RESIDUAL
            ),
            size_check=SizeCheck.of(values, standard) if can_check_size else None,
        )

    def standardised(self, values: np.ndarray) -> np.ndarray:
        """Standard scores. A missing cell gets the value expected from the rest of its row."""
        standard = _roots(_blanked(values, self.categories), self.rooted > 0)
        standard -= self.centre
        standard /= self.spread
        missing = np.isnan(standard)
        if not missing.any():
            return standard
        standard[missing] = 0
        counts = missing.sum(axis=1)
        for count in set(counts.tolist()) - {0}:
            alike = np.flatnonzero(counts == count)
            for rows in np.array_split(alike, len(alike) * count**2 // _SOLVE_CELLS + 1):
                gaps = np.nonzero(missing[rows])[1].reshape(len(rows), count)
                pull = np.take_along_axis(standard[rows] @ self.precision, gaps, axis=1)
                block = self.precision[gaps[:, :, None], gaps[:, None, :]]
                standard[rows[:, None], gaps] = -np.linalg.solve(block, pull[..., None])[..., 0]
        return standard

    def filled(self, values: np.ndarray, standard: np.ndarray) -> np.ndarray:
        missing = np.isnan(values)
        if not missing.any():
            return values
        roots = standard * self.spread + self.centre
        return np.where(missing, np.where(self.rooted > 0, roots * np.abs(roots), roots), values)

    def out_of_distribution(
        self, values: np.ndarray, standard: np.ndarray, names: Sequence[str]
    ) -> dict[int, Reason]:
        """Why each row that the model cannot judge is beyond it."""
        if self.scores_1_to_10:  # any nine scores can occur together, however rare the pattern
            outside, residuals = _impossible_scores(values), np.zeros(values.shape)
        else:
            sizes, residuals = _blanked(values, self.categories), self._residuals(standard)
            outside = (sizes < self.low) | (sizes > self.high)
        missing = np.isnan(values)

        def too_few(row: int) -> Reason:
            gaps = np.flatnonzero(missing[row]).tolist()
            return because(
                "too_many_missing",
                "{missing} of {count} values are missing, and at most {most} may be: {features}",
                missing=len(gaps),
                count=len(names),
                most=self.max_missing,
                features=listed(names[at] for at in gaps),
            )

        def misfit(row: int, at: int) -> Reason:
            template = "{feature} is {value:g}, which does not fit the row's other values" + _CHECK
            return because("misfit", template, feature=names[at], value=float(values[row, at]))

        def unseen(category: Category, row: int) -> Reason:
            template = "{feature} is '{value}', which none of the model's cases was"
            level = category.levels[int(values[row, category.at])]
            return because("out_of_range", template, feature=names[category.at], value=level)

        found: dict[int, Reason] = {}
        checks: list[tuple[ArrayLike, Callable[[int], Reason]]] = [
            (
                outside.any(axis=1),
                lambda row: self._out_of_range(values[row], np.flatnonzero(outside[row]), names),
            ),
            (missing.sum(axis=1) > self.max_missing, too_few),
            (
                (residuals > self.residual_limit).any(axis=1),
                lambda row: misfit(row, residuals[row].argmax()),
            ),
        ]
        checks += [(one.is_unseen(values), partial(unseen, one)) for one in self.categories]
        if self.size_check:
            checks.append((self.size_check.fails(values, standard), lambda row: misfit(row, 0)))
        for fails, reason in checks:
            found |= {
                row: reason(row) for row in np.flatnonzero(fails).tolist() if row not in found
            }
        return found

    def _out_of_range(self, row: np.ndarray, columns: np.ndarray, names: Sequence[str]) -> Reason:
        at = columns[0]
        problem = "outside the {known} that the model knows" + _CHECK
        if self.scores_1_to_10:
            problem = "but a score is a whole number from 1 to 10"
        if len(columns) > 1:
            problem += " (also {others})"
        return because(
            "out_of_range",
            "{feature} is {value:g}, " + problem,
            feature=names[at],
            value=float(row[at]),
            known=f"{self.low[at]:.3g} to {self.high[at]:.4g}",
            others=listed(names[at] for at in columns[1:]),
        )

    def _residuals(self, standard: np.ndarray) -> np.ndarray:
        """How many standard deviations each cell lies from what the rest of its row implies."""
        return np.abs(standard @ (self.precision / np.sqrt(self.precision.diagonal())))


def _blanked(values: np.ndarray, categories: Sequence[Category]) -> np.ndarray:
    if categories:
        values = values.copy()
        values[:, [category.at for category in categories]] = 0
    return values


def _impossible_scores(values: np.ndarray) -> np.ndarray:
    return (values < 1) | (values > 10) | (np.abs(values - np.rint(values)) > 0)


def _roots(values: np.ndarray, rooted: np.ndarray) -> np.ndarray:
    roots = np.sqrt(np.maximum(values, 0))
    return roots if rooted.all() else np.where(rooted, roots, values)
