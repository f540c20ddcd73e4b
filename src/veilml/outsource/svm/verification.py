"""Checking a provider's result against the job, for about the cost of predicting its rows.

The objective f is ½wᵀPw plus a convex loss, so f(w) − min f ≤ ½∇fᵀP⁻¹∇f. P is the identity in a
grid search. One gradient therefore proves that the weights are the minimum for their C and gamma.
That this grid point is the best cannot be proved without doing the search; `plausibility` looks for
signs that it is not.
"""

from itertools import product

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from veilml.core import progress
from veilml.core.arrays import Floats, blocks
from veilml.core.threads import map_threads
from veilml.learn.svm.least_squares import penalty_matrix, rounding_ridge
from veilml.learn.svm.quadratic import DAMPING
from veilml.learn.svm.reduced import Cell, kernel_features
from veilml.provider.methods.svm.messages import SvmJob, SvmResult

# The fraction of the objective, or of its gain over zero weights, by which the weights may miss.
MAX_GAP = 1e-4


def svm_flaw(job: SvmJob, result: SvmResult) -> str | None:
    outcome = result.outcome
    n_scores = len(job.task.positives)
    best = outcome.cells[outcome.best]
    grid = set(product(job.Cs, job.gammas))
    if not (
        job.first_landmarks <= best.n_landmarks <= len(job.landmarks)
        and outcome.weights.shape == (n_scores, best.n_landmarks + 1)
        and outcome.held_out.shape == (len(job.rows), n_scores)
        and len(best.scores) == job.task.n_folds
    ):
        return "it is not for the rows, landmarks and folds that were sent"
    if outcome.is_adaptive and job.adaptive is None:
        return "it comes from another search than the one that was asked for"
    tried = {(cell.C, cell.gamma) for cell in outcome.cells}
    may_skip = outcome.is_adaptive or job.seconds is not None
    if not (tried <= grid if may_skip else tried == grid):
        return "its values of C and gamma are not those that were asked for"
    problem = job.adaptive_problem if outcome.is_adaptive else None
    is_chosen_by_score = problem is None or problem.scoring is not None
    highest = max(np.mean(cell.scores) for cell in outcome.cells)
    if is_chosen_by_score and np.mean(best.scores) < highest - 1e-9:
        return "the chosen grid point is not the best of its own table"
    scores = (problem or job.task).fold_scores(outcome.held_out[None])[0]
    if not np.allclose(scores, best.scores, rtol=0, atol=1e-9):
        return "the cross-validated score does not follow from the held-out scores"
    gap = least_squares_gap if outcome.is_adaptive else relative_gap
    if not gap(job, best, outcome.weights) <= MAX_GAP:
        return (
            "the weights do not solve the problem that was sent (which can also happen if the "
            "features are not scaled, or C is vast)"
        )
    return None


def relative_gap(job: SvmJob, cell: Cell, weights: Floats) -> float:
    """For the worst class, a bound on how far the objective is above its minimum, relatively."""
    landmarks = job.landmarks[: cell.n_landmarks]
    positives = np.array(job.task.positives)[:, None]
    costs = job.task.row_costs
    parts = list(blocks(len(job.rows), cell.n_landmarks))
    advance = progress.stage("Checking the result", len(parts))

    def sums(rows: slice) -> Floats:
        features = kernel_features(job.rows[rows], landmarks, job.kernel, cell.gamma)
        signs = np.where(job.labels[rows] == positives, 1.0, -1.0)
        row_costs = cell.C * costs[rows]
        slack = np.maximum(0, 1 - signs * (weights @ features.T))
        linear = (2 * row_costs * signs * slack) @ features
        # C multiplies the solver's rounding and its damping. These are the sizes that they go by.
        sizes = np.abs(features, out=features)
        terms = (2 * row_costs * (slack > 0) * (1 + np.abs(weights) @ sizes.T)) @ sizes
        terms += np.abs(weights).max(axis=1, keepdims=True) * (2 * row_costs @ sizes**2)
        advance()
        return np.column_stack([linear, terms, slack**2 @ row_costs])

    with np.errstate(over="ignore", invalid="ignore"):
        linear, terms, loss = np.split(
            sum(map_threads(sums, parts)), [weights.shape[1], -1], axis=1
        )
        gradient = np.maximum(0, np.abs(weights - linear) - DAMPING * terms)
        ridge = 0.5 * np.vecdot(weights, weights)
        at_zero = cell.C * costs.sum()
        objective = ridge + loss[:, 0]
        # A true minimum is no worse than zero weights, whatever rounding may hide.
        if not (objective <= (1 + MAX_GAP) * at_zero).all():
            return np.inf
        # At a small C all weights have nearly one objective, and what counts is the gain.
        scale = np.maximum(ridge, np.minimum(objective, at_zero - objective))
        return float(np.max(0.5 * np.vecdot(gradient, gradient) / (scale + 1e-300)))


def least_squares_gap(job: SvmJob, cell: Cell, weights: Floats) -> float:
    """As `relative_gap`, for the objective of the adaptive search."""
    problem = job.adaptive_problem
    landmarks = job.landmarks[: cell.n_landmarks]
    positives = np.array(job.task.positives)[:, None]
    costs = cell.C * problem.balanced_task.row_costs
    parts = list(blocks(len(job.rows), cell.n_landmarks))
    advance = progress.stage("Checking the result", len(parts))

    def sums(rows: slice) -> Floats:
        features = kernel_features(job.rows[rows], landmarks, job.kernel, cell.gamma)
        residuals = np.where(job.labels[rows] == positives, 1.0, -1.0) - weights @ features.T
        advance()
        return np.column_stack([(costs[rows] * residuals) @ features, residuals**2 @ costs[rows]])

    penalty = penalty_matrix(problem.landmarks_as_rows, landmarks, cell.gamma)
    penalty.flat[:: len(penalty) + 1] += 2 * rounding_ridge(costs.sum())
    with np.errstate(over="ignore", invalid="ignore"):
        linear, loss = np.split(sum(map_threads(sums, parts)), [-1], axis=1)
        gradient = weights @ penalty - 2 * linear
        ridge = 0.5 * np.vecdot(weights @ penalty, weights)
        objective = ridge + loss[:, 0]
        if not (objective <= (1 + MAX_GAP) * costs.sum()).all():  # The objective at zero weights.
            return np.inf
        try:
            factor = cho_factor(penalty, overwrite_a=True)
        except np.linalg.LinAlgError:  # The objective is not convex, so a gradient proves nothing.
            return np.inf
        steps = cho_solve(factor, gradient.T, check_finite=False).T
        scale = np.maximum(ridge, np.minimum(objective, costs.sum() - objective))
        return float(np.max(0.5 * np.vecdot(gradient, steps) / (scale + 1e-300)))
