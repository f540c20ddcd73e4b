"""Finding known rows among unfolded points by their distances, and turning the rest to match."""

import numpy as np
from scipy.linalg import orthogonal_procrustes

from veilml.audit.attacks.solvers.unfold import Unfolded
from veilml.audit.attacks.views import Codebook
from veilml.audit.clock import Clock
from veilml.core.arrays import Floats, Ints, blocks

_BEAM = 3000
_BEAM_WORK = 4_000_000
_WIDE_STEPS = 8


def locate(points: Floats, classes: Ints, known: Floats, labels: Ints, clock: Clock) -> Ints:
    """A beam search for the places whose mutual distances are nearest to the known rows'."""
    apart = _distances(known, known)
    order = _far_first(apart)
    paths = np.flatnonzero(classes == labels[order[0]])[:, None]
    costs = np.zeros(len(paths))
    for step, row in enumerate(order[1:], 1):
        options = np.flatnonzero(classes == labels[row])
        width = int(np.clip(_BEAM_WORK // len(options), 50, _BEAM))
        width = width if step < _WIDE_STEPS else max(3, width >> (step - _WIDE_STEPS + 1))
        found = []
        for block in blocks(len(paths), len(options)):
            clock.check()
            totals = np.repeat(costs[block, None], len(options), axis=1)
            # The first anchors are far apart, and a few dozen of them fix a place.
            for anchors, other in list(zip(paths[block].T, order, strict=False))[:40]:
                distinct, which = np.unique(anchors, return_inverse=True)
                errors = _distances(points[distinct], points[options]) - apart[other, row]
                totals += np.square(errors, out=errors)[which]
            best = _least(totals.ravel(), width)
            found.append(
                (totals.ravel()[best], best // len(options) + block.start, best % len(options))
            )
        costs, parents, picks = map(np.concatenate, zip(*found, strict=True))
        best = _least(costs, width)
        if costs.min() < 1e-12 * apart.max() ** 2:  # Without noise, only exact matches matter.
            best = best[costs[best] < 1e-8 * apart.max() ** 2]
        paths, costs = np.column_stack([paths[parents[best]], options[picks[best]]]), costs[best]
    return np.asarray(paths[costs.argmin()][np.argsort(order)])


def align(unfolded: Unfolded, places: Ints, known: Floats, book: Codebook) -> Floats:
    """All rows, by the motion that takes the points at `places` nearest to the known rows."""
    units = 1.0 if unfolded.units is None else unfolded.units
    points, known = padded(unfolded.points, known.shape[1]), known / units
    points, middle = points - points[places].mean(axis=0), known.mean(axis=0)
    left, values, right = np.linalg.svd(points[places].T @ (known - middle))
    turned = points @ left
    rows = turned @ right + middle
    # The known rows leave some axes free. Of their two directions, the ranges tell the better.
    for axis in np.flatnonzero(values < 1e-7 * values[0])[:10]:
        flipped = rows - 2 * np.outer(turned[:, axis], right[axis])
        rows = min(rows, flipped, key=lambda each: _outside(each * units, book))
    if not unfolded.is_exact and len(known) > unfolded.points.shape[1]:
        points = np.column_stack([points, np.ones(len(points))])
        rows += points @ _trimmed_fit(points[places], known - rows[places])
    return book.snap(rows * units)


def _outside(rows: Floats, book: Codebook) -> float:
    return float(np.abs(rows - book.snap(rows)).sum())


def _trimmed_fit(points: Floats, targets: Floats) -> Floats:
    """A linear map that is exact without the rows that were misplaced; or else that of all."""
    kept, fits = np.arange(len(points)), list[Floats]()
    while not fits or (len(kept) > points.shape[1] and len(fits) < 20):
        inverse = np.linalg.pinv(points[kept], 1e-8)
        fits.append(inverse @ targets[kept])
        misses = np.square(points[kept] @ fits[-1] - targets[kept]).sum(axis=1)
        if misses.max() < 1e-12 * np.square(targets).max():
            return np.asarray(fits[-1])
        kept = np.delete(kept, (misses / (1 + 1e-9 - np.vecdot(points[kept], inverse.T))).argmax())
    return np.asarray(fits[0])


def rotated(points: Floats, targets: Floats, by: Ints) -> Floats:
    """The points, moved rigidly so that those in `by` are nearest to their targets."""
    points = padded(points, targets.shape[1])
    points, middle = points - points[by].mean(axis=0), targets[by].mean(axis=0)
    return np.asarray(points @ orthogonal_procrustes(points[by], targets[by] - middle)[0] + middle)


def padded(points: Floats, width: int) -> Floats:
    return np.pad(points[:, :width], ((0, 0), (0, max(0, width - points.shape[1]))))


def _far_first(apart: Floats) -> list[int]:
    """Few pairs are as far apart as the farthest, so those narrow the search most."""
    order = [int(apart.max(axis=1).argmax())]
    gaps = apart[order[0]].copy()
    while len(order) < len(apart):
        gaps[order] = -1
        order.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, apart[order[-1]])
    return order


def _least(values: Floats, count: int) -> Ints:
    return np.argpartition(values, count)[:count] if count < len(values) else np.arange(len(values))


def _distances(a: Floats, b: Floats) -> Floats:
    """In one buffer, since this is the search's inner loop."""
    squares = a @ (-2 * b.T)
    squares += np.vecdot(a, a)[:, None]
    squares += np.vecdot(b, b)
    return np.asarray(np.sqrt(np.maximum(squares, 0, out=squares), out=squares))
