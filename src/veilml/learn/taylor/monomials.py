"""The monomials of n variables up to a degree, in the order of scikit-learn's PolynomialFeatures.

In that order, those of degree t that start with variable j are uⱼ times a tail of those of
degree t − 1. Values, positions and names are all built from that one fact. Arrays here have a
column for each data row, so that NumPy's inner loops are long.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement, groupby
from math import comb

import numpy as np
from numpy.typing import NDArray

from veilml.core.arrays import Floats, Ints


def count_monomials(n: int, degree: int) -> int:
    return comb(n + degree, degree)


class Monomials:
    def __init__(self, n: int, degree: int) -> None:
        self.n, self.degree = n, degree
        self.count, self.n_lower = count_monomials(n, degree), count_monomials(n, degree - 1)

    def values(self, u: Floats, head: Floats, degree: int | None = None) -> Floats:
        """`head` times each monomial of `u`, up to `degree`."""
        degree = self.degree if degree is None else degree
        values = np.empty((count_monomials(self.n, degree), len(head)))
        values[0] = head
        if degree:
            np.multiply(u, head, out=values[1 : self.n + 1])
        for t, j, tail, run in self._runs:
            if t > degree:
                break
            np.multiply(values[tail], u[j], out=values[run])
        return values

    def positions(self, columns: Ints, n_all: int) -> NDArray[np.int32]:
        """Each monomial's place among those of `n_all` variables, of which ours are `columns`."""
        positions = np.zeros((self.count, columns.shape[1]), dtype=np.int32)
        positions[1 : self.n + 1] = columns + 1
        for t, j, tail, run in self._runs:
            if j == 0:
                steps = _steps(n_all, t)[columns]
            np.add(positions[tail], steps[j], out=positions[run])
        return positions

    def names(self, variables: Sequence[str]) -> Iterator[str]:
        for t in range(self.degree + 1):
            for factors in combinations_with_replacement(range(self.n), t):
                powers = ((variables[j], len(list(same))) for j, same in groupby(factors))
                yield " ".join(name if k == 1 else f"{name}^{k}" for name, k in powers) or "1"

    def horner_table(self, weights: Floats) -> Floats:
        """The normed weights but the constant's, by vector, first variable and the rest."""
        first, rest = self.factors
        table = np.zeros((len(weights), self.n, self.n_lower))
        table[:, first, rest] = weights[:, 1:] * self.norms[1:]
        return table

    @cached_property
    def factors(self) -> tuple[Ints, Ints]:
        """For each monomial but the constant: its first variable, and the monomial of the rest."""
        first, rest = np.zeros((2, self.count), dtype=np.int64)
        first[1 : self.n + 1] = np.arange(self.n)
        for _, j, tail, run in self._runs:
            first[run], rest[run] = j, np.arange(tail.start, tail.stop)
        return first[1:], rest[1:]

    @cached_property
    def norms(self) -> Floats:
        """1/√(k₁!…kₙ!), for each monomial's exponents k."""
        norms, leading = np.ones(self.count), np.ones(self.count, dtype=np.int16)
        for t, j, tail, run in self._runs:
            # The tail opens with the monomials that have variable j already.
            repeats = count_monomials(self.n - j - 1, t - 2)
            leading[run][:repeats] += leading[tail][:repeats]
            norms[run] = norms[tail] / np.sqrt(leading[run], dtype=np.float64)
        return norms

    @cached_property
    def _runs(self) -> list[tuple[int, int, slice, slice]]:
        runs = []
        for t in range(2, self.degree + 1):
            offset = end = count_monomials(self.n, t - 1)
            for j in range(self.n):
                length = count_monomials(self.n - j - 1, t - 1)
                runs.append((t, j, slice(end - length, end), slice(offset, offset + length)))
                offset += length
        return runs


def monomials(n: int, degree: int) -> Monomials:
    """Small ones are shared, since clusters and groups of rows ask for the same again and again."""
    return _shared(n, degree) if count_monomials(n, degree) <= 20_000 else Monomials(n, degree)


_shared = lru_cache(maxsize=128)(Monomials)


@lru_cache(maxsize=16)
def _steps(n: int, t: int) -> NDArray[np.int32]:
    """How far a monomial of degree t − 1 moves when variable j is put before it, for each j."""
    later = np.arange(n)  # The monomials of degree t in the last a variables, for each a.
    for _ in range(t - 1):
        later = later.cumsum()
    return (count_monomials(n - 1, t) - later[::-1]).astype(np.int32)
