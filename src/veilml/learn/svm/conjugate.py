"""Newton's method with conjugate gradients, for more features than a matrix could be factored for.

It minimizes the objective of `newton`, for one problem. Each step solves

    (I + C Σᵢ costᵢ curvatureᵢ φᵢφᵢᵀ) step = −gradient

roughly, by products with the features. Taylor features of low degree carry most of the energy and
overlap most, so the preconditioner is exact among them, and diagonal for the rest.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from veilml.core.arrays import Floats
from veilml.learn.svm.losses import Loss, line_search
from veilml.learn.taylor.design import TaylorDesign

_EXACT_FEATURES = 1500
# A solve ends when a step promises less than this fraction of the objective.
_LEAST_TOLERANCE = 1e-6
_MAX_PRODUCTS = 250
# A preconditioner is built again once this fraction of its rows has changed.
_STALE_FRACTION = 0.2


class Conjugate:
    def __init__(self, design: TaylorDesign, signs: Floats, costs: Floats, loss: Loss) -> None:
        self.design, self.signs, self.costs, self.loss = design, signs, costs, loss
        self.weights, self.margins = np.zeros(design.width), np.zeros(design.n_rows)

    def solve(self, C: float, tolerance: float = 0.0, max_steps: int = 100) -> bool:
        """Move `weights` and `margins` to the minimum for C, and say whether they got there."""
        costs, built_on = C * self.costs, None
        for _ in range(max_steps):
            pieces = self.loss.piece(self.margins)
            hessian_weights = costs * self.loss.curvature.take(pieces)
            slopes = hessian_weights * self.margins - costs * self.loss.linear.take(pieces)
            gradient = self.weights + self.design.combine((slopes * self.signs)[None])[0]
            if built_on is None or np.sum(hessian_weights != built_on) > _STALE_FRACTION * np.sum(
                hessian_weights > 0
            ):
                precondition, built_on = self._preconditioner(hessian_weights), hessian_weights
            step, shift = self._newton_step(gradient, hessian_weights, precondition)
            value = self._objective(costs, self.weights, self.margins)
            length = 1.0
            if self._objective(costs, self.weights + step, self.margins + shift) > value:
                length = line_search(self.loss, costs, self.weights, self.margins, step, shift)
            self.weights += length * step
            self.margins += length * shift
            if -gradient @ step <= max(tolerance, _LEAST_TOLERANCE) * value:
                return True
        return False

    def _objective(self, costs: Floats, weights: Floats, margins: Floats) -> float:
        return float(0.5 * weights @ weights + costs @ self.loss.value(margins))

    def _newton_step(
        self, gradient: Floats, hessian_weights: Floats, precondition: Callable[[Floats], Floats]
    ) -> tuple[Floats, Floats]:
        """The step, and what it adds to the margins."""
        step, residual, multiply = (
            np.zeros_like(gradient),
            -gradient,
            self.design.multiplier(hessian_weights),
        )
        direction = precondition(residual)
        size, gained, products = residual @ direction, 0.0, 0
        while size > 0 and products < _MAX_PRODUCTS:
            products += 1
            image = direction + multiply(direction)
            length = size / (direction @ image)
            step += length * direction
            residual -= length * image
            gained += float(length * size)
            # Nash's rule: stop when the last product gained little beside those before it.
            if products * length * size <= 0.1 * gained:
                break
            turned = precondition(residual)
            before, size = size, residual @ turned
            direction = turned + size / before * direction
        return step, self.design.scores(step[None])[0] * self.signs

    def _preconditioner(self, hessian_weights: Floats) -> Callable[[Floats], Floats]:
        diagonal, rows = 1 + self.design.diagonal(hessian_weights), hessian_weights.nonzero()[0]
        degree = self.design.preconditioning_degree(_EXACT_FEATURES)
        block = self.design.leading_gram(rows, hessian_weights[rows], degree)
        exact = np.append(np.arange(len(block) - 1), -1)
        # The small fraction of the diagonal keeps rounding from making the block indefinite.
        factor = cho_factor(block + np.diag(1 + 1e-10 * diagonal[exact]), check_finite=False)

        def precondition(residual: Floats) -> Floats:
            turned = residual / diagonal
            turned[exact] = cho_solve(factor, residual[exact], check_finite=False)
            return turned

        return precondition
