"""Joint training without noise. Each mode has a holder's side and the coordinator's.

Both minimize ½‖w‖² + C·Σ loss(yᵢ·w·φᵢ), where φ is the Taylor features and a constant 1.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, TypeAlias

import numpy as np
import scipy.linalg

from veilml.core.arrays import Floats, Ints, Matrix, blocks, dense
from veilml.core.errors import LeakError, LeakWarning, VeilError, check_limit, warn
from veilml.crypto.aggregation import FixedPoint
from veilml.joint.guarantees import has_few_rows
from veilml.joint.messages import Plan, Round
from veilml.joint.parties.agreement import Agreement
from veilml.learn.metrics import positive_classes
from veilml.learn.selection import NOT_CONVERGED
from veilml.learn.svm.sharded import Block, Problem, ShardedNewton, Terms
from veilml.learn.taylor.design import TaylorDesign
from veilml.learn.taylor.expansion import Expansion, check_degree
from veilml.learn.taylor.monomials import count_monomials
from veilml.models.kinds.taylor import TaylorScorer
from veilml.models.scaling import Scaling

# Takes a round without its number, and the size of the answer. Gives the holders' sum.
Total: TypeAlias = Callable[[Round, int], Ints]
OUT_OF_PLACE = "The round does not fit this training."
_MOST_FADING = 4.0


@dataclass(frozen=True)
class Fit:
    scorer: TaylorScorer
    # The rows in the sums. Under differential privacy the labeled ones stay unknown, so it is all.
    n_rows: int


@dataclass(frozen=True, eq=False)
class Mode:
    MAX_FEATURES: ClassVar[int] = 4000

    agreement: Agreement
    plan: Plan

    def __post_init__(self) -> None:
        check_degree(self.plan.degree)
        if not 0 < self.plan.gamma <= 1e3:
            raise VeilError(f"`gamma` must be above 0 and at most 1,000, not {self.plan.gamma:g}.")
        fix = "Use a lower degree, or fewer columns."
        check_limit("Taylor features in this mode", self.count, self.MAX_FEATURES, fix)
        if self.plan.use != "private":
            self._check_hides_rows()

    def _check_hides_rows(self) -> None:
        """The coordinator picks the plan, so each holder checks it too, before any sum leaves."""
        width = self.agreement.n_features
        plan = self.plan
        # The sums weigh a row by exp(−γ‖x‖²), so a large gamma leaves only the innermost.
        if plan.gamma * width > _MOST_FADING:
            raise LeakError(
                f"At gamma {plan.gamma:g} a few rows would outweigh the rest, and show in the "
                f"sums. Use at most {_MOST_FADING / width:.3g}, or `epsilon`."
            )
        self.check_degree_suits(plan.n_rows)

    def check_degree_suits(self, n_rows: int) -> None:
        """Above degree 2, a small pool is refused even by a holder that accepts the leak."""
        degree = self.plan.degree
        if degree > 2 and has_few_rows(self.agreement.n_features, degree, n_rows):
            raise LeakError(
                f"{n_rows:,} rows are too few for degree {degree}, whose sums could give "
                "them away. Use a lower degree, or `epsilon`."
            )

    def check(self, asked: Round) -> None:
        """Refuse a round that this mode does not have. It needs no rows."""
        raise NotImplementedError

    def terms(self, X: Matrix, labels: Ints, asked: Round) -> Ints:
        """A holder's part of a checked round. A row with the label −1 adds nothing."""
        raise NotImplementedError

    def fit(self, total: Total, C: float) -> Fit:
        raise NotImplementedError

    @property
    def count(self) -> int:
        return count_monomials(self.agreement.n_features, self.plan.degree)

    @property
    def positives(self) -> list[int]:
        return list(positive_classes(self.agreement.n_classes))

    @property
    def expansion(self) -> Expansion:
        return Expansion(self.plan.degree, self.plan.gamma)

    def finish(self, weights: Floats, gram: Floats) -> Fit:
        """`weights` end in the bias, and `gram` is that of all labeled rows."""
        if np.trace(gram[:-1, :-1]) < 1e-5 * gram[-1, -1]:
            faded = (
                "The rows' features have faded to nothing. Scale them to [-1, 1], or lower `gamma`."
            )
            if self.plan.use == "private":
                warn(faded)
            else:
                warn(f"{faded} The row that fades least can show in the sums.", LeakWarning)
        width = self.agreement.n_features
        degree, gamma = self.plan.degree, self.plan.gamma
        scorer = TaylorScorer(
            width, Scaling.none(width), degree, gamma, weights[:, :-1], weights[:, -1]
        )
        # The last feature is the constant 1, so the sum of its squares counts the rows.
        return Fit(scorer, round(gram[-1, -1]))


def triangle(width: int) -> int:
    return width * (width + 1) // 2


def symmetric(upper: Floats, width: int) -> Floats:
    matrix = np.empty((width, width))
    rows, columns = np.triu_indices(width)
    matrix[rows, columns] = matrix[columns, rows] = upper
    return matrix


