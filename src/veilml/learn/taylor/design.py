"""The Taylor features of a large table as the solvers see them, never written out in full.

A feature is zero in a row if any of its columns is. So rows that share a pattern of zeros, as
one-hot columns make them, form a small dense problem of their own. Rows with many zeros and no
common pattern get sparse features. Features that are zero in every row are left out.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from threading import Lock
from typing import Any

import numpy as np
import scipy.sparse
from scipy.special import comb

from veilml.core.arrays import Floats, Ints, Matrix, blocks, nonzero_counts
from veilml.core.threads import map_threads, shares, thread_count
from veilml.learn.taylor.expansion import DenseRows, Expansion
from veilml.learn.taylor.monomials import count_monomials
from veilml.learn.taylor.sparse_rows import SparseRows

# Sparse features are costly to make, so this many bytes of them are kept between passes.
HELD_BYTES = 128 << 20
# A smaller group does not repay the calls that it takes.
_GROUP_ROWS = 64
# Sparse products win when a row has less than this fraction of the features.
_SPARSE_SHARE = 1 / 16


@dataclass(eq=False)
class _Part:
    rows: Ints
    products: DenseRows | SparseRows
    # Where its features are among the design's; a slice if it has them all.
    index: Any


class TaylorDesign:
    """The features in `used`, and last the constant 1. `also` are used even if always zero."""

    def __init__(self, X: Matrix, expansion: Expansion, also: Ints | None = None) -> None:
        (self.n_rows, self._n_columns), self._degree = X.shape, expansion.degree
        self._parts = map_threads(lambda make: make(), _plan(X, expansion))
        used = np.zeros(count_monomials(X.shape[1], expansion.degree), dtype=bool)
        if also is not None:
            used[also] = True
        for part in self._parts:
            sparse = part.products if isinstance(part.products, SparseRows) else None
            used[sparse.positions() if sparse else part.index] = True
        self.used, numbers = used.nonzero()[0], used.cumsum(dtype=np.int32) - 1
        self.width = len(self.used) + 1
        # The multiply-adds of one Newton matrix, were no part sparse.
        self.gram_work = sum(
            len(part.rows) * (self.width if part.index is None else len(part.index)) ** 2 / 2
            for part in self._parts
        )
        self._owner, self._place = np.empty((2, self.n_rows), dtype=np.int32)
        for number, part in enumerate(self._parts):
            if isinstance(part.products, SparseRows):
                part.products.renumber(numbers)
            whole = part.index is None or len(part.index) == len(self.used)
            part.index = slice(len(self.used)) if whole else numbers[part.index].astype(np.int64)
            self._owner[part.rows], self._place[part.rows] = number, np.arange(len(part.rows))

    def scores(self, weights: Floats) -> Floats:
        scores = np.empty((len(weights), self.n_rows))

        def fill(part: _Part) -> None:
            scores[:, part.rows] = part.products.scores(weights[:, part.index])

        map_threads(fill, self._parts)
        scores += weights[:, -1:]
        return scores

    def combine(self, factors: Floats) -> Floats:
        def work(part: _Part) -> tuple[Floats, Floats]:
            local = factors[:, part.rows]
            return part.products.moments(local), local.sum(axis=1)

        return self._sum(work, self._parts, len(factors))

    def diagonal(self, factors: Floats) -> Floats:
        """The diagonal of Σ factorᵢ·φᵢφᵢᵀ."""

        def work(part: _Part) -> tuple[Floats, float]:
            return part.products.squares(factors[part.rows]), factors[part.rows].sum()

        return self._sum(work, self._parts)

    def multiplier(self, factors: Floats) -> Callable[[Floats], Floats]:
        """Multiplies a vector by Σ factorᵢ·φᵢφᵢᵀ, at no cost for the rows whose factor is 0."""

        def narrow(part: _Part) -> _Part:
            places = factors[part.rows].nonzero()[0]
            return _Part(part.rows[places], part.products.subset(places), part.index)

        parts = map_threads(narrow, [part for part in self._parts if factors[part.rows].any()])
        return lambda vector: self._sum(
            lambda p: p.products.round_trip(vector[p.index], vector[-1], factors[p.rows]), parts
        )

    def accumulate(
        self, rows: Ints, squares: Floats, linears: Floats, grams: Floats, totals: Floats
    ) -> None:
        """Add Σ squareᵢ·φᵢφᵢᵀ to each problem's upper triangle, and Σ linearᵢ·φᵢ to its total."""
        factors = np.vstack([squares, linears])
        sums = self._add_grams(rows, factors, grams, self._degree)
        grams[:, :, -1] += sums[: len(grams)]
        totals += sums[len(grams) :]

    def gram(self, rows: Ints, factors: Floats) -> Floats:
        """Σ factorᵢ·φᵢφᵢᵀ over `rows`."""
        return self.leading_gram(rows, factors, self._degree)

    def leading_gram(self, rows: Ints, factors: Floats, degree: int) -> Floats:
        """The same for the features up to `degree`, and the constant."""
        count = self.leading_width(degree)
        gram = np.zeros((count, count))
        sums = self._add_grams(rows, factors[None], gram[None], degree)[0]
        gram[-1] = gram[:, -1] = np.append(sums[: count - 1], sums[-1])
        return gram

    def leading_width(self, degree: int) -> int:
        return int(np.searchsorted(self.used, count_monomials(self._n_columns, degree))) + 1

    def preconditioning_degree(self, most_features: int) -> int:
        """The highest degree below our own that has at most so many features; perhaps 0."""
        return sum(self.leading_width(d) <= most_features for d in range(1, self._degree))

    def _add_grams(self, rows: Ints, factors: Floats, grams: Floats, degree: int) -> Floats:
        """The first rows of `factors` go into `grams`; returns Σ factorᵢ·φᵢ for all of them."""
        owners = self._owner[rows]
        order = np.argsort(owners, kind="stable")
        runs = np.split(order, np.flatnonzero(np.diff(owners[order])) + 1) if len(rows) else []
        sums, lock = np.zeros((len(factors), self.width)), Lock()

        def add(run: Ints) -> None:
            part = self._parts[owners[run[0]]]
            products = part.products.subset(self._place[rows[run]])
            moments = products.moments(factors[:, run])
            with lock:
                sums[:, part.index] += moments
            for gram, squares in zip(grams, factors[: len(grams), run], strict=True):
                if not squares.any():
                    continue
                local = products.gram(squares, degree)
                with lock:
                    if isinstance(part.index, slice):
                        gram[:-1, :-1] += local
                    else:
                        gram[np.ix_(*[part.index[: len(local)]] * 2)] += local

        map_threads(add, runs)
        sums[:, -1] = factors.sum(axis=1)
        return sums

    def _sum(
        self, work: Callable[[_Part], tuple[Floats, Any]], parts: list[_Part], *batch: int
    ) -> Floats:
        """`work` gives a part's sums for its own features, and for the constant."""

        def add_up(some: list[_Part]) -> Floats:
            sums = np.zeros((*batch, self.width))
            for part in some:
                local, constant = work(part)
                sums[..., part.index] += local
                sums[..., -1] += constant
            return sums

        threads = max(1, min(thread_count(), len(parts)))
        return reduce(
            np.add, map_threads(add_up, [parts[number::threads] for number in range(threads)])
        )


