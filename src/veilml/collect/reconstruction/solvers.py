"""From counts of reports to the masses f of the true values, where the reports have masses Af.

Each solver picks its own smoothing, or takes that of an earlier fit, and returns both.
"""

from typing import TypeAlias

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtr

from veilml.collect.mechanisms.channel import masses
from veilml.core.arrays import Floats

Fit: TypeAlias = tuple[Floats, float]
_FOLDS = 5
_MOST_STEPS = 5000
_TINY = 1e-300
_PILOT_STEPS = 40
# Twice Akaike's cost of a degree of freedom, which now and then leaves a deconvolution spiky.
_COST = 4.0
# The least that the degrees of freedom grow by, for each lighter penalty.
_STEP = 1.0
# From 0, an even penalty, to 1, which is like one on the density's logarithm.
_ADAPTATION = 0.6


def on_simplex(matrix: Floats) -> Floats:
    """Minimize ‖Mf‖² over f ≥ 0, Σf = 1.

    The u ≥ 0 that minimizes ‖Mu‖² + (Σu − 1)² is a multiple of that f, so one non-negative
    least squares solves it exactly.
    """
    scale = np.linalg.norm(matrix, axis=0).min() or 1.0
    rows = np.vstack([matrix / scale, np.ones(matrix.shape[1])])
    target = np.append(np.zeros(len(matrix)), 1.0)
    found = nnls(rows, target, maxiter=100 * matrix.shape[1])[0]
    return np.asarray(found / found.sum())


def roughness(edges: Floats) -> Floats:
    """D, which gives the density's second differences as masses."""
    widths = np.diff(edges)
    return np.asarray(widths[1:-1, None] * np.diff(np.diag(1 / widths), 2, axis=0))


def penalized(A: Floats, D: Floats, counts: Floats, penalty: float | None = None) -> Fit:
    """Minimize Σᵢ (N·(Af)ᵢ − countᵢ)² / varianceᵢ + λ·Σⱼ ((Df)ⱼ / weightⱼ)² over f ≥ 0, Σf = 1.

    A rough fit gives the variances, since the counts themselves would favor empty bins. It also
    gives the weights, which let peaks bend and keep tails smooth. λ has the least misfit plus a
    cost for each degree of freedom.
    """
    total = counts.sum()
    pilot = _em_steps(A, counts, _PILOT_STEPS)
    deviations = np.sqrt(total * A @ pilot + 0.5)[:, None]
    D = D / (np.abs(D) @ pilot * len(pilot) / 4 + 0.02)[:, None] ** _ADAPTATION
    # With Σf = 1, the counts can move into the matrix.
    misfit = np.linalg.qr((total * A - counts[:, None]) / deviations, mode="r")
    if penalty is not None or not len(D):
        return on_simplex(np.vstack([misfit, np.sqrt(penalty or 0) * D])), penalty or 0.0
    weighted = total * A / deviations
    data = weighted.T @ weighted
    rough = D.T @ D

    best: tuple[float, Fit] = np.inf, (pilot, 0.0)
    freedom = 0.0
    for penalty in total * A.shape[1] ** 5 * np.logspace(-3, -14, 23):
        found = on_simplex(np.vstack([misfit, np.sqrt(penalty) * D]))
        free = np.ix_(found > 0, found > 0)
        both = data[free] + penalty * rough[free]
        both += 1e-13 * np.trace(both) / len(both) * np.eye(len(both))
        # A comb of spikes uses few bins, and would look cheap, but their places were free too.
        freedom = max(freedom + _STEP, np.trace(np.linalg.solve(both, data[free])))
        score = float(np.sum((misfit @ found) ** 2) + _COST * freedom)
        best = min(best, (score, (found, float(penalty))), key=lambda pair: pair[0])
    return best[1]


def expectation_maximization(A: Floats, counts: Floats, steps: float | None = None) -> Fit:
    """Climb Σᵢ countᵢ · log (Af)ᵢ from an even f, while held-out reports grow more likely."""
    steps = _best_steps(A, counts) if steps is None else steps
    return _em_steps(A, counts, int(steps)), steps


def _em_step(A: Floats, counts: Floats, found: Floats) -> Floats:
    found = found * (A.T @ (counts / (A @ found + _TINY)))
    return np.asarray(found / (found.sum(axis=0) + _TINY))


def _em_steps(A: Floats, counts: Floats, steps: int) -> Floats:
    found = np.full(A.shape[1], 1 / A.shape[1])
    for _ in range(steps):
        found = _em_step(A, counts, found)
    return found


def _best_steps(A: Floats, counts: Floats) -> int:
    # The folds are no secret, and fixed ones let a result repeat.
    whole = counts.round().astype(np.int64)
    held = np.random.default_rng(0).multinomial(whole, [1 / _FOLDS] * _FOLDS).astype(np.float64)
    found = np.full((A.shape[1], _FOLDS), 1 / A.shape[1])
    best = -np.inf
    best_step = 1
    for step in range(1, _MOST_STEPS + 1):
        found = _em_step(A, whole[:, None] - held, found)
        # The floor keeps one lone report from ending the climb.
        likelihood = np.sum(held * np.log(A @ found + 0.1 / (len(A) * counts.sum())))
        if likelihood > best:
            best = likelihood
            best_step = step
        elif step > 2 * best_step + 20:
            break
    return best_step


def parzen(
    A: Floats, cuts: Floats, centers: Floats, counts: Floats, bandwidth: float | None = None
) -> Fit:
    """Minimize ‖Af − g‖² over f ≥ 0, Σf = 1, where g is a Parzen window's mass in each bin.

    `counts` are on a fine, even grid with these centers.
    """
    bandwidth = _best_bandwidth(centers, counts) if bandwidth is None else bandwidth
    used = counts > 0
    # From the kernel's integral, so that the total is 1 however coarse the bins are.
    smooth = masses(ndtr((cuts[:, None] - centers[used]) / bandwidth) @ counts[used] / counts.sum())
    return on_simplex(A - smooth[:, None]), bandwidth


def _best_bandwidth(centers: Floats, counts: Floats) -> float:
    """Minimize ∫ĝ² − 2·mean ĝ₋ᵢ(zᵢ), the leave-one-out estimate of the squared error."""
    total = counts.sum()
    apart = centers - centers[0]
    pairs = np.correlate(counts, counts, "full")[len(counts) - 1 :]
    pairs[1:] *= 2
    widths = np.geomspace(apart[1], apart[-1] / 4, 60)[:, None]

    def sums(width: Floats) -> Floats:
        return np.asarray(np.exp(-0.5 * (apart / width) ** 2) / width @ pairs)

    others = (sums(widths) - total / widths[:, 0]) / (total * (total - 1))
    return float(widths[np.argmin(sums(np.sqrt(2) * widths) / total**2 - 2 * others), 0])
