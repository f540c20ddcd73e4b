"""Taylor features of the Gaussian kernel, and products with them that never write them out.

With u = √(2γ)·x, the feature for the exponents k is exp(−½‖u‖²) · Πⱼ uⱼ^kⱼ / √(kⱼ!). Up to degree
d, the features of x and z have the inner product exp(−γ‖x‖² − γ‖z‖²) · Σ_{t≤d} (2γ x·z)ᵗ / t!,
which tends to exp(−γ‖x − z‖²). Unit features are the same, each row scaled to length 1.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from numbers import Integral
from typing import Any, Self

import numpy as np
import scipy.sparse
from scipy.special import comb, gammaincc

from veilml.core.arrays import (
    Floats,
    Ints,
    Matrix,
    Prepare,
    blocks,
    dense,
    squared_norms,
    unchanged,
)
from veilml.core.errors import VeilError
from veilml.core.threads import map_threads
from veilml.learn.taylor.monomials import count_monomials, monomials

MAX_DEGREE = 100
MAX_WEIGHTS = 20_000_000
_RUN_FEATURES = 1 << 19
# A product through BLAS takes about this many times less for each feature than a sparse one.
_SPARSE_COST = 100


def check_degree(degree: Any, most: int = MAX_DEGREE) -> int:
    if not isinstance(degree, Integral) or not 1 <= int(degree) <= most:
        raise VeilError(f"`degree` must be an integer from 1 to {most}, not {degree!r}.")
    return int(degree)


def highest_degree(n_features: int, n_scores: int) -> int:
    """The highest degree within the limit on weights; 0 if there is none."""
    degrees = range(1, MAX_DEGREE + 1)
    return sum(n_scores * count_monomials(n_features, d) <= MAX_WEIGHTS for d in degrees)


def check_size(n_features: int, degree: int, n_scores: int = 1, fix: str = "") -> None:
    count = count_monomials(n_features, degree)
    if n_scores * count > MAX_WEIGHTS:
        fitting = highest_degree(n_features, n_scores)
        per_vector = f" for each of {n_scores:,} weight vectors" if n_scores > 1 else ""
        fits = f"Degree {fitting} would fit." if fitting else "No degree would fit."
        raise VeilError(
            f"Degree {degree} on {n_features:,} columns makes {count:,} features{per_vector}, "
            f"over the limit of {MAX_WEIGHTS:,}. {fits} {fix}".rstrip()
        )


def envelope(half_squares: Floats) -> Floats:
    """exp(−x), cut to zero before its products turn subnormal and stall BLAS."""
    return np.where(half_squares < 200, np.exp(-np.minimum(half_squares, 200)), 0.0)


def heads(squares: Floats, degree: int, unit: bool) -> Floats:
    """The constant feature of rows with these ‖u‖². It is a factor of all their others."""
    if not unit:
        return envelope(0.5 * squares)
    series = np.ones_like(squares)
    for t in range(degree, 0, -1):
        series = 1 + series * squares / t
    return np.asarray(series**-0.5)


class DenseRows:
    """Rows whose features are used through Horner's rule: one matrix product a degree lower."""

    def __init__(self, X: Floats, degree: int, gamma: float, unit: bool = False) -> None:
        self.monomials = monomials(X.shape[1], degree)
        self._u = np.multiply(X.T, np.sqrt(2 * gamma), order="C")
        self._head = heads(np.einsum("ji,ji->i", self._u, self._u), degree, unit)

    def features(self) -> Floats:
        values = self.monomials.values(self._u, self._head)
        values *= self.monomials.norms[:, None]
        return values.T

    def subset(self, rows: Ints) -> Self:
        some = copy(self)
        some._u, some._head = self._u.take(rows, axis=1), self._head[rows]
        return some

    def round_trip(self, weights: Floats, offset: float, factors: Floats) -> tuple[Floats, float]:
        """Σ factorᵢ·(φᵢ·w + offset) times φᵢ, and times 1."""
        pushes = factors * (self.scores(weights[None]) + offset)
        return self.moments(pushes)[0], float(pushes.sum())

    def scores(self, weights: Floats) -> Floats:
        """φᵢ·w, for each row w of `weights`."""
        terms, table = self.monomials, self.monomials.horner_table(weights)
        scores = weights[:, :1] * self._head
        for block in blocks(len(self._head), 4 * (terms.n_lower + len(weights) * terms.n)):
            u = self._u[:, block]
            lower = terms.values(u, self._head[block], terms.degree - 1)
            scores[:, block] += np.einsum("bji,ji->bi", table @ lower, u)
        return scores

    def moments(self, factors: Floats) -> Floats:
        """Σ factorᵢ·φᵢ, for each row of `factors`."""
        return self._sums(self._u, self._head, factors) * self.monomials.norms

    def squares(self, factors: Floats) -> Floats:
        """The diagonal of `gram`."""
        sums: Floats = self._sums(self._u**2, self._head**2, factors[None])[0]
        return sums * self.monomials.norms**2

    def gram(self, factors: Floats, degree: int) -> Floats:
        """Σ factorᵢ·φᵢφᵢᵀ, for the features up to `degree`."""
        norms = self.monomials.norms[: count_monomials(self.monomials.n, degree)]
        gram, step = np.zeros((len(norms), len(norms))), max(2048, (1 << 17) // len(norms))
        for signed, combine in ((factors, np.add), (-factors, np.subtract)):
            chosen = (signed > 0).nonzero()[0]
            for first in range(0, len(chosen), step):
                some = chosen[first : first + step]
                head = self._head[some] * np.sqrt(signed[some])
                values = self.monomials.values(self._u.take(some, axis=1), head, degree)
                combine(gram, values @ values.T, out=gram)
        gram *= norms
        gram *= norms[:, None]
        return gram

    def _sums(self, u: Floats, head: Floats, factors: Floats) -> Floats:
        terms, (first, rest) = self.monomials, self.monomials.factors
        table = np.zeros((len(factors), terms.n, terms.n_lower))
        for block in blocks(len(head), 4 * (terms.n_lower + len(factors) * terms.n)):
            lower = terms.values(u[:, block], head[block], terms.degree - 1)
            table += (factors[:, None, block] * u[:, block]) @ lower.T
        return np.column_stack([factors @ head, table[:, first, rest]])


@dataclass(frozen=True)
class Expansion:
    """The features of one degree and gamma, for dense or sparse rows."""

    degree: int
    gamma: float
    unit: bool = False

    def features(self, X: Matrix) -> Matrix:
        """Written out; sparse for sparse rows."""
        if scipy.sparse.issparse(X):
            parts = map_threads(lambda rows: self.sparse_features(X[rows]), self.sparse_runs(X))
            return scipy.sparse.vstack(parts, format="csr")
        features = np.empty((len(X), count_monomials(X.shape[1], self.degree)))

        def fill(block: slice) -> None:
            features[block] = self.rows(X[block]).features()

        map_threads(fill, blocks(len(X), 4 * features.shape[1]))
        return features

    def scores(self, X: Matrix, weights: Floats, prepare: Prepare = unchanged) -> Floats:
        """φ(prepare(xᵢ))·w, by weight vector and row."""
        sample = prepare(X[:: max(1, X.shape[0] // 100)])
        runs = blocks(X.shape[0], 2 * X.shape[1])
        if self._stays_sparse(sample):
            X = prepare(X)
        elif self._pays_to_make_sparse(sample):
            parts = map_threads(lambda r: scipy.sparse.csr_array(prepare(X[r])), runs)
            X = scipy.sparse.vstack(parts, format="csr")
        else:
            return np.hstack(map_threads(lambda r: self.rows(prepare(X[r])).scores(weights), runs))
        columns = np.ascontiguousarray(weights.T)
        runs = self.sparse_runs(X)
        return np.vstack(map_threads(lambda r: self.sparse_features(X[r]) @ columns, runs)).T

    def moments(self, X: Matrix, factors: Floats) -> Floats:
        """Σ factorᵢ·φ(xᵢ), for each row of `factors`."""
        if self._stays_sparse(X):
            sums = (factors[:, r] @ self.sparse_features(X[r]) for r in self.sparse_runs(X))
        else:
            sums = (self.rows(X[b]).moments(factors[:, b]) for b in blocks(*X.shape))
        return np.asarray(reduce(np.add, sums))

    def lengths(self, X: Matrix) -> Floats:
        """The norm of each row's features, before any scaling to length 1."""
        return np.asarray(np.sqrt(gammaincc(self.degree + 1, 2 * self.gamma * squared_norms(X))))

    def kernel(self, X: Matrix) -> Floats:
        """The inner products of all rows' features."""
        head = heads(2 * self.gamma * squared_norms(X), self.degree, self.unit)
        inner = 2 * self.gamma * dense(X @ X.T)
        term = np.outer(head, head)
        kernel = term.copy()
        for t in range(1, self.degree + 1):
            term *= inner
            term /= t
            kernel += term
        return kernel

    def sparse_counts(self, X: Matrix) -> Floats:
        """How many features of each sparse row are not zero."""
        return np.asarray(comb(np.diff(X.indptr) + self.degree, self.degree).round())

    def sparse_runs(self, X: Matrix) -> Iterator[slice]:
        """Slices of sparse rows, each with about as many features as suit the cache."""
        cuts = np.flatnonzero(np.diff(self.sparse_counts(X).cumsum() // _RUN_FEATURES)) + 1
        return (slice(*ends) for ends in pairwise([0, *cuts.tolist(), X.shape[0]]))

    def sparse_features(self, X: Matrix) -> Matrix:
        """Rows with the same number of entries are expanded together, as one dense array."""
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        lengths = np.diff(X.indptr)
        order = np.argsort(lengths, kind="stable")
        values, places = [], []
        for rows in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
            entries = X.indptr[rows] + np.arange(lengths[rows[0]])[:, None]
            group = self.rows(X.data[entries].T)
            values.append(group.features().ravel())
            places.append(group.monomials.positions(X.indices[entries], X.shape[1]).T.ravel())
        starts = np.append(0, self.sparse_counts(X)[order].cumsum()).astype(np.int32)
        shape = X.shape[0], count_monomials(X.shape[1], self.degree)
        arrays = np.concatenate(values), np.concatenate(places), starts
        features = scipy.sparse.csr_array(arrays, shape=shape)
        return features if len(values) == 1 else features[np.argsort(order)]

    def rows(self, X: Matrix) -> DenseRows:
        return DenseRows(dense(X), self.degree, self.gamma, self.unit)

    def _pays_to_make_sparse(self, X: Matrix) -> bool:
        """As for a category of many values. The conversion has a cost for every value."""
        width = count_monomials(X.shape[1], self.degree)
        return _SPARSE_COST * X.shape[1] < width and self._stays_sparse(scipy.sparse.csr_array(X))

    def _stays_sparse(self, X: Matrix) -> bool:
        if not scipy.sparse.issparse(X):
            return False
        width = count_monomials(X.shape[1], self.degree)
        return bool(_SPARSE_COST * self.sparse_counts(X).mean() < width)
