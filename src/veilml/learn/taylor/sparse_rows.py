"""Products with the Taylor features of rows that have many zeros."""

from copy import copy
from typing import Any, Self

import numpy as np
import scipy.sparse

from veilml.core.arrays import Floats, Ints, Matrix, dense
from veilml.learn.taylor.expansion import Expansion


class SparseRows:
    """The methods of DenseRows. Unless they are held, the features are made at each use."""

    def __init__(self, X: Matrix, expansion: Expansion, hold: bool) -> None:
        self._X, self._expansion = X, expansion
        self._held = expansion.sparse_features(X) if hold else None
        self._numbers: Any = None

    def positions(self) -> Any:
        return self._features().indices

    def renumber(self, numbers: Any) -> None:
        """Feature k becomes numbers[k], which closes the gaps that unused ones leave."""
        self._numbers = numbers
        if self._held is not None:
            self._held = self._renumbered(self._held)

    def subset(self, rows: Ints) -> Self:
        some = copy(self)
        some._X, some._held = self._X[rows], None if self._held is None else self._held[rows]
        return some

    def round_trip(self, weights: Floats, offset: float, factors: Floats) -> tuple[Floats, float]:
        features = self._features()
        pushes = factors * (features @ weights + offset)
        return features.T @ pushes, float(pushes.sum())

    def scores(self, weights: Floats) -> Floats:
        features = self._features()
        return np.array([features @ vector for vector in weights])

    def moments(self, factors: Floats) -> Floats:
        transposed = self._features().T
        return np.array([transposed @ vector for vector in factors])

    def squares(self, factors: Floats) -> Floats:
        features = self._features()
        arrays = features.data**2, features.indices, features.indptr
        return np.asarray(factors @ scipy.sparse.csr_array(arrays, shape=features.shape))

    def gram(self, factors: Floats, degree: int) -> Floats:
        if degree == 0:  # The constant feature alone, which is the first of any degree.
            features = self._features()[:, :1]
        elif degree == self._expansion.degree:
            features = self._features()
        else:
            lower = Expansion(degree, self._expansion.gamma)
            features = self._renumbered(lower.sparse_features(self._X))
        return dense(features.T @ (scipy.sparse.diags_array(factors) @ features))

    def _features(self) -> Matrix:
        if self._held is not None:
            return self._held
        features = self._expansion.sparse_features(self._X)
        return features if self._numbers is None else self._renumbered(features)

    def _renumbered(self, features: Matrix) -> Matrix:
        shape = features.shape[0], int(self._numbers[features.shape[1] - 1]) + 1
        arrays = features.data, self._numbers[features.indices], features.indptr
        return scipy.sparse.csr_array(arrays, shape=shape)
