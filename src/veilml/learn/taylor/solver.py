"""Solving the SVM on Taylor features, by the route that suits the table's shape.

| The table has              | The solver works on                        |
|----------------------------|--------------------------------------------|
| few rows, more features    | coordinates in the span of the rows        |
| few rows and few features  | the features, written out                  |
| many rows                  | a Newton matrix, built group by group      |
| many rows, many features   | conjugate gradients                        |
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular

from veilml.core.arrays import Bools, Floats, Matrix, dense
from veilml.core.threads import map_threads
from veilml.learn.deadline import Deadline
from veilml.learn.selection import SEARCH_STEPS, SEARCH_TOLERANCE, Task, is_out_of_time, walk
from veilml.learn.svm.conjugate import Conjugate
from veilml.learn.svm.design import Design
from veilml.learn.svm.losses import SquaredHinge
from veilml.learn.svm.newton import Newton
from veilml.learn.taylor.design import TaylorDesign
from veilml.learn.taylor.expansion import Expansion
from veilml.learn.taylor.monomials import count_monomials

# The side of the largest matrix that is factored, and the most feature values written out.
FACTORED = 3000
WRITTEN_OUT = 1 << 21
# From this many multiply-adds in a Newton matrix, a start from fewer rows pays.
ROUGH_START_WORK = 5e9


@dataclass(frozen=True, eq=False)
class Solution:
    """Each array is by positive class."""

    weights: Floats
    biases: Floats
    supports: Bools  # The rows inside the margin, which alone shape the weights.
    converged: bool


def solve(
    X: Matrix, task: Task, expansion: Expansion, C: float, advance: Callable[[], None]
) -> Solution:
    design, to_taylor = _design(X, expansion)
    costs, loss = task.row_costs, SquaredHinge()

    def solve_one(positive: int) -> tuple[Floats, Floats, bool]:
        signs = task.signs(positive)
        solver: Conjugate | Newton
        if isinstance(design, TaylorDesign) and design.width > FACTORED:
            solver = Conjugate(design, signs, costs, loss)
        else:
            solver = Newton(design, signs, costs[None], loss, _rough_start(design, signs, costs, C))
        converged = solver.solve(C)
        advance()
        return solver.weights.ravel(), solver.margins.ravel(), converged

    weights, margins, converged = zip(*map_threads(solve_one, task.positives), strict=True)
    return Solution(*to_taylor(np.array(weights)), np.array(margins) < 1, all(converged))


def held_out_scores(
    X: Matrix,
    task: Task,
    expansion: Expansion,
    Cs: Sequence[float],
    held: Bools,
    advance: Callable[[], None],
    deadline: Deadline | None = None,
) -> Floats:
    """Shape (n_Cs, n_scores, n_rows): each score is from the model that left the row out.

    Conjugate gradients slow down as C grows, so their path ends once C is past its best. Any path
    may end early for the `deadline`.
    """
    design, _ = _design(X, expansion)
    if isinstance(design, Design) or design.width <= FACTORED:
        return walk(design, task, Cs, held, advance, deadline).held_out
    costs, loss = task.row_costs, SquaredHinge()
    signs, scored = (
        np.array([task.signs(positive) for positive in task.positives]),
        held.any(axis=0),
    )
    solvers = [[Conjugate(design, row, costs * ~out, loss) for out in held] for row in signs]
    path, losses = [], list[float]()
    for C in Cs:
        stopwatch = Deadline()
        margins = np.zeros(signs.shape)
        for column, by_fold in enumerate(solvers):
            for solver, out in zip(by_fold, held, strict=True):
                solver.solve(C, SEARCH_TOLERANCE, SEARCH_STEPS)
                margins[column, out] = solver.margins[out]
            advance()
        path.append(margins * signs)
        losses.append(float((loss.value(margins[:, scored]) @ costs[scored]).sum()))
        if len(losses) > 2 and losses[-1] > losses[-2] > losses[-3]:
            break
        if is_out_of_time(deadline, C, stopwatch.elapsed):
            break
    for _ in range((len(Cs) - len(path)) * len(signs)):
        advance()
    return np.array(path)


def _design(
    X: Matrix, expansion: Expansion
) -> tuple[Design | TaylorDesign, Callable[[Floats], tuple[Floats, Floats]]]:
    """The features to solve on, and how their weights turn into Taylor weights and biases."""
    n_rows, count = X.shape[0], count_monomials(X.shape[1], expansion.degree)
    if n_rows < count and n_rows <= FACTORED:
        return _row_span(X, expansion)
    if n_rows * count <= WRITTEN_OUT:
        features = np.column_stack([expansion.features(dense(X)), np.ones(n_rows)])
        return Design.of(features), lambda weights: (weights[:, :-1], weights[:, -1])
    design = TaylorDesign(X, expansion)

    def to_all_features(weights: Floats) -> tuple[Floats, Floats]:
        every = np.zeros((len(weights), count))
        every[:, design.used] = weights[:, :-1]
        return every, weights[:, -1]

    return design, to_all_features


def _row_span(
    X: Matrix, expansion: Expansion
) -> tuple[Design, Callable[[Floats], tuple[Floats, Floats]]]:
    """The minimum lies in the span of the rows' features, where a Cholesky factor is a basis."""
    factor, pivots, rank, _ = lapack.dpstrf((expansion.kernel(X) + 1).T, lower=1, overwrite_a=1)
    factor, basis = np.tril(factor[:, :rank]), pivots[:rank] - 1

    def to_taylor(weights: Floats) -> tuple[Floats, Floats]:
        coefficients = solve_triangular(factor[:rank], weights.T, lower=True, trans="T").T
        return expansion.moments(X[basis], coefficients), coefficients.sum(axis=1)

    return Design.of(factor[np.argsort(pivots)]), to_taylor


def _rough_start(
    design: Design | TaylorDesign, signs: Floats, costs: Floats, C: float
) -> Floats | None:
    """The solution on a quarter of the rows, which starts from a sixteenth, and so on.

    From it, the rows far outside the margin never enter the Newton matrix.
    """
    if isinstance(design, Design) or design.gram_work < ROUGH_START_WORK:
        return None
    start, draws = None, np.random.default_rng(0).random(design.n_rows)
    for fraction in (1 / 64, 1 / 16, 1 / 4):
        if fraction * design.n_rows >= 5 * design.width:
            solver = Newton(
                design, signs, (costs * (draws < fraction))[None], SquaredHinge(), start
            )
            solver.solve(C, 1e-2)
            start = solver.weights
    return start
