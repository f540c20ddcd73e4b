"""The finite Newton method (Mangasarian 2002; Keerthi and DeCoste 2005), for a batch of problems.

The problems b share the features φ and the signs, and each minimises

    ½‖w − prior‖² + C Σᵢ cost[b, i] · loss(sign[i] · φᵢ·w).

While every row stays on its piece of the loss the objective is a quadratic, whose minimum solves

    (I/C + G) w = prior/C + r,    G = Σᵢ costᵢ curvatureᵢ φᵢφᵢᵀ,    r = Σᵢ costᵢ pullᵢ signᵢ φᵢ.

G and r do not depend on C, and change only by the rows that moved to another piece. So they are
kept between steps and between values of C, and a step costs one factorisation and one product.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from veilml.core.arrays import Bools, Floats, Ints
from veilml.core.threads import map_threads
from veilml.svm.blas import solve_positive
from veilml.svm.design import WIDE, Features, Rows
from veilml.svm.losses import Loss, line_search

# Adding and subtracting rows leaves rounding in G. This share of its largest diagonal so far
# keeps it positive definite; it pulls toward the last weights, so it does not move the minimum.
_DAMPING = 1e-12


class _Moves(NamedTuple):
    """The rows that are on another piece than G and r assume, and what each problem must add."""

    pieces: NDArray[np.int8]
    rows: Ints
    squares: Floats
    linears: Floats


class Newton:
    """Starts from `start`, or zero. `grams`, each problem's Σ costᵢφᵢφᵢᵀ, is used up if given."""

    def __init__(
        self,
        design: Features,
        signs: Floats,
        costs: Floats,
        loss: Loss,
        start: Floats | None = None,
        grams: Floats | None = None,
        prior: Floats | None = None,
    ) -> None:
        self._prior = prior
        self.design, self.signs, self.costs, self.loss = design, signs, costs, loss
        batch, width = len(costs), design.width
        self.weights = np.zeros((batch, width)) if start is None else start.copy()
        self.margins = np.zeros(costs.shape) if start is None else signs * design.scores(start)
        self._losses = np.vecdot(costs, loss.value(self.margins))
        self._counted = (costs > 0).view(np.int8)
        self._damping = np.zeros((batch, width))
        if grams is None:
            self._pieces = np.zeros(costs.shape, dtype=np.int8)
            self._gram, self._pull = np.zeros((batch, width, width)), np.zeros((batch, width))
        else:
            piece = loss.piece(np.zeros(1))[0]
            self._pieces = piece * self._counted
            self._gram = grams
            self._gram *= loss.curvature[piece]
            self._pull = loss.pull[piece] * design.combine(costs * signs)
        self._moves = self._find_moves(self.margins)

    def solve(
        self, C: float, tolerance: float = 0.0, max_steps: int = 500, leading: int | None = None
    ) -> bool:
        """Move `weights` and `margins` to the minimum for C, and say whether all got there.

        A problem is done when a full step moves no row to another piece, or when the rows that
        moved account for less than `tolerance` of the objective. With `leading`, only that
        many features get weight; it must not fall from one call to the next.
        """
        live = np.ones(len(self.costs), dtype=bool)
        value = self._ridge(self.weights) + C * self._losses
        for _ in range(max_steps):
            self._apply_moves()
            weights = self._quadratic_minimum(C, live, leading or self.design.width)
            margins = self.design.scores(weights)
            margins *= self.signs
            losses = np.vecdot(self.costs, self.loss.value(margins))
            new_value = self._ridge(weights) + C * losses
            self._moves = self._find_moves(margins)
            if self._moves is not None:
                live &= C * _surprise(self._moves, margins) > tolerance * new_value
            if self._moves is None or not np.count_nonzero(live):
                self.weights, self.margins, self._losses = weights, margins, losses
                return True
            overshot = (live & (new_value >= value)).nonzero()[0]
            for b in overshot:
                step, shift = weights[b] - self.weights[b], margins[b] - self.margins[b]
                at = self._from_prior(self.weights[b]), self.margins[b]
                length = line_search(self.loss, C * self.costs[b], *at, step, shift)
                weights[b] = self.weights[b] + length * step
                margins[b] = self.margins[b] + length * shift
                losses[b] = self.costs[b] @ self.loss.value(margins[b])
                new_value[b] = self._ridge(weights[b]) + C * losses[b]
                live[b] = new_value[b] < value[b]  # Otherwise only rounding is left.
            if len(overshot):
                self._moves = self._find_moves(margins)
            self.weights, self.margins, self._losses, value = weights, margins, losses, new_value
        return False

    def _from_prior(self, weights: Floats) -> Floats:
        return weights if self._prior is None else weights - self._prior

    def _ridge(self, weights: Floats) -> Floats:
        apart = self._from_prior(weights)
        return 0.5 * np.vecdot(apart, apart)  # type: ignore[no-any-return]

    def _find_moves(self, margins: Floats) -> _Moves | None:
        pieces = self.loss.piece(margins) * self._counted
        rows = np.bitwise_or.reduce(pieces ^ self._pieces).nonzero()[0]
        if not len(rows):
            return None
        now, before = pieces.take(rows, axis=1), self._pieces.take(rows, axis=1)
        costs, curvature, pull = self.costs.take(rows, axis=1), self.loss.curvature, self.loss.pull
        squares = costs * (curvature.take(now) - curvature.take(before))
        return _Moves(pieces, rows, squares, costs * (pull.take(now) - pull.take(before)))

    def _apply_moves(self) -> None:
        moves = self._moves
        if moves and np.count_nonzero(moves.linears) > np.count_nonzero(moves.pieces):
            # Fewer rows stay than move, so building G again is less work, and sheds rounding.
            for state in (self._gram, self._pull, self._pieces):
                state.fill(0)
            moves = self._find_moves(self.margins)
        if moves:
            linears = moves.linears * self.signs.take(moves.rows)
            self.design.accumulate(moves.rows, moves.squares, linears, self._gram, self._pull)
            self._pieces = moves.pieces

    def _quadratic_minimum(self, C: float, live: Bools, width: int) -> Floats:
        diagonals = self._gram.diagonal(axis1=1, axis2=2)
        np.maximum(self._damping, _DAMPING * diagonals, out=self._damping)
        weights, chosen = self.weights.copy(), live.nonzero()[0]
        # Small matrices go together, to save calls; large ones singly, to save memory.
        if width >= WIDE:
            map_threads(lambda one: self._solve_into(weights, C, one, width), chosen[:, None])
        elif len(chosen):
            self._solve_into(weights, C, slice(None) if len(chosen) == len(live) else chosen, width)
        return weights

    def _solve_into(self, weights: Floats, C: float, problems: Rows, width: int) -> None:
        chosen = problems, slice(width)
        matrices = self._gram[problems, :width, :width]
        matrices = matrices.copy() if isinstance(problems, slice) else matrices
        matrices.reshape(len(matrices), -1)[:, :: width + 1] += self._damping[chosen] + 1 / C
        targets = self._pull[chosen] + self._damping[chosen] * self.weights[chosen]
        if self._prior is not None:
            targets += self._prior[:width] / C
        try:
            solve_positive(matrices, targets)
        except np.linalg.LinAlgError:  # Badly scaled features: rounding has swamped the ridge.
            self._damping[problems] = (
                10 * self._damping[problems] + 1e-4 * self._damping.max() + 1 / C
            )
            self._solve_into(weights, C, problems, width)
        else:
            weights[chosen] = targets


def _surprise(moves: _Moves, margins: Floats) -> Floats:
    """For each problem, about how much loss the quadratic got wrong at these margins."""
    slopes = moves.squares * margins.take(moves.rows, axis=1) - moves.linears
    missed: Floats = np.vecdot(slopes, slopes / (2 * np.abs(moves.squares) + 1e-100))
    return missed
