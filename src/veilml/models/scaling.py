"""The map from a model's input to the coordinates in which it was fitted."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse

from veilml.core.arrays import Floats, Matrix, dense
from veilml.core.errors import VeilError


@dataclass(frozen=True, eq=False, repr=False)
class Scaling:
    """x·scale + shift for each column, then held within `limits`, a row of lows and of highs."""

    scale: Floats
    shift: Floats
    limits: Floats | None = None

    def __post_init__(self) -> None:
        limits = (2, self.scale.size) if self.limits is None else self.limits.shape
        if not self.scale.shape == self.shift.shape == limits[1:] or limits[0] != 2:
            raise VeilError("the scaling does not fit the columns")

    @classmethod
    def none(cls, n_features: int) -> Self:
        return cls(np.ones(n_features), np.zeros(n_features))

    @classmethod
    def of_bounds(cls, low: Floats, high: Floats) -> Self:
        """Into −1 to 1."""
        scale = 2 / np.where(high > low, high - low, np.inf)
        return cls(scale, -(low + high) / 2 * scale).clipped(-1, 1)

    def then(self, scale: Floats | float, shift: Floats | float) -> Self:
        """Followed by another map, whose scale is not negative."""
        limits = None if self.limits is None else self.limits * scale + shift
        return type(self)(self.scale * scale, self.shift * scale + shift, limits)

    def clipped(self, low: float, high: float) -> Self:
        limits = np.outer([low, high], np.ones(len(self.scale)))
        limits = limits if self.limits is None else self.limits.clip(low, high)
        return type(self)(self.scale, self.shift, limits)

    def apply(self, X: Matrix) -> Matrix:
        """Sparse rows stay sparse, unless that would save little."""
        shifted = np.count_nonzero(self.shift)
        if self.limits is None and not shifted and (self.scale == 1).all():
            return X
        if scipy.sparse.issparse(X) and self.limits is None and 2 * shifted < len(self.shift):
            ones = scipy.sparse.csr_array(np.ones((X.shape[0], 1)))
            scaled = scipy.sparse.csr_array(X) @ scipy.sparse.diags_array(self.scale)
            return (scaled + ones @ scipy.sparse.csr_array(self.shift[None])).tocsr()
        scaled = dense(X) * self.scale
        scaled += self.shift
        return scaled if self.limits is None else scaled.clip(*self.limits, out=scaled)
