"""The finite Newton method (Mangasarian 2002; Keerthi and DeCoste 2005), for a batch of problems.

The problems b share the features φ and the signs, and each minimizes

    ½‖w − prior‖² + C Σᵢ cost[b, i] · loss(sign[i] · φᵢ·w).

While every row stays on its piece of the loss the objective is a quadratic, whose minimum solves

    (I/C + G) w = prior/C + r,    G = Σᵢ costᵢ curvatureᵢ φᵢφᵢᵀ,    r = Σᵢ costᵢ linearᵢ signᵢ φᵢ.

G and r do not depend on C, and change only by the rows that moved to another piece. So they are
kept between steps and between values of C, and a step costs one factorization and one product.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from veilml.core.arrays import Floats, Ints
from veilml.learn.svm.design import Features
from veilml.learn.svm.losses import Loss, line_search
from veilml.learn.svm.quadratic import Quadratics


class Moves(NamedTuple):
    """The rows that are on another piece than G and r assume, and what each problem must add."""

    pieces: NDArray[np.int8]
    rows: Ints
    squares: Floats
    linears: Floats

    def add_to(self, gram: Floats, linear: Floats, design: Features, signs: Floats) -> None:
        design.accumulate(
            self.rows, self.squares, self.linears * signs.take(self.rows), gram, linear
        )

    def surprise(self, margins: Floats) -> Floats:
        """For each problem, about how much loss the quadratic got wrong at these margins."""
        slopes = self.squares * margins.take(self.rows, axis=1) - self.linears
        missed: Floats = np.vecdot(slopes, slopes / (2 * np.abs(self.squares) + 1e-100))
        return missed


def find_moves(
    loss: Loss, costs: Floats, assumed: NDArray[np.int8], pieces: NDArray[np.int8]
) -> Moves | None:
    rows = np.bitwise_or.reduce(pieces ^ assumed).nonzero()[0]
    if not len(rows):
        return None
    now, before = pieces.take(rows, axis=1), assumed.take(rows, axis=1)
    costs, curvature, linear = costs.take(rows, axis=1), loss.curvature, loss.linear
    squares = costs * (curvature.take(now) - curvature.take(before))
    return Moves(pieces, rows, squares, costs * (linear.take(now) - linear.take(before)))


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
        if grams is None:
            self._pieces = np.zeros(costs.shape, dtype=np.int8)
            grams, linear = np.zeros((batch, width, width)), np.zeros((batch, width))
        else:
            piece = loss.piece(np.zeros(1))[0]
            self._pieces = piece * self._counted
            grams *= loss.curvature[piece]
            linear = loss.linear[piece] * design.combine(costs * signs)
        self._quadratics = Quadratics(grams, linear, prior)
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
            weights = self._quadratics.minima(C, self.weights, live, leading or self.design.width)
            margins = self.design.scores(weights)
            margins *= self.signs
            losses = np.vecdot(self.costs, self.loss.value(margins))
            new_value = self._ridge(weights) + C * losses
            self._moves = self._find_moves(margins)
            if self._moves is not None:
                live &= C * self._moves.surprise(margins) > tolerance * new_value
            if self._moves is None or not np.count_nonzero(live):
                self.weights, self.margins, self._losses = weights, margins, losses
                return True
            overshot = (live & (new_value >= value)).nonzero()[0]
            for b in overshot:
                step, shift = weights[b] - self.weights[b], margins[b] - self.margins[b]
                current = self._from_prior(self.weights[b]), self.margins[b]
                # On separable rows at a large C, the loss is a wall just past the minimum.
                for precision in (1e-3, 1e-14):
                    length = line_search(
                        self.loss, C * self.costs[b], *current, step, shift, precision
                    )
                    weights[b] = self.weights[b] + length * step
                    margins[b] = self.margins[b] + length * shift
                    losses[b] = self.costs[b] @ self.loss.value(margins[b])
                    new_value[b] = self._ridge(weights[b]) + C * losses[b]
                    if new_value[b] < value[b]:
                        break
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

    def _find_moves(self, margins: Floats) -> Moves | None:
        pieces = self.loss.piece(margins) * self._counted
        return find_moves(self.loss, self.costs, self._pieces, pieces)

    def _apply_moves(self) -> None:
        moves, gram, linear = self._moves, self._quadratics.gram, self._quadratics.linear
        if moves and np.count_nonzero(moves.linears) > np.count_nonzero(moves.pieces):
            # Fewer rows stay than move, so building G again is less work, and sheds rounding.
            for state in (gram, linear, self._pieces):
                state.fill(0)
            moves = self._find_moves(self.margins)
        if moves:
            moves.add_to(gram, linear, self.design, self.signs)
            self._pieces = moves.pieces
