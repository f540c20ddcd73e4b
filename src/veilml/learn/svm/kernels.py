"""Kernels as functions of one inner product, which is all that a provider can compute."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from veilml.core.arrays import Floats
from veilml.core.errors import VeilError

KernelName = Literal["rbf", "linear", "poly", "sigmoid"]
MAX_DEGREE = 10
# Smaller kernel values change no result, but their products are subnormal, which stalls BLAS.
_LEAST_EXPONENT = -80.0


@dataclass(frozen=True)
class Kernel:
    """k(x, r) = f(lift_rows(x) · lift_landmarks(r)), with scikit-learn's parameters."""

    name: KernelName = "rbf"
    degree: int = 3
    coef0: float = 0.0

    def __post_init__(self) -> None:
        if self.name not in get_args(KernelName):
            choices = ", ".join(get_args(KernelName))
            raise VeilError(f"`kernel` must be one of {choices}, not {self.name!r}.")
        if not 1 <= self.degree <= MAX_DEGREE:
            raise VeilError(f"`degree` must be from 1 to {MAX_DEGREE}, not {self.degree}.")
        if not np.isfinite(self.coef0):
            raise VeilError(f"`coef0` must be a finite number, not {self.coef0}.")

    def lifted_width(self, n_features: int) -> int:
        return n_features + 2 if self.name == "rbf" else n_features

    def lift_rows(self, rows: Floats, center: Floats | float = 0.0) -> Floats:
        """For the Gaussian kernel (x, 1, −½‖x‖²), so that the inner product is −½‖x − r‖²."""
        lifted = np.empty((len(rows), self.lifted_width(rows.shape[1])))
        centered = np.subtract(rows, center, out=lifted[:, : rows.shape[1]])
        if self.name == "rbf":
            lifted[:, -2], lifted[:, -1] = 1, -0.5 * np.vecdot(centered, centered)
        return lifted

    def lift_landmarks(self, landmarks: Floats) -> Floats:
        if self.name != "rbf":
            return landmarks
        half_norms = -0.5 * np.vecdot(landmarks, landmarks)
        return np.column_stack([landmarks, half_norms, np.ones(len(landmarks))])

    def apply(self, inner: Floats, gamma: float) -> Floats:
        """Turn inner products of lifted vectors into kernel values, in place."""
        if self.name == "linear":
            return inner
        if self.name == "rbf":
            inner *= 2 * gamma
            return np.exp(np.clip(inner, _LEAST_EXPONENT, 0, out=inner), out=inner)
        inner *= gamma
        inner += self.coef0
        if self.name == "sigmoid":
            return np.tanh(inner, out=inner)
        base = inner.copy()
        for _ in range(self.degree - 1):  # Far faster than np.power on negative numbers.
            inner *= base
        return inner
