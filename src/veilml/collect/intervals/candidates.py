"""All distributions of true values that the reports do not rule out, as a linear program.

The range of values is cut into cells. A value inside a cell is replaced by a mix of the cell's two
ends that has the same mean, and the error of that replacement is allowed for. So the unknowns are
f, the masses at both ends of each cell, and u, the reports' distribution function at the cuts:

    minimize c·f  over  f ≥ 0, Σf = 1,  least·f ≤ u ≤ most·f,  low ≤ u[j] − u[i] ≤ high

`low` and `high` hold together with the stated confidence. If they do, the true distribution is
feasible, whatever its shape, and so every minimum is a true bound at once.
"""

from bisect import bisect_left
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint, milp

from veilml.collect.intervals.evidence import Evidence
from veilml.collect.mechanisms import channel
from veilml.collect.mechanisms.mechanism import NumberMechanism
from veilml.core.arrays import Floats
from veilml.core.errors import warn
from veilml.tables.parsing.numbers import LARGEST

# The steps in which each cell is searched for the error of the replacement.
_STEPS = 32
# Well above the solver's tolerance.
_MARGIN = 1e-6
# The error of `channel.chance_below` for a function: half the weight of one point of its noise.
_FUNCTION_ERROR = 0.0025
_INFEASIBLE = 2


class Candidates:
    """`points` are the ends of the cells. Without a mechanism, the values are in the clear."""

    def __init__(
        self, evidence: Evidence, mechanism: NumberMechanism | None, points: Floats, risk: float
    ) -> None:
        assert evidence.cuts is not None
        self.points = points
        self._n_cuts = len(evidence.cuts)
        least, most = _envelope(mechanism, points, evidence.cuts)
        runs = _runs(len(evidence.counts))
        low, high = evidence.probabilities(runs, risk)
        # A run's probability is a difference of two u, of which the last of all is 1.
        differences = -np.diff(runs, axis=1)
        identity = np.eye(self._n_cuts)
        blocks = [
            [np.ones((1, least.shape[1])), None],
            [-least, identity],
            [most, -identity],
            [None, differences],
        ]
        self._constraints = LinearConstraint(
            sparse.block_array(blocks, format="csc"),
            np.concatenate([[1], np.zeros(2 * self._n_cuts), low - runs[:, -1]]),
            np.concatenate([[1], np.full(2 * self._n_cuts, np.inf), high - runs[:, -1]]),
        )
        # The masses of the cells in each solution so far. They often spare another program.
        self._seen = np.empty((0, len(points) - 1))
        self._known: dict[tuple[int, int], float] = {}
        self._is_empty = False

    def least_mass(self, start: int, stop: int) -> float:
        """Of the cells from `start` up to `stop`, which is left out."""
        if start >= stop or (self._seen[:, start:stop].sum(axis=1) < _MARGIN).any():
            return 0.0
        if (start, stop) not in self._known:
            self._known[start, stop] = self._minimum(self._marking(start, stop))
        return self._known[start, stop]

    def most_mass(self, start: int, stop: int) -> float:
        if start >= stop:
            return 0.0
        if (self._seen[:, start:stop].sum(axis=1) > 1 - _MARGIN).any():
            return 1.0
        if (stop, start) not in self._known:
            self._known[stop, start] = 1 - self._minimum(1 - self._marking(start, stop))
        return self._known[stop, start]

    def quantile(self, level: float) -> tuple[float, float]:
        """By bisection, since both bounds on the distribution function rise."""

        def may_reach(stop: int) -> bool:
            is_shown = (self._seen[:, :stop].sum(axis=1) >= level).any()
            return bool(is_shown or self.most_mass(0, stop) >= level)

        def must_pass(stop: int) -> bool:
            is_refuted = (self._seen[:, :stop].sum(axis=1) <= level).any()
            return not is_refuted and self.least_mass(0, stop) > level

        stops = range(len(self.points) - 1)
        first = bisect_left(stops, True, 1, key=may_reach) - 1
        last = bisect_left(stops, True, 1, key=must_pass)
        return float(self.points[first]), float(self.points[last])

    def mean(self) -> tuple[float, float]:
        low, high = self.points[[0, -1]].tolist()
        fractions = (np.repeat(self.points, 2)[1:-1] - low) / (high - low)
        return (
            low + (high - low) * self._minimum(fractions),
            high - (high - low) * self._minimum(1 - fractions),
        )

    def _marking(self, start: int, stop: int) -> Floats:
        costs = np.zeros(2 * (len(self.points) - 1))
        costs[2 * start : 2 * stop] = 1
        return costs

    def _minimum(self, costs: Floats) -> float:
        """For costs from 0 to 1. Where the solver finds nothing, 0 is still a true bound."""
        if self._is_empty:
            return 0.0
        objective = np.append(costs, np.zeros(self._n_cuts))
        result = milp(objective, constraints=self._constraints, options={"presolve": False})
        if result.status == _INFEASIBLE:
            self._is_empty = True
            warn(
                "No distribution of true values fits the reports, so they give no intervals. Check "
                "that the randomizer is the one that was used, and that no report was rounded."
            )
        if not result.success:
            return 0.0
        cells = result.x[: len(costs)].reshape(-1, 2).sum(axis=1)
        self._seen = np.vstack([self._seen, cells])
        return max(0.0, float(result.fun) - _MARGIN)


