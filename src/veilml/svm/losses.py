"""Convex losses of the margin z, each made of quadratic pieces with a continuous slope."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from veilml.core.arrays import Floats


class Loss(Protocol):
    """On piece k the slope is curvature[k]·z − pull[k]. Piece 0 is the one where the loss is 0."""

    curvature: Floats
    pull: Floats

    def piece(self, margins: Floats) -> NDArray[np.int8]: ...

    def value(self, margins: Floats) -> Floats: ...


class SquaredHinge:
    """max(0, 1 − z)²"""

    curvature = np.array([0.0, 2.0])
    pull = np.array([0.0, 2.0])

    def piece(self, margins: Floats) -> NDArray[np.int8]:
        return (margins < 1).view(np.int8)

    def value(self, margins: Floats) -> Floats:
        shortfall = 1 - margins
        np.maximum(shortfall, 0, out=shortfall)
        return np.square(shortfall, out=shortfall)
