"""What a model's training rows looked like: it fills gaps, and knows a row that it cannot judge."""

from collections.abc import Sequence

import msgspec
import numpy as np

from lobule.tables.header import listed

MISSING_SHARE = 0.2
# A cell may lie this many standard deviations from what the rest of its row implies, or twice as
# far as any training cell did.
SURPRISE = 15.0
_SOLVE_CELLS = 4_000_000


class Domain(msgspec.Struct, frozen=True, eq=False):
    """The features as one Gaussian, after taking square roots of those that are never negative."""

    rooted: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    precision: np.ndarray
    low: np.ndarray
    high: np.ndarray
    surprise_limit: np.ndarray
    max_missing: int
    scores_1_to_10: bool = False

    @classmethod
    def of(cls, values: np.ndarray, scores_1_to_10: bool = False) -> "Domain":
        rows, width = values.shape
        missing = np.isnan(values)
        values = np.where(missing.all(axis=0), 0.0, values)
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
        domain = cls(
            rooted.astype(float),
            centre,
            spread,
            precision,
            low=np.where(rooted, np.where(least > 0.02 * span, by_ratio, 0), least - span),
            high=most + span,
            surprise_limit=np.full(width, SURPRISE),
            max_missing=int(max(MISSING_SHARE * width, np.quantile(missing.sum(axis=1), 0.9))),
            scores_1_to_10=scores_1_to_10,
        )
        largest = domain._surprise(domain.standardised(values)).max(axis=0)
        return msgspec.structs.replace(domain, surprise_limit=np.maximum(2 * largest, SURPRISE))

    def standardised(self, values: np.ndarray) -> np.ndarray:
        """Standard scores. A missing cell gets the value expected from the rest of its row."""
        standard = _roots(values, self.rooted > 0)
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

    def objections(
        self, values: np.ndarray, standard: np.ndarray, names: Sequence[str]
    ) -> dict[int, str]:
        """Why each row that the model cannot judge is beyond it."""
        outside = (
            impossible_scores(values)
            if self.scores_1_to_10
            else ((values < self.low) | (values > self.high))
        )
        missing = np.isnan(values)
        # Any nine scores can occur together, however rare the pattern.
        surprise = self._surprise(standard) / (
            np.inf if self.scores_1_to_10 else self.surprise_limit
        )
        too_few = missing.sum(axis=1) > self.max_missing
        found = {}
        for row in np.flatnonzero(
            outside.any(axis=1) | (surprise > 1).any(axis=1) | too_few
        ).tolist():
            if outside[row].any():
                found[row] = self._out_of_range(values[row], np.flatnonzero(outside[row]), names)
            elif too_few[row]:
                gaps = np.flatnonzero(missing[row])
                found[row] = (
                    f"{len(gaps)} of {len(names)} values are missing, and at most "
                    f"{self.max_missing} may be: {listed(names[at] for at in gaps)}"
                )
            else:
                at = (surprise[row] * self.surprise_limit).argmax()
                found[row] = (
                    f"{names[at]} is {values[row, at]:g}, which does not fit the row's other "
                    "values; check its unit and decimal point"
                )
        return found

    def _out_of_range(self, row: np.ndarray, columns: np.ndarray, names: Sequence[str]) -> str:
        at = columns[0]
        if self.scores_1_to_10:
            problem = "but a score is a whole number from 1 to 10"
        else:
            problem = (
                f"outside the {self.low[at]:.3g} to {self.high[at]:.4g} that the model knows; "
                "check its unit and decimal point"
            )
        others = f" (also {listed(names[at] for at in columns[1:])})" if len(columns) > 1 else ""
        return f"{names[at]} is {row[at]:g}, {problem}{others}"

    def _surprise(self, standard: np.ndarray) -> np.ndarray:
        return np.abs(standard @ (self.precision / np.sqrt(self.precision.diagonal())))


def impossible_scores(values: np.ndarray) -> np.ndarray:
    return (values < 1) | (values > 10) | (np.abs(values - np.rint(values)) > 0)


def _roots(values: np.ndarray, rooted: np.ndarray) -> np.ndarray:
    roots = np.sqrt(np.maximum(values, 0))
    return roots if rooted.all() else np.where(rooted, roots, values)