class OneRound(Mode):
    """The loss is (1 − z)², so (I/2C + Σφφᵀ)·w = Σy·φ, and these sums are all that is needed."""

    def check(self, asked: Round) -> None:
        if asked.number:
            raise VeilError(OUT_OF_PLACE)

    def terms(self, X: Matrix, labels: Ints, asked: Round) -> Ints:
        X, labels = X[labels >= 0], labels[labels >= 0]
        width = self.count + 1
        signs = np.where(labels == np.array(self.positives)[:, None], 1.0, -1.0)
        gram, linear = np.zeros((width, width)), np.zeros((len(signs), width))
        for block in blocks(len(labels), width):
            features = self.expansion.features(dense(X[block]))
            features = np.column_stack([features, np.ones(len(features))])
            gram += features.T @ features
            linear += signs[:, block] @ features
        return self._fixed.encode(gram[np.triu_indices(width)], linear)

    def fit(self, total: Total, C: float) -> Fit:
        upper, linear = self._fixed.decode(total(Round(0, "moments"), self._fixed.size))
        width = self.count + 1
        gram = symmetric(upper, width)
        linear = linear.reshape(-1, width)
        values, axes = scipy.linalg.eigh(gram)
        return self.finish(linear @ axes / (values.clip(0) + 0.5 / C) @ axes.T, gram)

    @cached_property
    def _fixed(self) -> FixedPoint:
        width = self.count + 1
        most = self.plan.n_rows
        return FixedPoint((triangle(width), most), (len(self.positives) * width, most))


class Exact(Mode):
    """The loss is max(0, 1 − z)², as in TaylorSVC. Each step of Newton's method is a round."""

    def check(self, asked: Round) -> None:
        width = self.count + 1
        arrays = asked.arrays
        shapes = {"first": [(1, width)], "step": [(1, width)] * 2}
        shapes["lengths"] = [*shapes["step"], (min(100, arrays[-1].size) if arrays else 0, 1)]
        fits = [array.shape for array in arrays] == shapes.get(asked.task)
        if not fits or max(np.abs(array).max(initial=0) for array in arrays) > 1e12:
            raise VeilError(OUT_OF_PLACE)

    def terms(self, X: Matrix, labels: Ints, asked: Round) -> Ints:
        width = self.count + 1
        arrays = asked.arrays
        costs = np.append(np.ones(self.agreement.n_classes), 0)
        problem = Problem(self._design, width, costs, asked.positive)
        block = Block(X, labels, np.zeros_like(labels))
        fixed = self.fixed(asked)
        if asked.task == "lengths":
            return fixed.encode(problem.losses_along(arrays[0], arrays[1], arrays[2], block))
        gram, *rest = problem.terms(arrays[1] if arrays[1:] else None, arrays[0], block)
        return fixed.encode(gram[0][np.triu_indices(width)], *rest)

    def fit(self, total: Total, C: float) -> Fit:
        weights = []
        for positive in self.positives:
            solver = ShardedNewton(_Rounds(self, total, positive), np.zeros((1, self.count + 1)))
            # At zero weights all rows count, each with the squared hinge's second derivative, 2.
            gram = solver.quadratics.gram[0] / 2
            if not solver.solve(C):
                warn(NOT_CONVERGED)
            weights.append(solver.weights[0])
        return self.finish(np.array(weights), gram)

    def fixed(self, asked: Round) -> FixedPoint:
        most = 2.0 * self.plan.n_rows
        width = self.count + 1
        norms = map(np.linalg.norm, asked.arrays)
        # ‖φ‖ is at most √2, and no step is longer than 1.
        loss = most * (1 + 2 * float(sum(norms))) ** 2
        if asked.task == "lengths":
            return FixedPoint((asked.arrays[2].size, loss))
        return FixedPoint((triangle(width), most), (width, most), (1, loss), (1, loss), (1, most))

    def _design(self, X: Matrix) -> TaylorDesign:
        return TaylorDesign(X, self.expansion, np.arange(self.count))


@dataclass(frozen=True)
class _Rounds:
    """The sums that Newton's method asks for, each from one round."""

    mode: Exact
    total: Total
    positive: int

    def terms(self, assumed: Floats | None, weights: Floats) -> Terms:
        asked = ("first", weights) if assumed is None else ("step", weights, assumed)
        upper, linear, *rest = self._sum(*asked)
        return Terms(symmetric(upper, len(linear))[None], linear[None], *rest)

    def losses_along(self, weights: Floats, step: Floats, lengths: Floats) -> Floats:
        return self._sum("lengths", weights, step, lengths)[0][:, None]

    def _sum(self, task: str, *arrays: Floats) -> list[Floats]:
        fixed = self.mode.fixed(asked := Round(0, task, arrays, self.positive))
        return list(fixed.decode(self.total(asked, fixed.size)))