def cell_ends(mechanism: NumberMechanism | None, cuts: Floats, wanted: Floats) -> Floats:
    """They span every value that could have been randomized. Any choice gives true bounds."""
    low, high = (mechanism and mechanism.bounds) or (-LARGEST, LARGEST)
    # The values that the middle noise takes to the cuts are dense where the true values are.
    likely = cuts
    if mechanism and mechanism.kind == "function":
        likely = wanted
    elif mechanism:
        middle = float(mechanism.noise.quantile(0.5))
        likely = cuts - middle if mechanism.is_additive else cuts / (middle or 1.0)
    inner = np.append(wanted, likely)
    beyond = np.ptp(inner) * 2.0 ** np.array([-5, -4, -3, -2, -1, 0, 1, 2, 4, 8])
    # At 0, the effect of multiplied noise turns around.
    points = np.concatenate([inner, inner.min() - beyond, inner.max() + beyond, [low, 0, high]])
    return np.unique(points.clip(low, high))


def _runs(n_parts: int) -> Floats:
    """Runs of 1, 2, 4 and more parts, and every run that starts at the first part."""
    spans = {(0, stop) for stop in range(1, n_parts)}
    for length in 2 ** np.arange((n_parts // 2).bit_length()):
        spans |= set(pairwise(range(0, n_parts + 1, length)))
        spans |= set(pairwise(range(length // 2, n_parts + 1, length)))
    starts, stops = np.array(sorted(spans)).T[:, :, None]
    parts = np.arange(n_parts)
    return np.asarray((starts <= parts) & (parts < stops), np.float64)


def _envelope(
    mechanism: NumberMechanism | None, points: Floats, cuts: Floats
) -> tuple[Floats, Floats]:
    """By cut and end of a cell: lines below P(z < cut | x) and above P(z ≤ cut | x) in that cell.

    Under added or multiplied noise both are monotone in x, so within a step they lie between
    their values at its two ends. A function is taken to be so too.
    """
    fractions = np.linspace(0, 1, _STEPS + 1)
    values = points[:-1, None] * (1 - fractions) + points[1:, None] * fractions
    # This tells "below" from "at or below", and is more than the rounding of a report.
    nudge = 1e-13 * (np.abs(cuts) + np.median(np.abs(cuts))) + 1e-200
    below = _chances(mechanism, values, cuts - nudge)
    least = _line_below(below, fractions)
    most = 1 - _line_below(1 - _chances(mechanism, values, cuts + nudge), fractions)
    if mechanism and mechanism.kind == "function":
        return least - _FUNCTION_ERROR, most + _FUNCTION_ERROR
    return least, most


def _chances(mechanism: NumberMechanism | None, values: Floats, cuts: Floats) -> Floats:
    """P(z ≤ cut | x), by cut, cell and step."""
    if mechanism is None:
        return np.asarray(values <= cuts[:, None, None], np.float64)
    with np.errstate(all="ignore"):
        possible = channel.nearest_possible(mechanism, values.ravel())
        return channel.chance_below(mechanism, possible, cuts).reshape(len(cuts), *values.shape)


def _line_below(curves: Floats, fractions: Floats) -> Floats:
    """The two ends of a line under each curve: its chord, lowered, or else a level line."""
    ends = curves[..., [0, -1]]
    chords = ends[..., :1] * (1 - fractions) + ends[..., 1:] * fractions
    floors = np.minimum(curves[..., 1:], curves[..., :-1])
    excess = (np.maximum(chords[..., 1:], chords[..., :-1]) - floors).max(axis=2, keepdims=True)
    level = floors.min(axis=2, keepdims=True)
    is_higher = (ends - excess).mean(axis=2, keepdims=True) > level
    return np.asarray(np.where(is_higher, ends - excess, level).reshape(len(curves), -1))
