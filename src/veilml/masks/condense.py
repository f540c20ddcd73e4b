"""Condensation (Aggarwal and Yu 2004): groups of neighbours, redrawn with their own moments."""

from collections.abc import Iterator

import numpy as np

from veilml.core.arrays import Floats, Ints
from veilml.core.errors import VeilError
from veilml.core.randomness import Entropy

# Neighbours are sought within a block of so many groups, which keeps the work linear in the rows.
_GROUPS_IN_BLOCK = 100


def condense(points: Floats, size: int, entropy: Entropy) -> Floats:
    if len(points) < size:
        raise VeilError(
            f"Condensation in groups of {size} needs that many rows, not {len(points)}."
        )
    groups, drawn = list(find_groups(points, size, entropy)), np.empty(points.shape)
    for length in set(map(len, groups)):
        rows = np.array([group for group in groups if len(group) == length])
        drawn[rows] = _redraw(points[rows], entropy)
    return drawn


def find_groups(points: Floats, size: int, entropy: Entropy) -> Iterator[Ints]:
    """A random row and its nearest neighbours, again and again. The last group takes the rest."""
    for rows in _blocks(points, entropy.permutation(len(points)), size):
        while len(rows) >= 2 * size:
            gaps = points[rows] - points[rows[0]]
            is_near = np.zeros(len(rows), bool)
            is_near[np.argpartition(np.vecdot(gaps, gaps), size)[:size]] = True
            yield rows[is_near]
            rows = rows[~is_near]
        yield rows


def _blocks(points: Floats, rows: Ints, size: int) -> Iterator[Ints]:
    """Halves along the widest column, each in its random order."""
    if len(rows) <= _GROUPS_IN_BLOCK * size:
        yield rows
        return
    own, half = points[rows], len(rows) // (2 * size) * size
    order = np.argpartition(own[:, own.var(axis=0).argmax()], half)
    for side in (order[:half], order[half:]):
        yield from _blocks(points, rows[np.sort(side)], size)


def _redraw(groups: Floats, entropy: Entropy) -> Floats:
    """Centred rows are U·S·Vᵀ. Any other centred, orthonormal U keeps both moments exactly."""
    (count, size, width), means = groups.shape, groups.mean(axis=1, keepdims=True)
    _, sizes, axes = np.linalg.svd(groups - means, full_matrices=False)
    rank = min(size - 1, width)
    draws = entropy.normal(count, size, rank)
    left, _, right = np.linalg.svd(draws - draws.mean(axis=1, keepdims=True), full_matrices=False)
    return np.asarray(means + left @ right @ (sizes[..., None] * axes)[:, :rank])