def _plan(X: Matrix, expansion: Expansion) -> Iterator[Callable[[], _Part]]:
    """What makes each part, large ones first, so that the threads end together."""
    width = count_monomials(X.shape[1], expansion.degree)

    def dense_part(rows: Ints) -> _Part:
        values = X[rows]
        columns = nonzero_counts(values).nonzero()[0]
        products = expansion.rows(values[:, columns])
        positions = products.monomials.positions(columns[:, None], X.shape[1])
        return _Part(rows, products, positions[:, 0])

    def sparse_part(rows: Ints, hold: bool) -> _Part:
        return _Part(rows, SparseRows(scipy.sparse.csr_array(X[rows]), expansion, hold), None)

    groups, rest, counts = _group(X, expansion.degree)
    if len(rest) and counts[rest].mean() < _SPARSE_SHARE * width:
        # Among rows of one length the features need no sorting back into place.
        rest = rest[np.argsort(counts[rest], kind="stable")]
        total = counts[rest].cumsum()
        for run in np.split(np.arange(len(rest)), np.flatnonzero(np.diff(total // 2**20)) + 1):
            yield partial(sparse_part, rest[run], 12 * total[run[-1]] <= HELD_BYTES)
    elif len(rest):
        groups.append(rest)
    for rows in sorted(groups, key=len, reverse=True):
        # Whole for the threads' sake only if it is small; and never a large dense copy at once.
        pieces = len(shares(len(rows), 50 * width)) if 4 * len(rows) > X.shape[0] else 1
        for piece in np.array_split(rows, max(pieces, len(rows) * X.shape[1] >> 22)):
            yield partial(dense_part, piece)


def _group(X: Matrix, degree: int) -> tuple[list[Ints], Ints, Floats]:
    """Groups of rows that share their zeros, the other rows, and each row's non-zero features."""
    n_rows, n_columns = X.shape
    # Columns that are mostly filled do not split groups. Sums of these tags are exact.
    tags = np.random.default_rng(0).integers(1 << 32, size=n_columns).astype(np.float64)
    sample = X[:: max(1, n_rows // 5000)]
    tags[2 * nonzero_counts(sample) > sample.shape[0]] = 0
    probes = np.column_stack([tags, np.ones(n_columns)])
    runs = [slice(None)] if scipy.sparse.issparse(X) else blocks(n_rows, n_columns)
    patterns, lengths = np.vstack(map_threads(lambda rows: (X[rows] != 0) @ probes, runs)).T
    counts = comb(np.arange(n_columns + 1) + degree, degree)[lengths.astype(np.int64)]
    order = np.argsort(patterns)
    ends = np.append(np.flatnonzero(np.diff(patterns[order])) + 1, n_rows)
    sizes = np.diff(ends, prepend=0)
    large = (sizes >= _GROUP_ROWS) & (
        2 * counts[order[ends - 1]] < comb(n_columns + degree, degree)
    )
    groups = [
        np.sort(order[end - size : end]) for end, size in np.column_stack([ends, sizes])[large]
    ]
    return groups, np.sort(order[~np.repeat(large, sizes)]), counts
