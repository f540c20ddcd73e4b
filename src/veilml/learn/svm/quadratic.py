"""The quadratics that Newton's method keeps for a batch of problems, and their minima.

Each minimum solves (I/C + G) w = prior/C + r. `newton` says what G and r are.
"""

import numpy as np

from veilml.core.arrays import Bools, Floats
from veilml.core.threads import map_threads
from veilml.learn.svm.blas import solve_positive
from veilml.learn.svm.design import WIDE, Rows

# Adding and subtracting rows leaves rounding in G. This fraction of its largest diagonal so far
# keeps it positive definite; it pulls toward the last weights, so it does not move the minimum.
DAMPING = 1e-12


class Quadratics:
    """The solver updates `gram`, of which only the upper triangles are read, and `linear`."""

    def __init__(self, gram: Floats, linear: Floats, prior: Floats | None = None) -> None:
        self.gram, self.linear, self._prior = gram, linear, prior
        self._damping = np.zeros(linear.shape)

    def minima(self, C: float, last: Floats, live: Bools, width: int) -> Floats:
        """The `last` weights, with the first `width` of each live problem's replaced."""
        diagonals = self.gram.diagonal(axis1=1, axis2=2)
        np.maximum(self._damping, DAMPING * diagonals, out=self._damping)
        weights, chosen = last.copy(), live.nonzero()[0]
        # Small matrices go together, to save calls; large ones singly, to save memory.
        if width >= WIDE:
            map_threads(lambda one: self._solve_into(weights, C, one, width), chosen[:, None])
        elif len(chosen):
            self._solve_into(weights, C, slice(None) if len(chosen) == len(live) else chosen, width)
        return weights

    def _solve_into(self, weights: Floats, C: float, problems: Rows, width: int) -> None:
        chosen = problems, slice(width)
        matrices = self.gram[problems, :width, :width]
        matrices = matrices.copy() if isinstance(problems, slice) else matrices
        matrices.reshape(len(matrices), -1)[:, :: width + 1] += self._damping[chosen] + 1 / C
        targets = self.linear[chosen] + self._damping[chosen] * weights[chosen]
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
