"""The collector's best guess at each true value. It sees reports and mechanisms, and no truth."""

from collections.abc import Mapping

import numpy as np

from veilml.collect.mechanisms.mechanism import Mechanism, NumberMechanism, ResponseMechanism
from veilml.collect.reconstruction.density import Density
from veilml.core.arrays import Floats
from veilml.core.randomness import Entropy

_SIMULATED, _GROUPS = 200_000, 200


def guess_values(
    reports: Floats, mechanism: Mechanism, prior: Density, reach: float, entropy: Entropy
) -> list[Floats]:
    """Ways to guess each report's value to within `reach`.

    For numbers, the first randomises values from the prior, and looks at those with a similar
    report. The second undoes the middle noise, which does better where the bins are too coarse.
    """
    if isinstance(mechanism, ResponseMechanism):
        best = (mechanism.matrix * prior.masses).argmax(axis=1)
        return [1.0 * best[reports.astype(np.int64)]]
    values = prior.quantile(entropy.uniform(_SIMULATED))
    cuts = np.quantile(reports, np.arange(1, _GROUPS) / _GROUPS)
    groups = np.searchsorted(cuts, mechanism.simulate(values, entropy))
    members = (values[groups == at] for at in range(_GROUPS))
    guesses = np.array([densest(own if len(own) else values, reach) for own in members])
    middle = mechanism.noise.quantile(0.5)
    undone = reports / (middle or 1) if mechanism.kind == "multiply" else reports
    undone = reports - middle if mechanism.is_additive else undone
    return [guesses[np.searchsorted(cuts, reports)], undone]


def densest(values: Floats, reach: float) -> float:
    """The point that has the most values within reach."""
    values = np.sort(values)
    ends = np.searchsorted(values, values + 2 * reach, side="right")
    start = int(np.argmax(ends - np.arange(len(values))))
    return float(values[start] + values[ends[start] - 1]) / 2


def filter_noise(reports: Mapping[str, Floats], noise: Mapping[str, NumberMechanism]) -> Floats:
    """The best linear guess from all columns at once, where noise was added (after Kargupta)."""
    rows = np.column_stack(list(reports.values()))
    rows = np.where(np.isnan(rows), np.nanmean(rows, axis=0), rows)
    points, weights = np.array([noise[name].noise.points(256) for name in reports]).swapaxes(0, 1)
    shifts = np.vecdot(points, weights)
    spreads = np.sqrt(np.vecdot((points - shifts[:, None]) ** 2, weights))
    # In units of the noise, each principal axis keeps the share of its variance that exceeds 1.
    centred = (rows - rows.mean(axis=0)) / spreads
    variances, axes = np.linalg.eigh(centred.T @ centred / len(rows))
    kept = centred @ (axes * (1 - 1 / variances.clip(1))) @ axes.T
    return np.asarray(kept * spreads + rows.mean(axis=0) - shifts)
