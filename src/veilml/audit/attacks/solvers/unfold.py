"""The rows of a masked job, up to a rigid motion, from its rows and landmarks alone.

Their centered products are X·Rᵀ, which fixes X = U·A and R = V·A⁻ᵀ but for the matrix A. Landmarks
are spread as the rows are, so an even split of the product is close. With the Gaussian kernel the
mean squared distance of each point to the other set then settles A (Schönemann 1970):

    minimize Σᵢ (‖xᵢ‖² − meanⱼ Dᵢⱼ)² + Σⱼ (‖rⱼ‖² − meanᵢ Dᵢⱼ)², up to terms that are affine.

That is the way for a table too wide for its landmarks to fix their cone. An adaptive job needs
neither, since one linear system gives its distances.
"""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from veilml.audit.attacks.solvers.cone import rows_by_cone, rows_by_landmarks
from veilml.audit.attacks.solvers.margins import split_margins, standardized_rows
from veilml.audit.attacks.views import MaskedView, RaspView, RotatedView
from veilml.audit.clock import Clock
from veilml.core.arrays import Floats

_MOST_UNKNOWNS = 6000


@dataclass(frozen=True, eq=False)
class Unfolded:
    points: Floats
    # If not, they are still exact up to a linear map.
    is_exact: bool
    # If given, the points are nearly a rigid motion of the rows in these units.
    units: Floats | None = None


_done: WeakKeyDictionary[MaskedView, Unfolded] = WeakKeyDictionary()


def unfold(view: MaskedView, clock: Clock) -> Unfolded:
    """Several attacks need it, so it is kept for as long as the view is."""
    if view not in _done:
        _done[view] = _unfold(view, clock)
    return _done[view]


def _unfold(view: MaskedView, clock: Clock) -> Unfolded:
    if view.is_geometric:
        return Unfolded(view.rows[:, : len(view.codebook.low)], True)
    units = np.where(view.codebook.spread, view.codebook.spread, 1)
    if isinstance(view, RotatedView):
        return Unfolded(view.rows, view.rows.shape[1] == len(units), units)
    if isinstance(view, RaspView):
        return Unfolded(standardized_rows(view, clock), False, units)
    if (points := rows_by_landmarks(view)) is not None:
        return Unfolded(points, True)
    U, V = split_product(view)
    n = U.shape[1]
    solvable = 0 < n * (n + 1) // 2 <= min(_MOST_UNKNOWNS, len(U) + len(V) - 2 * n - 3)
    if not (view.is_gaussian and solvable):
        return Unfolded(U, False)
    points = rows_by_cone(view)
    return _settle(view, U, V, clock) if points is None else Unfolded(points, True)


def split_product(view: MaskedView) -> tuple[Floats, Floats]:
    if isinstance(view, RaspView):
        return split_margins(view)
    (left, a), (right, b) = (
        np.linalg.qr(side - side.mean(axis=0)) for side in (view.rows, view.landmarks)
    )
    u, values, v = np.linalg.svd(a @ b.T, full_matrices=False)
    kept = values > 1e-9 * values[0]
    roots, even = np.sqrt(values[kept]), (len(left) / len(right)) ** 0.25
    return left @ u[:, kept] * roots * even, right @ v[kept].T * roots / even


def _settle(view: MaskedView, U: Floats, V: Floats, clock: Clock) -> Unfolded:
    """Damped Gauss–Newton steps, each of which multiplies A by the exponential of a matrix."""
    n = U.shape[1]
    i, j = np.triu_indices(n)
    some = slice(len(i) + 20 * n)
    pairs = (U, view.rows, view.landmarks), (V, view.landmarks, view.rows)
    sides = [
        (points[some], -2 * masked[some] @ other.mean(axis=0), _affine_basis(points[some]))
        for points, masked, other in pairs
    ]

    def misses(A: Floats) -> tuple[list[Floats], Floats]:
        moved = [sides[0][0] @ A, sides[1][0] @ np.linalg.inv(A).T]
        parts = (
            _off(np.vecdot(x, x) - means, basis)
            for x, (_, means, basis) in zip(moved, sides, strict=True)
        )
        return moved, np.concatenate(list(parts))

    A, damping, size = np.eye(n), 1e-3, float(np.vecdot(U, U).mean())
    moved, miss = misses(A)
    for _ in range(60):
        if miss.std() < 1e-11 * size or damping > 1e3 or clock.is_up:
            break
        slopes = np.vstack(
            [
                sign * _off(x[:, i] * x[:, j], side[2])
                for sign, x, side in zip((1, -1), moved, sides, strict=True)
            ]
        )
        normal, step = slopes.T @ slopes, np.zeros((n, n))
        normal[np.diag_indices(len(i))] += damping * normal.diagonal().mean()
        step[i, j] = -cho_solve(cho_factor(normal, overwrite_a=True), miss @ slopes)
        values, axes = np.linalg.eigh((step + step.T) / 2)
        tried = A @ (axes * np.exp(values.clip(-2, 2) / 2)) @ axes.T
        new_moved, new_miss = misses(tried)
        gain = 1 - (new_miss @ new_miss) / (miss @ miss)
        if gain > 0:
            A, moved, miss, damping = tried, new_moved, new_miss, max(damping / 30, 1e-13)
        else:
            damping *= 30
        if abs(gain) < 1e-2 and miss.std() < 1e-3 * size:
            break  # Landmarks stray a little off the span of one-hot rows, which leaves this much.
    return Unfolded(U @ A, bool(miss.std() < 1e-3 * size))


def _affine_basis(points: Floats) -> Floats:
    return np.asarray(np.linalg.qr(np.column_stack([points, np.ones(len(points))]))[0])


def _off(values: Floats, basis: Floats) -> Floats:
    return np.asarray(values - basis @ (basis.T @ values))
