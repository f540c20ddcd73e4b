"""The feature matrix as the solver sees it: held in memory as far as the cap allows."""

from collections.abc import Callable
from functools import reduce
from typing import Protocol, Self, TypeAlias

import numpy as np

from veilml.core.arrays import Floats, Ints, blocks
from veilml.core.threads import map_threads, shares
from veilml.learn.svm.blas import update_grams

Rows: TypeAlias = slice | Ints
# Below this width the calls cost more than the arithmetic, and threads only wait for each other.
WIDE = 200


class Features(Protocol):
    """What Newton's method needs of the features φ. `Design` says what each method does."""

    n_rows: int
    width: int

    def scores(self, weights: Floats) -> Floats: ...

    def combine(self, factors: Floats) -> Floats: ...

    def accumulate(
        self, rows: Ints, squares: Floats, linears: Floats, grams: Floats, totals: Floats
    ) -> None: ...

    def gram(self, rows: Ints, factors: Floats) -> Floats: ...


class Design:
    """Features φ that `make` computes for any rows. Rows past the cap are computed at each use."""

    def __init__(
        self, make: Callable[[Rows], Floats], n_rows: int, width: int, memory: int
    ) -> None:
        self.n_rows, self.width, self._make = n_rows, width, make
        self._held = np.empty((min(n_rows, memory // (8 * width)), width))

        def fill(block: slice) -> None:
            self._held[block] = make(block)

        map_threads(fill, blocks(len(self._held), width))

    @classmethod
    def of(cls, features: Floats) -> Self:
        """Takes over features that are already written out."""
        design = cls(features.__getitem__, len(features), features.shape[1], 0)
        design._held = np.ascontiguousarray(features)
        return design

    @property
    def is_held(self) -> bool:
        return len(self._held) == self.n_rows

    def take(self, rows: Ints) -> Floats:
        """A copy of the features of `rows`, which are in rising order."""
        if self.is_held:
            return self._held.take(rows, axis=0)
        split = np.searchsorted(rows, len(self._held))
        return np.vstack([self._held[rows[:split]], self._make(rows[split:])])

    def scores(self, weights: Floats) -> Floats:
        """φᵢ·w, for each row w of `weights`."""
        parts = self._over_blocks(lambda _, features: weights @ features.T)
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def combine(self, factors: Floats) -> Floats:
        """Σ factorᵢ·φᵢ, for each row of `factors`."""
        parts = self._over_blocks(lambda rows, features: factors[:, rows] @ features)
        return reduce(np.add, parts)

    def accumulate(
        self, rows: Ints, squares: Floats, linears: Floats, grams: Floats, totals: Floats
    ) -> None:
        """Add Σ squareᵢ·φᵢφᵢᵀ to each problem's upper triangle, and Σ linearᵢ·φᵢ to its total."""
        # A thread needs matrices of its own, which few rows would not repay.
        parts = shares(len(rows), self.width**2) if len(rows) > self.width else []
        if len(parts) < 2:
            self._accumulate(rows, squares, linears, grams, totals)
            return

        def partial(part: slice) -> tuple[Floats, Floats]:
            sums = (np.zeros_like(grams), np.zeros_like(totals)) if part.start else (grams, totals)
            self._accumulate(rows[part], squares[:, part], linears[:, part], *sums)
            return sums

        for gram_part, total_part in map_threads(partial, parts)[1:]:
            grams += gram_part
            totals += total_part

    def gram(self, rows: Ints, factors: Floats) -> Floats:
        """Σ factorᵢ·φᵢφᵢᵀ over `rows`, for positive factors."""

        def partial(part: slice) -> Floats:
            gram = np.zeros((self.width, self.width))
            for block in blocks(part.stop - part.start, self.width):
                features = self.take(rows[part][block])
                features *= np.sqrt(factors[part][block])[:, None]
                gram += features.T @ features
            return gram

        return reduce(np.add, map_threads(partial, shares(len(rows), self.width**2)))

    def project(self, axes: Floats) -> None:
        """Replace φ by its coordinates on `axes`, within the memory that it already has."""
        make, width = self._make, axes.shape[1]
        projected = self._held.ravel()[: len(self._held) * width].reshape(-1, width)
        for block in blocks(len(self._held), self.width):
            projected[block] = self._held[block] @ axes
        self._held, self.width, self._make = projected, width, lambda rows: make(rows) @ axes

    def _over_blocks(self, work: Callable[[slice, Floats], Floats]) -> list[Floats]:
        held = len(self._held)
        if self.is_held and self._held.size < 1e6:
            return [work(slice(None), self._held)]
        rest = [
            slice(held + b.start, held + b.stop) for b in blocks(self.n_rows - held, self.width)
        ]
        return map_threads(
            lambda rows: work(rows, self._held[rows] if rows.stop <= held else self._make(rows)),
            [*blocks(held, self.width), *rest],
        )

    def _accumulate(
        self, rows: Ints, squares: Floats, linears: Floats, grams: Floats, totals: Floats
    ) -> None:
        for block in blocks(len(rows), self.width * len(grams)):
            # The problems tend to move the same rows, so these are fetched once for all.
            features = self.take(rows[block])
            totals += linears[:, block] @ features
            factors = squares[:, block]
            # Sorted by sign, then by problem, the rows of each update are one run.
            runs, chosen = np.concatenate([factors > 0, factors < 0]).nonzero()
            scaled = features.take(chosen, axis=0)
            scaled *= np.sqrt(np.abs(factors[runs % len(grams), chosen]))[:, None]
            update_grams(grams, scaled, np.bincount(runs, None, 2 * len(grams)).tolist())
