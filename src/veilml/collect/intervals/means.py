"""An interval for the mean of the true values, from the mean of the reports."""

import numpy as np
from scipy import stats

from veilml.collect.intervals.evidence import Evidence, Moments
from veilml.collect.mechanisms.mechanism import NumberMechanism
from veilml.core.arrays import Floats

# Noise so rare that this many reports are expected to have it counts as the most extreme.
_RARE = 0.25
# Without bounds, values are taken to reach so many times as far from the mean as any report.
_UNSEEN = 3.0


def mean_bounds(
    evidence: Evidence, mechanism: NumberMechanism | None, risk: float
) -> tuple[float, float] | None:
    """None if the reports' mean is no estimate: for a function, or noise without a variance."""
    shift_and_factor = _effect(mechanism)
    if shift_and_factor is None or evidence.moments is None:
        return None
    if evidence.others is None:
        ends = _of_reports(evidence.moments, mechanism, shift_and_factor, risk)
    elif evidence.others.moments is None:
        return None
    else:
        members, rest = (
            _of_reports(moments, mechanism, shift_and_factor, risk / 3)
            for moments in (evidence.moments, evidence.others.moments)
        )
        unmixed = evidence.unmixed((members[:1], members[1:]), (rest[:1], rest[1:]), risk / 3)
        ends = np.concatenate(unmixed)
    shift, factor = shift_and_factor
    low, high = np.sort((ends - shift) / factor).tolist()
    return low, high


def _effect(mechanism: NumberMechanism | None) -> tuple[float, float] | None:
    """The shift and the factor in E[z | x] = shift + factor·x."""
    if mechanism is None:
        return 0.0, 1.0
    if mechanism.kind == "function":
        return None
    mean, variance = mechanism.noise.mean_and_variance
    if not np.isfinite([mean, variance]).all():
        return None
    if mechanism.is_additive:
        return mean, 1.0
    return (0.0, mean) if abs(mean) > 1e-9 * np.sqrt(variance) else None


def _of_reports(
    moments: Moments, mechanism: NumberMechanism | None, effect: tuple[float, float], risk: float
) -> Floats:
    """Bounds on the reports' expectation, which allow for a tail that no report has shown yet."""
    seen = np.array([moments.least, moments.most])
    if mechanism and mechanism.bounds:
        values = np.array(mechanism.bounds)
    else:
        shift, factor = effect
        values = (moments.mean + _UNSEEN * (seen - moments.mean) - shift) / factor
    extremes = values
    if mechanism:
        rare = _RARE / moments.count
        noise = mechanism.noise.quantile(np.array([rare, 1 - rare]))
        extremes = np.append(mechanism.reports(values[:, None], noise), seen)
    low = _weighted_mean(moments, extremes.min(), risk / 2)
    high = _weighted_mean(moments, extremes.max(), 1 - risk / 2)
    return np.array([low, high])


def _weighted_mean(moments: Moments, extreme: float, level: float) -> float:
    """A quantile of the mean of the reports and one extreme more, under flat Dirichlet weights.

    This is the Bayesian bootstrap with one more value. The quantile is that of the gamma
    distribution with the same three moments, so nothing is drawn.
    """
    count = moments.count + 1
    step = (extreme - moments.mean) / count
    squares = moments.squares + step**2 * count * (count - 1)
    if not squares:
        return moments.mean
    deviation = np.sqrt(squares / (count * (count + 1)))
    # In units of that deviation, where no power overflows.
    shift = step / deviation
    cubes = (
        moments.cubes / deviation / deviation**2
        - 3 * shift * moments.squares / deviation**2
        + shift**3 * count * (count - 1) * (count - 2)
    )
    skewness = 2 * cubes / (count * (count + 1) * (count + 2))
    return float(stats.pearson3.ppf(level, skewness, moments.mean + step, deviation))
