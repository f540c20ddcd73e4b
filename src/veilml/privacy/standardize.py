"""A private center and scale for each column.

Declared bounds are often far wider than the rows. Noise that is sized for the bounds would then
drown a mean, so the rows are first pulled in to a radius that is itself found privately. Which
steps run, and at what privacy cost, depends only on the numbers of rows and columns and on epsilon.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np

from veilml.core.arrays import Bools, Floats, Ints, Matrix, Prepare, blocks
from veilml.core.guarantee import Share
from veilml.core.threads import map_threads
from veilml.models.scaling import Scaling
from veilml.privacy.noise import Noise

# A private quantile is dependable once rows × epsilon reaches this.
_QUANTILE_NEED = 45
# The largest fractions of epsilon for one quantile, and for one vector of means.
_QUANTILE_SHARE, _MEAN_SHARE = 0.06, 0.1
# A mean needs no more than a noise of this fraction of a typical standard deviation.
_MEAN_NOISE = 1 / 15
# The fraction of rows within a radius.
_INSIDE = 0.6
# Rows are summed as integers of this many steps to the radius, which makes the sum exact.
_STEPS = 1 << 26
_MOST_DEVIATIONS = 3.0


@dataclass(frozen=True, eq=False)
class Box:
    """What is public of the features: numbers in [−1, 1], and one-hot runs of 0 and 1."""

    is_number: Bools
    n_categories: int = 0

    @classmethod
    def of_numbers(cls, count: int) -> Self:
        return cls(np.ones(count, dtype=bool))

    @property
    def n_columns(self) -> int:
        """Also the largest L1 norm of a row."""
        return int(self.is_number.sum()) + self.n_categories


@dataclass(frozen=True)
class Allocation:
    """The epsilon of each step; 0 for one that is left out."""

    level: float
    radius: float
    center: float
    spread_radius: float
    spreads: float

    @classmethod
    def of(cls, n_rows: int, box: Box, epsilon: float) -> Self:
        quantile = _QUANTILE_NEED / n_rows
        quantile *= quantile <= _QUANTILE_SHARE * epsilon
        # At this epsilon, the noise on a mean is as large as a typical standard deviation.
        even = 2 * len(box.is_number) / n_rows
        mean = min(_MEAN_SHARE * epsilon, even / _MEAN_NOISE)
        # A large epsilon can spare more than the least that works.
        quantile, mean = (cost and max(cost, 0.002 * epsilon) for cost in (quantile, mean))
        spreads = mean if quantile and mean > 3 * even else 0.0
        return cls(quantile * bool(box.is_number.any()), quantile, mean, quantile, spreads)

    def shares(self) -> list[Share]:
        costs = {
            "centring": self.level + self.radius + self.center,
            "scaling": self.spread_radius + self.spreads,
        }
        return [Share(name, cost) for name, cost in costs.items() if cost]


class Standardizer:
    """`prepare` gives dense rows that lie in the box."""

    def __init__(self, X: Matrix, prepare: Prepare, box: Box, noise: Noise) -> None:
        self._X, self._prepare, self._box, self._noise = X, prepare, box, noise

    def after(self, scaling: Scaling, allocation: Allocation) -> Scaling:
        """`scaling`, then a map to features of about mean 0 and variance 1, within three."""
        center = self._center(allocation)
        scale = self._scale(center, allocation)
        return scaling.then(scale, -center * scale).clipped(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)

    def _center(self, allocation: Allocation) -> Floats:
        numbers = self._box.is_number
        anchor, radius = np.zeros(len(numbers)), float(self._box.n_columns)
        if allocation.level:  # Counts and amounts crowd at one end of their bounds.
            medians = self._each(lambda rows: np.median(rows[:, numbers], axis=1))
            anchor += numbers * self._quantile(
                medians, np.linspace(-1, 1, 41), 0.5, allocation.level
            )
        if allocation.radius:
            radius = self._radius(lambda rows: rows - anchor, 2 * radius, 2**0.5, allocation.radius)
        means, variance = self._means(lambda rows: rows - anchor, radius, allocation.center)
        # Shrunk toward their own mean, as far as the noise explains their differences.
        typical = (radius / len(means)) ** 2
        signal = max(means.var() - variance, variance / 10) if len(means) > 3 else typical
        common = means.mean() * typical / (typical + variance / len(means))
        means = common + (means - means.mean()) * signal / (signal + variance)
        return np.asarray(np.clip(anchor + means, -1.0 * numbers, 1))

    def _scale(self, center: Floats, allocation: Allocation) -> Floats:
        def squares(rows: Floats) -> Floats:
            return np.square(rows - center)

        width = len(center)
        # Unmeasured, a number is taken to deviate by a quarter of its range.
        total = (self._box.n_columns + self._box.n_categories) / 4
        if allocation.spread_radius:
            total = self._radius(
                squares, 4 * self._box.n_columns, 2 ** (2 / 3), allocation.spread_radius
            )
        if not allocation.spreads:
            return np.full(width, np.sqrt(width / total))
        spreads, variance = self._means(squares, total, allocation.spreads)
        spreads, doubt = spreads.clip(0), np.sqrt(variance / 2)
        # The floor keeps a rare category, or a variance that is all noise, from being blown up.
        precisions = 1 / (spreads + 2 * doubt + spreads.mean() / 10)
        return np.asarray(np.sqrt(precisions * width / (precisions @ (spreads + doubt / 4))))

    def _radius(self, part: Prepare, most: float, ratio: float, epsilon: float) -> float:
        norms = self._each(lambda rows: np.abs(part(rows)).sum(axis=1))
        return self._quantile(norms, most * ratio ** np.arange(-29.0, 1), _INSIDE, epsilon)

    def _quantile(
        self, values: Floats, candidates: Floats, fraction: float, epsilon: float
    ) -> float:
        """Each candidate is scored by how many rows must change to make it the quantile.

        OpenDP's own quantile scores all candidates alike if the rows crowd between two of them.
        """
        nearest = np.searchsorted((candidates[1:] + candidates[:-1]) / 2, values)
        counts = np.bincount(nearest, minlength=len(candidates))
        through, rank = counts.cumsum(), int(fraction * len(values))
        scores = np.maximum(through - counts - rank, rank - through).clip(0)
        return float(candidates[self._noise.least(scores, epsilon)])

    def _means(self, part: Prepare, radius: float, epsilon: float) -> tuple[Floats, float]:
        """The noisy mean of rows that are cut back to `radius` in L1, and the noise's variance."""

        def steps(rows: Floats) -> Ints:
            values = part(rows)
            values *= _STEPS / np.maximum(np.abs(values).sum(axis=1, keepdims=True), radius)
            return np.asarray(values.astype(np.int64).sum(axis=0))  # Rounds toward zero.

        sums, unit = reduce(np.add, self._map(steps)), radius / _STEPS / self._X.shape[0]
        noisy = self._noise.whole_laplace(sums, 2 * _STEPS, epsilon)
        return unit * noisy, 2 * (unit * 2 * _STEPS / epsilon) ** 2

    def _each(self, value: Callable[[Floats], Floats]) -> Floats:
        return np.concatenate(self._map(value))

    def _map(self, work: Prepare) -> list[Matrix]:
        return map_threads(lambda rows: work(self._prepare(self._X[rows])), blocks(*self._X.shape))
