"""The curves of one numeric feature.

No knot is one row's value: each is the mean of several rows, a value that several share, or a
number of standard deviations from the mean.
"""

from typing import NamedTuple

import numpy as np

from veilml.core.arrays import Floats

_BINS = 12
_LEAST_BIN_ROWS = 5
# Knots for the tails, in standard deviations from the mean.
_TAILS = np.array([-8.0, -4.0, -2.5, 2.5, 4.0, 8.0])
N_KNOTS = _BINS + len(_TAILS)
# The z-score levels off toward this many standard deviations.
_SOFT_LIMIT = 3.0
# This fraction of the values at each end, and at least one, may be outliers. They are if they
# raise the standard deviation by this factor.
_TAIL = 0.02
_SQUEEZE = 3.0


class Curves(NamedTuple):
    knots: Floats  # Of shape (N_KNOTS,).
    heights: Floats  # Of shape (n_curves, N_KNOTS).


def fit_curves(values: Floats, with_ranks: bool) -> Curves:
    """A softly clipped z-score and, `with_ranks`, the rank below and above the median.

    The z-score keeps distances where the values are dense. The ranks spread out a feature that is
    skewed or has outliers, and let the model treat its two halves differently. Without ranks, the
    z-score takes its mean and deviation with the outliers pulled in.
    """
    ordered = np.sort(values)
    usual = ordered if with_ranks else _without_outliers(ordered)
    mean = usual.mean()
    deviation = usual.std()
    inner = _bin_means(ordered)
    tails = mean + deviation * _TAILS
    knots = np.union1d(inner, tails[(tails < inner[0]) | (tails > inner[-1])])
    # Every feature has as many knots. The spare ones go beyond the last, where the curve is flat.
    spare = knots[-1] + (abs(knots[-1]) + deviation) * np.arange(1, N_KNOTS - len(knots) + 1)
    places = np.pad(knots, (0, len(spare)), mode="edge")
    scores = (places - mean) / deviation
    heights = [scores / np.sqrt(1 + (scores / _SOFT_LIMIT) ** 2)]
    if with_ranks:
        # A value that many rows share gets the middle of their ranks.
        ends = np.searchsorted(ordered, places, "left") + np.searchsorted(ordered, places, "right")
        ranks = ends / len(ordered)
        heights += [np.clip(ranks, 0, 1), np.clip(ranks, 1, 2)]
    return Curves(np.append(knots, spare), np.array(heights))


def _without_outliers(ordered: Floats) -> Floats:
    tail = max(1, int(_TAIL * len(ordered)))
    pulled_in = ordered.clip(ordered[tail], ordered[-1 - tail])
    is_squeezed = np.ptp(pulled_in) > 0 and ordered.std() > _SQUEEZE * pulled_in.std()
    return pulled_in if is_squeezed else ordered


def _bin_means(ordered: Floats) -> Floats:
    """The means of about equal runs of sorted values. Equal values stay in one run."""
    n_bins = int(np.clip(len(ordered) // _LEAST_BIN_ROWS, 1, _BINS))
    at_quantiles = ordered[len(ordered) * np.arange(1, n_bins) // n_bins]
    starts = [0]
    sides = (np.searchsorted(ordered, at_quantiles, side) for side in ("left", "right"))
    for start in np.union1d(*sides).tolist():
        has_room = start - starts[-1] >= _LEAST_BIN_ROWS and len(ordered) - start >= _LEAST_BIN_ROWS
        # Where the values are distinct, both sides of a quantile are the same cut.
        if has_room and len(starts) < _BINS and start - starts[-1] > len(ordered) / (4 * _BINS):
            starts.append(start)
    stops = np.array([*starts[1:], len(ordered)])
    means = np.add.reduceat(ordered, starts) / (stops - starts)
    # Rounding must not move the mean of equal values off that value.
    return np.unique(np.clip(means, ordered[starts], ordered[stops - 1]))
