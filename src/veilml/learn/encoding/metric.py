"""Learning a metric, as recursive feature machines do (Radhakrishnan and others 2024).

A small kernel model f is fitted by least squares:

    minimize  λ‖f‖² + Σᵢ ‖yᵢ − f(zᵢ)‖².

The mean outer product of its gradients, G, shows the directions in which the class changes. The
rows are mapped by a power of G, and the fit is repeated while its leave-one-out loss falls.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from veilml.core.arrays import Floats
from veilml.learn.svm.kernels import Kernel

_MOST_ROUNDS = 5
_LANDMARKS = 250
_GRADIENTS = 4000
_LEAST_GRADIENT_ROWS = 300
_PENALTIES = 4.0 ** np.arange(-5, 4)
# Gamma, in units of 1 / the median squared distance.
_GAMMA = 1.0
# The map is G to this power. A half would follow G fully, and so trust its noise.
_POWER = 0.4
# The metric has seen the labels, so the loss under it is too low by about this much for each
# feature per row. A round must gain more than that.
_OPTIMISM = 1.5
# Later rounds gain little, so none follows one that is behind by this factor.
_OUT_OF_REACH = 1.3
# Even without a metric, each feature per row adds this much, so the plain features win a near tie.
_COST_OF_WIDTH = 0.1
# Directions are dropped as long as the rest hold this fraction of the variance.
_KEPT_VARIANCE = 0.998


@dataclass(frozen=True, eq=False)
class Probe:
    """The small model. Its landmarks are rows, so it never leaves this module."""

    loss: float
    rows: Floats
    kernel_values: Floats
    weights: Floats  # Of shape (n_landmarks, n_scores).

    def gradient_products(self) -> Floats:
        """G, up to a factor."""
        count = max(_LEAST_GRADIENT_ROWS, _GRADIENTS // self.weights.shape[1])
        rows = self.rows[:count]
        landmarks = self.rows[: len(self.weights)]
        products = np.zeros((rows.shape[1], rows.shape[1]))
        for weights in self.weights.T:
            terms = self.kernel_values[:count] * weights
            gradients = terms @ landmarks - terms.sum(axis=1, keepdims=True) * rows
            products += gradients.T @ gradients
        return products


def learn_metric(rows: Floats, targets: Floats) -> tuple[Floats, float]:
    """A linear map of centered rows in random order, and the loss to expect under it."""
    width = rows.shape[1]
    covariance = rows.T @ rows
    best = current = np.eye(width)
    probe = fit_probe(rows, targets)
    last_loss = probe.loss
    least_loss = probe.loss * (1 + _COST_OF_WIDTH * width / len(rows))
    for _ in range(_MOST_ROUNDS):
        products = current @ probe.gradient_products() @ current.T
        if not products.trace() > 0:
            break
        current = _map_of(products, covariance)
        probe = fit_probe(rows @ current, targets)
        expected = probe.loss * (1 + _OPTIMISM * width / len(rows))
        if probe.loss >= last_loss or expected > _OUT_OF_REACH * least_loss:
            break
        last_loss = probe.loss
        if expected < least_loss:
            best = current
            least_loss = expected
    return best, least_loss


def _map_of(products: Floats, covariance: Floats) -> Floats:
    # The diagonal alone is a far less noisy estimate, so it gets half of the weight.
    values, axes = np.linalg.eigh(products + np.diag(products.diagonal()))
    mapping: Floats = (axes * (values / values[-1]).clip(0) ** _POWER)[:, ::-1]
    variances = np.cumsum(np.vecdot(mapping.T, mapping.T @ covariance))
    return mapping[:, : 1 + np.searchsorted(variances, _KEPT_VARIANCE * variances[-1])]


def fit_probe(rows: Floats, targets: Floats) -> Probe:
    """One eigendecomposition gives the leave-one-out loss at every λ, and the least one counts."""
    count = min(_LANDMARKS, len(rows) // 2)
    kernel = Kernel()
    inner = kernel.lift_rows(rows) @ kernel.lift_landmarks(rows[:count]).T
    values = kernel.apply(inner, _GAMMA / typical_squared_distance(rows))
    # In these coordinates ‖f‖² is the squared length of the weights.
    factor = np.linalg.cholesky(values[:count] + 1e-6 * np.eye(count))
    whitening = lapack.dtrtri(factor, lower=1)[0].T
    centered = values - values.mean(axis=0)
    energies, axes = np.linalg.eigh(whitening.T @ (centered.T @ centered) @ whitening)
    basis = whitening @ axes
    features = centered @ basis
    deviations = targets - targets.mean(axis=0)
    projections = features.T @ deviations
    shrinkages = 1 / (energies.clip(0) + _PENALTIES[:, None])
    candidates = shrinkages[:, :, None] * projections
    fitted = features @ np.hstack(list(candidates))
    leverages = np.square(features, out=features) @ shrinkages.T + 1 / len(rows)
    residuals = deviations[:, None] - fitted.reshape(len(rows), len(_PENALTIES), -1)
    residuals /= np.maximum(1 - leverages, 1e-6)[:, :, None]
    # The squared hinge: a score beyond its target is no error.
    losses = np.square(np.maximum(residuals * targets[:, None], 0)).sum(axis=2).mean(axis=0)
    best = int(losses.argmin())
    return Probe(float(losses[best]), rows, values, basis @ candidates[best])


def typical_squared_distance(rows: Floats) -> float:
    """The median over pairs of unequal rows, from the first rows of a shuffled table."""
    first = rows[:1000]
    distances = np.concatenate(
        [np.square(first - np.roll(first, shift, axis=0)).sum(axis=1) for shift in (1, 2, 3)]
    )
    distances = distances[distances > 1e-12 * distances.max()]
    return float(np.median(distances)) if len(distances) else 1.0
