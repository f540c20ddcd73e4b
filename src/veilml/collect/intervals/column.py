"""Confidence intervals for the true values behind one column of reports."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilml.collect.intervals.candidates import Candidates, cell_ends
from veilml.collect.intervals.evidence import Evidence
from veilml.collect.intervals.means import mean_bounds
from veilml.collect.mechanisms.mechanism import Mechanism, NumberMechanism, ResponseMechanism
from veilml.core import defaults, progress
from veilml.core.arrays import Floats
from veilml.tables.parsing.numbers import LARGEST


@dataclass(frozen=True, eq=False)
class Intervals:
    """All hold together, but for the risk. For numbers, the mean takes half of it."""

    evidence: Evidence
    # None for a column in the clear.
    mechanism: Mechanism | None
    edges: Floats
    risk: float

    @property
    def limits(self) -> tuple[float, float]:
        """What is known of a value without any report."""
        return (self._noise and self._noise.bounds) or (-np.inf, np.inf)

    @property
    def holds_code(self) -> bool:
        """Whether the mechanism has a function or a distribution of the user's own."""
        return bool(self._noise and (self._noise.kind == "function" or not self._noise.noise.text))

    def mean(self) -> Floats:
        ends = mean_bounds(self.evidence, self._noise, self.risk / 2)
        if ends is None:
            ends = self._candidates.mean() if np.isfinite(self.limits[0]) else self.limits
        return np.clip(ends, *self.limits)

    def quantiles(self, levels: Floats) -> Floats:
        """The lower ends and the upper ends, as two rows."""
        ends = np.reshape([self._candidates.quantile(level) for level in levels], (-1, 2)).T
        return np.where(np.abs(ends) < LARGEST, ends, np.copysign(np.inf, ends)).clip(*self.limits)

    def cdf(self, values: Floats) -> Floats:
        points = self._candidates.points
        ends = np.zeros((2, len(values)))
        ends[:, values >= points[-1]] = 1
        ends[:, np.isnan(values)] = np.nan
        for index in np.flatnonzero((points[0] <= values) & (values < points[-1])):
            # A cell holds its upper end, and the first one both of its ends.
            whole = int(np.searchsorted(points, values[index], side="right")) - 1
            begun = max(1, int(np.searchsorted(points, values[index])))
            ends[0, index] = self._candidates.least_mass(0, whole)
            ends[1, index] = self._candidates.most_mass(0, begun)
        return ends

    @cached_property
    def masses(self) -> Floats:
        """For each bin or category."""
        if self.evidence.cuts is None:
            return self._of_categories()
        candidates = self._with_cells_at(self.edges)
        points = candidates.points
        places = np.searchsorted(points, self.edges.clip(points[0], points[-1])).tolist()
        # A bin that only touches a bound may hold the values that were clipped to it.
        starts = np.where(self.edges[:-1] == points[-1], len(points) - 2, places[:-1])
        stops = np.where(self.edges[1:] == points[0], 1, places[1:])
        advance = progress.stage("Bounding the bins", len(starts))
        ends = np.zeros((2, len(starts)))
        for index in range(len(starts)):
            ends[1, index] = candidates.most_mass(starts[index], stops[index])
            ends[0, index] = candidates.least_mass(places[index], places[index + 1])
            advance()
        return ends

    def _of_categories(self) -> Floats:
        each_alone = np.eye(len(self.evidence.counts))
        reported = np.array(self.evidence.probabilities(each_alone, self.risk))
        if not isinstance(self.mechanism, ResponseMechanism):
            return reported
        true, false = self.mechanism.matrix[0, :2]
        return np.asarray((reported - false) / (true - false)).clip(0, 1)

    @property
    def _noise(self) -> NumberMechanism | None:
        return self.mechanism if isinstance(self.mechanism, NumberMechanism) else None

    @cached_property
    def _candidates(self) -> Candidates:
        return self._with_cells_at(np.empty(0))

    def _with_cells_at(self, wanted: Floats) -> Candidates:
        assert self.evidence.cuts is not None
        evenly = np.linspace(self.edges[0], self.edges[-1], defaults.BINS + 1)
        points = cell_ends(self._noise, self.evidence.cuts, np.append(wanted, evenly))
        return Candidates(self.evidence, self._noise, points, self.risk / 2)
