"""Cutting a table into clusters by k-means, none of them small."""

import numpy as np
import scipy.sparse

from veilml.core.arrays import Floats, Ints, Matrix, Prepare, blocks, dense, unchanged
from veilml.core.threads import map_threads

# The centers are found on a sample with this many rows for each.
_SAMPLE_ROWS = 40
_ROUNDS = 8
# A center is the mean of this many rows or more, and so never one row.
LEAST_MEMBERS = 10


def find_cells(
    X: Matrix, count: int, least_rows: int, prepare: Prepare, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """Up to `count` centers of the prepared rows, and each row's nearest."""
    n_rows = X.shape[0]
    count = max(1, min(count, n_rows // (2 * least_rows)))
    sample = prepare(X[rng.choice(n_rows, min(n_rows, _SAMPLE_ROWS * max(count, 100)), False)])
    centers = dense(sample[:count])
    for _ in range(_ROUNDS):
        clusters = nearest(sample, centers)
        sizes = np.bincount(clusters, minlength=len(centers))
        indicators = scipy.sparse.csr_array(
            (np.ones(len(clusters)), (clusters, np.arange(len(clusters)))),
            shape=(len(sizes), len(clusters)),
        )
        kept = sizes >= min(LEAST_MEMBERS, sizes.max())
        centers = dense(indicators @ sample)[kept] / sizes[kept, None]
    clusters = nearest(X, centers, prepare)
    sizes = np.bincount(clusters, minlength=len(centers))
    kept = sizes >= min(least_rows, sizes.max())
    # The rows of small clusters move to the nearest of the others, which can only grow.
    moved, clusters = np.flatnonzero(~kept[clusters]), (kept.cumsum() - 1)[clusters]
    if len(moved):
        clusters[moved] = nearest(X[moved], centers[kept], prepare)
    return centers[kept], clusters


def nearest(X: Matrix, centers: Floats, prepare: Prepare = unchanged) -> Ints:
    # About the centers' mean, the products lose no digits to a common offset.
    middle = centers.mean(axis=0)
    offsets = centers - middle
    lifted = np.vstack([offsets.T, -0.5 * np.vecdot(offsets, offsets)])

    def find(block: slice) -> Ints:
        rows = np.ones((block.stop - block.start, len(lifted)))
        np.subtract(dense(prepare(X[block])), middle, out=rows[:, :-1])
        return np.asarray((rows @ lifted).argmax(axis=1))

    return np.concatenate(map_threads(find, blocks(X.shape[0], 2 * max(lifted.shape))))


def members(clusters: Ints, count: int) -> list[Ints]:
    """The rows of each cluster."""
    order = np.argsort(clusters.astype(np.min_scalar_type(count)), kind="stable")
    return np.split(order, np.bincount(clusters, minlength=count).cumsum()[:-1])
