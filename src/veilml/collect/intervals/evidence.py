"""What a column of reports says about the distribution of reports, with a stated risk of error.

Nothing here knows how the values were randomized. The summaries are small, so a result can keep
them and compute its intervals when they are asked for.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betaincinv

from veilml.collect.mechanisms.mechanism import ResponseMechanism
from veilml.core.arrays import Bools, Floats, Ints
from veilml.core.randomness import generator

_FEWEST_PARTS = 12
_MOST_PARTS = 64
# The two outer parts are cut again, at these fractions of their reports.
_TAILS = np.array([1 / 2, 1 / 5, 1 / 20])
_BLOCK = 1 << 15


@dataclass(frozen=True)
class Moments:
    count: int
    mean: float
    # The sums of the second and third powers of the distances from the mean.
    squares: float
    cubes: float
    least: float
    most: float

    @classmethod
    def of(cls, ordered: Floats) -> Self:
        mean = float(ordered.mean())
        squares = 0.0
        cubes = 0.0
        for start in range(0, len(ordered), _BLOCK):
            distances = ordered[start : start + _BLOCK] - mean
            powers = distances * distances
            squares += float(powers.sum())
            cubes += float((powers * distances).sum())
        return cls(len(ordered), mean, squares, cubes, float(ordered[0]), float(ordered[-1]))


@dataclass(frozen=True, eq=False)
class OtherClasses:
    """Where the label is randomized too: the reports that came with another label."""

    label: ResponseMechanism
    # In the parts of `Evidence.counts`.
    counts: Ints
    moments: Moments | None


@dataclass(frozen=True, eq=False)
class Evidence:
    """Reports counted by category, or in parts that end at reports of fixed ranks."""

    counts: Ints
    # The report that ends each part but the last. Both fields are None for categories.
    cuts: Floats | None = None
    moments: Moments | None = None
    others: OtherClasses | None = None

    @classmethod
    def of(cls, reports: Floats, n_categories: int = 0) -> Self:
        """`reports` are sorted numbers, or the places of categories."""
        if n_categories:
            return cls(np.bincount(reports.astype(np.int64), minlength=n_categories))
        ranks = _ranks(len(reports))
        counts = np.diff(ranks, prepend=0, append=len(reports))
        return cls(counts, reports[ranks - 1], Moments.of(reports))

    @classmethod
    def of_class(
        cls, reports: Floats, in_class: Bools, label: ResponseMechanism, n_categories: int
    ) -> Self:
        """For the true members of a class, where `in_class` marks those reported to be in it."""
        # Equal reports are put in a random order, so that they fall on both sides of a cut alike.
        order = np.lexsort((generator(0).random(len(reports)), reports))
        reports = reports[order]
        in_class = in_class[order]
        members = cls.of(reports[in_class], n_categories)
        rest = reports[~in_class]
        if n_categories:
            others = OtherClasses(label, cls.of(rest, n_categories).counts, None)
        else:
            ranks = members.counts.cumsum()[:-1]
            below = np.flatnonzero(in_class)[ranks - 1] - (ranks - 1)
            counts = np.diff(below, prepend=0, append=len(rest))
            others = OtherClasses(label, counts, Moments.of(rest) if len(rest) else None)
        return cls(members.counts, members.cuts, members.moments, others)

    def probabilities(self, runs: Floats, risk: float) -> tuple[Floats, Floats]:
        """Bounds on the probability of each run of parts, which all hold but for this risk.

        `runs` has a row for each run, with 1 for its parts and 0 for the rest.
        """
        if self.others:
            risk /= 3
        counts = runs @ self.counts
        total = int(self.counts.sum())
        tail = risk / (2 * len(runs))
        if self.cuts is None:
            members = binomial_bounds(counts, total, tail)
        else:
            # The n reports cut the probability into n + 1 spacings, and k of them add up to a
            # Beta(k, n + 1 − k) variable. The last part has one more spacing than reports.
            spacings = counts + runs[:, -1]
            members = (
                betaincinv(spacings, total + 1 - spacings, tail),
                1 - betaincinv(total + 1 - spacings, spacings, tail),
            )
        if self.others is None:
            return members
        rest = binomial_bounds(runs @ self.others.counts, int(self.others.counts.sum()), tail)
        low, high = self.unmixed(members, rest, risk)
        return low.clip(0, 1), high.clip(0, 1)

    def unmixed(
        self, members: tuple[Floats, Floats], rest: tuple[Floats, Floats], risk: float
    ) -> tuple[Floats, Floats]:
        """From bounds on a mean among those reported in the class and the rest, to the true class.

        If a fraction q reports the class, and each non-member does so with probability p, the
        true class has the mean (1 + w)·members − w·rest, where w = p(1 − q) / (q − p).
        """
        if self.others is None:
            return members
        count = self.counts.sum()
        fractions = np.array(binomial_bounds(count, count + self.others.counts.sum(), risk / 2))
        false = self.others.label.matrix[0, 1]
        if fractions[0] <= false:  # The class may be empty.
            return np.full_like(members[0], -np.inf), np.full_like(members[1], np.inf)
        weights = (false * (1 - fractions) / (fractions - false))[:, None]
        lows = (1 + weights) * members[0] - weights * rest[1]
        highs = (1 + weights) * members[1] - weights * rest[0]
        return lows.min(axis=0), highs.max(axis=0)


def binomial_bounds(counts: Floats, total: int, tail: float) -> tuple[Floats, Floats]:
    """Clopper and Pearson's bounds, of which each fails with probability `tail` at most."""
    misses = total - counts
    low = np.where(counts > 0, betaincinv(counts, misses + 1, tail), 0)
    high = np.where(misses > 0, 1 - betaincinv(misses, counts + 1, tail), 1)
    return low, high


def _ranks(count: int) -> Ints:
    """They depend on the number of reports alone, which the bounds need in order to be exact."""
    parts = int(np.clip(3 * count ** (1 / 3), _FEWEST_PARTS, _MOST_PARTS))
    levels = np.concatenate([_TAILS, np.arange(1, parts), parts - _TAILS]) / parts
    return np.unique(np.round(levels * (count + 1)).clip(1, count).astype(np.int64))
