"""Cutting a table into cells by k-means, none of them small."""

import numpy as np
import scipy.sparse

from veilml.core.arrays import Floats, Ints, Matrix, Prepare, blocks, dense, unchanged
from veilml.core.threads import map_threads

# The centres are found on a sample with this many rows for each.
_SAMPLE_ROWS = 40
_ROUNDS = 8
# A centre is the mean of this many rows or more, and so never one row.
LEAST_MEMBERS = 10


def find_cells(
    X: Matrix, count: int, least_rows: int, prepare: Prepare, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """Up to `count` centres of the prepared rows, and each row's nearest."""
    n_rows = X.shape[0]
    count = max(1, min(count, n_rows // (2 * least_rows)))
    sample = prepare(X[rng.choice(n_rows, min(n_rows, _SAMPLE_ROWS * max(count, 100)), False)])
    centres = dense(sample[:count])
    for _ in range(_ROUNDS):
        cells = nearest(sample, centres)
        sizes = np.bincount(cells, minlength=len(centres))
        indicators = scipy.sparse.csr_array(
            (np.ones(len(cells)), (cells, np.arange(len(cells)))), shape=(len(sizes), len(cells))
        )
        kept = sizes >= min(LEAST_MEMBERS, sizes.max())
        centres = dense(indicators @ sample)[kept] / sizes[kept, None]
    cells = nearest(X, centres, prepare)
    sizes = np.bincount(cells, minlength=len(centres))
    kept = sizes >= min(least_rows, sizes.max())
    # The rows of small cells move to the nearest of the others, which can only grow.
    moved, cells = np.flatnonzero(~kept[cells]), (kept.cumsum() - 1)[cells]
    if len(moved):
        cells[moved] = nearest(X[moved], centres[kept], prepare)
    return centres[kept], cells


def nearest(X: Matrix, centres: Floats, prepare: Prepare = unchanged) -> Ints:
    # About the centres' mean, the products lose no digits to a common offset.
    middle = centres.mean(axis=0)
    offsets = centres - middle
    lifted = np.vstack([offsets.T, -0.5 * np.vecdot(offsets, offsets)])

    def find(block: slice) -> Ints:
        rows = np.ones((block.stop - block.start, len(lifted)))
        np.subtract(dense(prepare(X[block])), middle, out=rows[:, :-1])
        return np.asarray((rows @ lifted).argmax(axis=1))

    return np.concatenate(map_threads(find, blocks(X.shape[0], 2 * max(lifted.shape))))


def members(cells: Ints, count: int) -> list[Ints]:
    """The rows of each cell."""
    order = np.argsort(cells.astype(np.min_scalar_type(count)), kind="stable")
    return np.split(order, np.bincount(cells, minlength=count).cumsum()[:-1])
