"""Goal: each person's values. Knows: the reports of all columns to which noise was added."""

from collections.abc import Mapping

import numpy as np

from veilml.audit.attacks.attack import Attack, Given, Knowledge, Values
from veilml.audit.attacks.views import AdditiveView
from veilml.audit.clock import Clock
from veilml.collect.mechanisms.mechanism import NumberMechanism
from veilml.core.arrays import Floats


def recover(view: AdditiveView, given: Given, clock: Clock) -> Values:
    filtered = _filter_noise(view.reports, view.mechanisms)
    tries = {
        name: [guesses[~np.isnan(reports)]]
        for (name, reports), guesses in zip(view.reports.items(), filtered.T, strict=True)
    }
    return Values(tries)


def _filter_noise(reports: Mapping[str, Floats], noise: Mapping[str, NumberMechanism]) -> Floats:
    """The best linear guess from all columns at once, where noise was added (after Kargupta)."""
    rows = np.column_stack(list(reports.values()))
    rows = np.where(np.isnan(rows), np.nanmean(rows, axis=0), rows)
    points, weights = np.array([noise[name].noise.points(256) for name in reports]).swapaxes(0, 1)
    shifts = np.vecdot(points, weights)
    spreads = np.sqrt(np.vecdot((points - shifts[:, None]) ** 2, weights))
    # In units of the noise, each principal axis keeps the fraction of its variance that exceeds 1.
    centered = (rows - rows.mean(axis=0)) / spreads
    variances, axes = np.linalg.eigh(centered.T @ centered / len(rows))
    kept = centered @ (axes * (1 - 1 / variances.clip(1))) @ axes.T
    return np.asarray(kept * spreads + rows.mean(axis=0) - shifts)


ATTACK = Attack(
    "noise_filtering",
    "{column}, from all columns",
    AdditiveView,
    Knowledge.THE_REPORTS,
    recover,
    "Any report tells something. If this is too much, add noise, or lower the epsilon.",
    suits=lambda view: len(view.reports) > 1,
)
