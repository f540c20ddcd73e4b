"""The finite Newton method (Mangasarian 2002; Keerthi and DeCoste 2005), for a batch of problems.

Each problem b shares the features φ and minimises

    ½‖w‖² + C Σᵢ cost[b, i] · loss(sign[i] · φᵢ·w).

While every row stays on its piece of the loss the objective is a quadratic, whose minimum solves

    (I/C + G) w = r,    G = Σᵢ costᵢ curvatureᵢ φᵢφᵢᵀ,    r = Σᵢ costᵢ pullᵢ signᵢ φᵢ.

G and r do not depend on C, and change only by the rows that moved to another piece. So they are
kept between steps and between values of C, and a step costs one factorisation and one product.
"""

import numpy as np
from scipy.linalg import lapack

from veilml.core.arrays import Bools, Floats
from veilml.svm.design import Design
from veilml.svm.losses import Loss

# Adding and subtracting rows leaves rounding in G. This share of its largest diagonal so far
# keeps it positive definite; it pulls toward the last weights, so it does not move the minimum.
_DAMPING = 1e-12


class Newton:
    def __init__(
        self, design: Design, signs: Floats, costs: Floats, loss: Loss, start: Floats | None = None
    ) -> None:
        self.design, self.signs, self.costs, self.loss = design, signs, costs, loss
        batch, width = len(costs), design.width
        self.weights = np.zeros((batch, width)) if start is None else start.copy()
        self.margins = np.zeros(costs.shape) if start is None else signs * design.scores(start)
        self._counted = (costs > 0).view(np.int8)
        self._pieces = np.zeros(costs.shape, dtype=np.int8)
        self._gram = np.zeros((batch, width, width))
        self._pull = np.zeros((batch, width))
        self._damping = np.zeros((batch, width))
        self._losses = np.vecdot(costs, loss.value(self.margins))

    def solve(self, C: float, tolerance: float = 0.0, max_steps: int = 500) -> bool:
        """Move `weights` and `margins` to the minimum for C, and say whether all got there.

        A problem is done when a full step moves no row to another piece, or when the rows that
        moved account for less than `tolerance` of the objective.
        """
        live = np.ones(len(self.costs), dtype=bool)
        value = 0.5 * np.vecdot(self.weights, self.weights) + C * self._losses
        for _ in range(max_steps):
            self._follow_margins(live)
            weights = self._quadratic_minimum(C, live)
            margins = self.design.scores(weights)
            margins *= self.signs
            row_losses = self.loss.value(margins)
            losses = np.vecdot(self.costs, row_losses)
            new_value = 0.5 * np.vecdot(weights, weights) + C * losses
            live &= C * self._surprise(margins) > tolerance * new_value
            for b in np.flatnonzero(live & (new_value >= value)):
                step, shift = weights[b] - self.weights[b], margins[b] - self.margins[b]
                length = self._line_search(C, b, step, shift)
                weights[b] = self.weights[b] + length * step
                margins[b] = self.margins[b] + length * shift
                losses[b] = self.costs[b] @ self.loss.value(margins[b])
                new_value[b] = 0.5 * weights[b] @ weights[b] + C * losses[b]
                live[b] = new_value[b] < value[b]  # Otherwise only rounding is left.
            self.weights, self.margins, self._losses, value = weights, margins, losses, new_value
            if not live.any():
                return True
        return False

    def _follow_margins(self, live: Bools) -> None:
        """Bring G and r up to date with the piece that each row is on."""
        pieces = self.loss.piece(self.margins) * self._counted
        curvature, pull = self.loss.curvature, self.loss.pull
        for b in live.nonzero()[0]:
            new, old = pieces[b], self._pieces[b]
            rows = (new != old).nonzero()[0]
            if not len(rows):
                continue
            if len(rows) >= np.count_nonzero(new):  # Starting again is less work.
                self._gram[b], self._pull[b], old[:] = 0, 0, 0
                rows = new.nonzero()[0]
            now, before, costs = new[rows], old[rows], self.costs[b][rows]
            square = costs * (curvature.take(now) - curvature.take(before))
            linear = costs * (pull.take(now) - pull.take(before)) * self.signs[rows]
            self.design.accumulate(rows, square, linear, self._gram[b], self._pull[b])
            old[:] = new

    def _quadratic_minimum(self, C: float, live: Bools) -> Floats:
        diagonals = np.einsum("bii->bi", self._gram)
        np.maximum(self._damping, _DAMPING * diagonals, out=self._damping)
        ridges, targets = self._damping + 1 / C, self._pull + self._damping * self.weights
        weights = self.weights.copy()
        for b in live.nonzero()[0]:
            weights[b] = _solve_ridged(self._gram[b], ridges[b], targets[b])
        return weights

    def _surprise(self, margins: Floats) -> Floats:
        """For each problem, the loss that the quadratic got wrong at these margins."""
        pieces = self.loss.piece(margins) * self._counted
        moved = np.flatnonzero(pieces != self._pieces)
        now, before = pieces.take(moved), self._pieces.take(moved)
        curvature, pull = self.loss.curvature, self.loss.pull
        error = (curvature.take(now) - curvature.take(before)) * margins.take(moved)
        error -= pull.take(now) - pull.take(before)
        missed = self.costs.take(moved) * error**2 / (2 * curvature.max())
        return np.bincount(moved // margins.shape[1], missed, len(margins))

    def _line_search(self, C: float, b: int, step: Floats, shift: Floats) -> float:
        """The minimum along a step: Newton's method on the slope, kept inside a bracket."""
        start, square = self.weights[b] @ step, step @ step
        pushed = C * self.costs[b] * shift
        low, high, length = 0.0, 1.0, 0.5
        for _ in range(60):
            margins = self.margins[b] + length * shift
            pieces = self.loss.piece(margins)
            bends = self.loss.curvature.take(pieces)
            slope = start + length * square + pushed @ (bends * margins - self.loss.pull.take(pieces))
            low, high = (length, high) if slope < 0 else (low, length)
            guess = length - slope / (square + pushed @ (bends * shift)) if slope else length
            if abs(guess - length) <= 1e-3 * length:
                return float(guess)
            length = guess if low < guess < high else (low + high) / 2
        return length


def _solve_ridged(gram: Floats, ridge: Floats, target: Floats) -> Floats:
    matrix = gram.copy()
    matrix.ravel()[:: len(matrix) + 1] += ridge
    # SciPy's LAPACK has the least overhead, but only NumPy's lets other threads run meanwhile.
    if len(matrix) < 160:
        _, solution, failed = lapack.dposv(matrix.T, target, lower=1, overwrite_a=1)
        if failed:
            raise np.linalg.LinAlgError("Matrix is not positive definite")
    else:
        solution, _ = lapack.dpotrs(np.linalg.cholesky(matrix.T).T, target)
    return np.asarray(solution)
