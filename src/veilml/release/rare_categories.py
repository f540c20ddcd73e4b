"""Categories that single out a support vector.

If a polynomial b, of a lower degree than the model, is true of one support vector only, then the
moments Σ cᵢb(xᵢ)xᵢ / Σ cᵢb(xᵢ) are that row. The rows here are the distinct support vectors.
"""

import numpy as np
import scipy.sparse

from veilml.core.arrays import Floats, Ints, Matrix, blocks, dense, nonzero_counts
from veilml.release.taylor.center import column_ranges


class Categories:
    def __init__(self, X: Matrix) -> None:
        self._X, self._n_rows = X, X.shape[0]
        low, self._high = column_ranges(X)
        self._at_high = _count_equal(X, self._high)
        self._two_valued = self._at_high + _count_equal(X, low) == self._n_rows
        self._two_valued &= low < self._high
        # If all but two rows agree, the middle value of any five is the one that they agree on.
        first = np.sort(dense(X[:5]), axis=0)
        others = self._n_rows - _count_equal(X, first[len(first) // 2])
        self._rare = (others > 0) & (others <= min(2, self._n_rows - 2))

    def rare_columns(self) -> list[int]:
        """Those in which all but one or two rows agree, and the first of any one-hot run that
        lacks a column for just one or two rows."""
        return sorted({*self._rare.nonzero()[0].tolist(), *self._dropped_levels()})

    def rare_pairs(self) -> int:
        """How many pairs of categories only one or two rows have, though each alone is common."""
        columns = np.flatnonzero(self._two_valued & ~self._rare)
        both = np.zeros((len(columns), len(columns)))
        for block in blocks(self._n_rows, len(columns)):
            marks = self._marks(self._X[block], columns)
            both += marks.T @ marks
        one = self._at_high[columns, None] - both
        counts = np.array([both, one, one.T, self._n_rows - both - one - one.T])
        return int(np.triu((counts == 1) | (counts == 2), 1).sum())

    def _dropped_levels(self) -> list[int]:
        columns = np.flatnonzero(self._two_valued)
        totals = np.append(0, self._at_high[columns].cumsum())
        # From each column, the longest run whose ones could all be in different rows.
        ends = np.searchsorted(totals, totals[:-1] + self._n_rows, side="right") - 1
        left = self._n_rows - (totals[ends] - totals[:-1])
        found = []
        for start in np.flatnonzero((left == 1) | (left == 2)):
            run = columns[start : ends[start]]
            explained = start and self._rare[columns[start - 1]]
            if len(run) > 1 and not explained and self._exclusive(run):
                found.append(int(run[0]))
        return found

    def _exclusive(self, columns: Ints) -> bool:
        runs = blocks(self._n_rows, max(len(columns), 1000))  # Most fail in the first rows.
        return all(self._marks(self._X[run], columns).sum(axis=1).max() <= 1 for run in runs)

    def _marks(self, rows: Matrix, columns: Ints) -> Floats:
        return np.asarray(dense(rows[:, columns]) == self._high[columns], dtype=np.float64)


def _count_equal(X: Matrix, values: Floats) -> Ints:
    """For each column, the rows that have its value."""
    if not scipy.sparse.issparse(X):
        return np.asarray(np.count_nonzero(values == X, axis=0))
    stored = np.bincount(X.indices[X.data == values[X.indices]], minlength=X.shape[1])
    return np.where(values == 0, X.shape[0] - nonzero_counts(X), stored)
