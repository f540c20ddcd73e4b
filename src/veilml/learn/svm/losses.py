"""Convex losses of the margin z, each made of quadratic pieces with a continuous slope."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from veilml.core.arrays import Floats


class Loss(Protocol):
    """On piece k the slope is curvature[k]·z − linear[k]. On piece 0 the loss is 0."""

    curvature: Floats
    linear: Floats

    def piece(self, margins: Floats) -> NDArray[np.int8]: ...

    def value(self, margins: Floats) -> Floats: ...


class SquaredHinge:
    """max(0, 1 − z)²"""

    curvature = np.array([0.0, 2.0])
    linear = np.array([0.0, 2.0])

    def piece(self, margins: Floats) -> NDArray[np.int8]:
        return (margins < 1).view(np.int8)

    def value(self, margins: Floats) -> Floats:
        shortfall = 1 - margins
        np.maximum(shortfall, 0, out=shortfall)
        return np.square(shortfall, out=shortfall)


class HuberHinge:
    """0 from z = 2 up, (2 − z)²/4 down to 0, and 1 − z below: the slope stays in [−1, 0]."""

    curvature = np.array([0.0, 0.5, 0.0])
    linear = np.array([0.0, 1.0, 1.0])
    most_curvature = float(curvature.max())

    def piece(self, margins: Floats) -> NDArray[np.int8]:
        return (margins < 2).view(np.int8) + (margins < 0).view(np.int8)

    def value(self, margins: Floats) -> Floats:
        return np.square(self.slope(margins)) - np.minimum(margins, 0)

    def slope(self, margins: Floats) -> Floats:
        return np.clip(margins / 2 - 1, -1, 0)


def line_search(
    loss: Loss,
    costs: Floats,
    weights: Floats,
    margins: Floats,
    step: Floats,
    shift: Floats,
    precision: float = 1e-3,
) -> float:
    """The minimum of ½‖w‖² + Σ costᵢ·loss along a step that overshot it.

    Newton's method on the slope, kept inside a bracket.
    """
    start, square, pushed = float(weights @ step), float(step @ step), costs * shift
    low, high, length = 0.0, 1.0, 0.5
    for _ in range(60):
        moved = margins + length * shift
        pieces = loss.piece(moved)
        curvatures = loss.curvature.take(pieces)
        slope = float(
            start + length * square + pushed @ (curvatures * moved - loss.linear.take(pieces))
        )
        low, high = (length, high) if slope < 0 else (low, length)
        guess = length - slope / float(square + pushed @ (curvatures * shift)) if slope else length
        if abs(guess - length) <= precision * length:
            return float(guess)
        length = guess if low < guess < high else (low + high) / 2
    return length
