"""The feature matrix as the solver sees it: held in memory as far as the cap allows."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from veilml.core.arrays import Floats, Ints, blocks

Rows: TypeAlias = slice | Ints


class Design:
    """Features that `make` computes for any rows. Rows past the cap are computed at each use."""

    def __init__(self, make: Callable[[Rows], Floats], n_rows: int, width: int, memory: int) -> None:
        self.n_rows, self.width, self._make = n_rows, width, make
        self._held = np.empty((min(n_rows, memory // (8 * width)), width))
        for block in blocks(len(self._held), width):
            self._held[block] = make(block)

    def take(self, rows: Ints) -> Floats:
        """A copy of the features of `rows`, which are in rising order."""
        if len(self._held) == self.n_rows:
            return self._held.take(rows, axis=0)
        split = np.searchsorted(rows, len(self._held))
        return np.vstack([self._held[rows[:split]], self._make(rows[split:])])

    def scores(self, weights: Floats) -> Floats:
        """A row of scores for each row of weights."""
        held = len(self._held)
        if held == self.n_rows:
            return weights @ self._held.T
        rest = [
            weights @ self._make(slice(held + block.start, held + block.stop)).T
            for block in blocks(self.n_rows - held, self.width)
        ]
        return np.hstack([weights @ self._held.T, *rest])

    def accumulate(self, rows: Ints, square: Floats, linear: Floats, gram: Floats, total: Floats) -> None:
        """Add Σ squareᵢ·φᵢφᵢᵀ to `gram` and Σ linearᵢ·φᵢ to `total`, over `rows`."""
        for block in blocks(len(rows), self.width):
            features, factors = self.take(rows[block]), square[block]
            total += linear[block] @ features
            if features.size * self.width < 4e6:
                gram += (features.T * factors) @ features
                continue
            # NumPy computes FᵀF as a symmetric rank-k update, at half the cost of a product.
            features *= np.sqrt(np.abs(factors))[:, None]
            for chosen, combine in ((factors > 0, np.add), (factors < 0, np.subtract)):
                if chosen.any():
                    part = features if chosen.all() else features[chosen]
                    combine(gram, part.T @ part, out=gram)
