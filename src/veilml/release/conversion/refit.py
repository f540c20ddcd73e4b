"""Imitating an outsourced SVM whose kernel is too narrow for a short Taylor series.

The series of a wider kernel converges, so new coefficients c on the same landmarks minimize

    ‖Kc − t‖² + λ·cᵀKc,

where t holds the source's scores at its landmarks, and K is the wider kernel among them, cut off at
the degree. Landmarks lie where the rows do, so no row is needed, and the weights are still moments
of the landmarks alone.
"""

from dataclasses import dataclass, replace

import numpy as np

from veilml.core.arrays import Floats, dense, squared_norms
from veilml.release.conversion.source import Source

# Gamma times the landmarks' mean squared distance from their center. The series converges quickly
# while this is well under 1.
_WIDTH = 0.3
_RIDGES = 10.0 ** np.arange(-4, 1)


@dataclass(frozen=True, eq=False)
class Refit:
    source: Source
    # Each landmark's scores, from the fit that left it out.
    held_out: Floats


def refit(source: Source, center: Floats, degree: int, scores: Floats) -> Refit:
    """`scores` are the source's at its landmarks. Leave-one-out error chooses λ."""
    assert source.gamma is not None
    points = dense(source.vectors) - center
    gamma = min(source.gamma, _WIDTH / max(float(squared_norms(points).mean()), 1e-300))
    values, axes = np.linalg.eigh(_cut_kernel(points, gamma, degree))
    targets = axes.T @ (scores - source.biases)
    fits = []
    for ridge in _RIDGES:
        inverses = 1 / (values + ridge)
        coefficients = axes @ (inverses[:, None] * targets)
        misses = coefficients / np.einsum("ij,ij,j->i", axes, axes, inverses)[:, None]
        fits.append((coefficients, misses))
    coefficients, misses = min(fits, key=lambda fit: float(np.square(fit[1]).sum()))
    return Refit(replace(source, gamma=gamma, coefficients=coefficients.T), scores - misses)


def _cut_kernel(points: Floats, gamma: float, degree: int) -> Floats:
    """exp(−γ‖x‖²) · exp(−γ‖y‖²) · Σₖ (2γ x·y)ᵏ / k!, for k up to the degree, by Horner's rule."""
    inner = 2 * gamma * points @ points.T
    kernel = np.ones_like(inner)
    for power in range(degree, 0, -1):
        kernel *= inner
        kernel /= power
        kernel += 1
    heads = np.exp(-gamma * squared_norms(points))
    kernel *= heads
    kernel *= heads[:, None]
    return kernel
