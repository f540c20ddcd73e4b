"""The least-squares SVM on landmarks, cross-validated from one pass over the rows.

For each positive class it finds the weights w and the bias b that minimize

    ½ wᵀ(K + εI)w + C Σᵢ costᵢ (signᵢ − φᵢ·w − b)²,

where φᵢ holds row i's kernel values to the landmarks, and K those among the landmarks. wᵀKw is the
norm that a full kernel SVM penalizes. The minimum solves one linear system, whose matrix is the
same for all classes, and whose sums over the rows are the same for all values of C.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from veilml.core.arrays import Floats, Ints, blocks
from veilml.core.threads import map_threads, shares
from veilml.learn.selection import Task
from veilml.learn.svm.blas import solve_for_many, update_grams
from veilml.learn.svm.kernels import Kernel
from veilml.learn.svm.reduced import kernel_features

# Landmarks that nearly coincide would make K singular.
_EPSILON = 1e-6
# A ridge of this size for each row covers the rounding in the sums, and so keeps them definite.
_ROUNDING = 1e-12
_GAUSSIAN = Kernel()


@dataclass(frozen=True, eq=False, repr=False)
class Sums:
    """All that the fits need of the rows. The last feature is the constant 1."""

    grams: Floats  # For each fold, the upper triangle of Σ cost·φφᵀ.
    moments: Floats  # For each fold and positive class, Σ cost·sign·φ.

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.grams + other.grams, self.moments + other.moments)


@dataclass(frozen=True, eq=False, repr=False)
class Rows:
    """Lifted rows, plain or masked: all of a job's, or a part of them."""

    values: Floats
    task: Task

    def sums(self, landmarks: Floats, gamma: float, n_folds: int) -> Sums:
        width = len(landmarks) + 1
        positives = np.array(self.task.positives)[:, None]
        roots = np.sqrt(self.task.row_costs)
        total = Sums(np.zeros((n_folds, width, width)), np.zeros((n_folds, len(positives), width)))

        def add(fold: int, rows: Ints, gram: Floats) -> Floats:
            moments = np.zeros(total.moments.shape[1:])
            for some, features in self._features(rows, landmarks, gamma):
                features *= roots[some, None]
                signs = np.where(self.task.labels[some] == positives, 1.0, -1.0)
                moments += (signs * roots[some]) @ features
                update_grams(gram[None], features, [len(features), 0])
            return moments

        # Each thread takes an equal run of the rows in the order of their folds. Only a fold that
        # two threads share needs a second matrix.
        by_fold = np.argsort(self.task.folds, kind="stable")
        folds = self.task.folds[by_fold]

        def work(run: slice) -> Iterator[tuple[int, Floats | None, Floats]]:
            for fold in np.unique(folds[run]).tolist():
                is_shared = run.start > 0 and folds[run.start - 1] == fold
                gram = np.zeros((width, width)) if is_shared else total.grams[fold]
                moments = add(fold, by_fold[run][folds[run] == fold], gram)
                yield fold, gram if is_shared else None, moments

        runs = shares(len(folds), width * (width + 100))
        for fold, gram, moments in reduce(list.__add__, map_threads(lambda r: list(work(r)), runs)):
            total.moments[fold] += moments
            if gram is not None:
                total.grams[fold] += gram
        return total

    def held_out(self, landmarks: Floats, gamma: float, weights: Floats) -> Floats:
        """From weights of shape (n_folds, n_Cs, n_scores, width), scores (n_Cs, n_rows, n_scores).

        Each row is scored with the weights of the fit that left out its fold.
        """
        n_folds, n_Cs, n_scores, width = weights.shape
        scores = np.empty((len(self.values), n_Cs * n_scores))

        def work(run: slice) -> None:
            for fold in range(n_folds):
                rows = run.start + np.flatnonzero(self.task.folds[run] == fold)
                for some, features in self._features(rows, landmarks, gamma):
                    scores[some] = features @ weights[fold].reshape(-1, width).T

        map_threads(work, shares(len(scores), 100 * width))
        return scores.reshape(-1, n_Cs, n_scores).swapaxes(0, 1)

    def _features(
        self, rows: Ints, landmarks: Floats, gamma: float
    ) -> Iterator[tuple[Ints, Floats]]:
        # A block stays in the cache, but has enough rows to repay a pass over a large matrix.
        for block in blocks(len(rows), min(4 * len(landmarks), 2048)):
            some = rows[block]
            yield some, kernel_features(self.values[some], landmarks, _GAUSSIAN, gamma)


def penalty_matrix(landmarks_as_rows: Floats, landmarks: Floats, gamma: float) -> Floats:
    """K + εI, with a last row and column for the bias, which gets only the ε."""
    count = len(landmarks)
    matrix = np.zeros((count + 1, count + 1))
    matrix[:count, :count] = _GAUSSIAN.apply(landmarks_as_rows[:count] @ landmarks.T, gamma)
    matrix.flat[:: count + 2] += _EPSILON
    return matrix


def rounding_ridge(total_cost: float) -> float:
    return _ROUNDING * total_cost


class Fits:
    """The fits of one gamma and one set of landmarks, at any C."""

    def __init__(self, sums: Sums, penalty: Floats) -> None:
        self._sums = sums
        self._penalty = penalty
        self._gram = sums.grams.sum(axis=0)
        self._moments = sums.moments.sum(axis=0)

    def leaving_out(self, folds: Sequence[int | None], Cs: Sequence[float]) -> Floats:
        """Weights of shape (n_folds, n_Cs, n_scores, width). The fold None leaves out no row."""
        cases = [(fold, C) for fold in folds for C in Cs]
        width = len(self._gram)

        def work(run: slice) -> list[Floats]:
            matrix = np.empty_like(self._gram)
            return [self._solve(C, fold, matrix) for fold, C in cases[run]]

        solved = map_threads(work, shares(len(cases), width**3 / 3))
        return np.concatenate(solved).reshape(-1, len(Cs), *self._moments.shape)

    def squared_errors(self, weights: Floats) -> Floats:
        """For each C, the first folds' held-out squared error, less a constant."""
        errors = np.zeros(weights.shape[1])
        for gram, moments, own in zip(self._sums.grams, self._sums.moments, weights, strict=False):
            # Only the upper triangle U is stored, and wᵀGw = 2·wᵀUw − Σ Gⱼⱼwⱼ².
            products = (own.reshape(-1, len(gram)) @ gram).reshape(own.shape)
            errors += (own * (2 * products - own * gram.diagonal() - 2 * moments)).sum(axis=(1, 2))
        return errors

    def _solve(self, C: float, left_out: int | None, matrix: Floats) -> Floats:
        np.multiply(self._penalty, 1 / (2 * C), out=matrix)
        matrix += self._gram
        weights = self._moments.copy()
        if left_out is not None:
            matrix -= self._sums.grams[left_out]
            weights -= self._sums.moments[left_out]
        matrix.flat[:: len(matrix) + 1] += rounding_ridge(self._gram[-1, -1])
        solve_for_many(matrix, weights)
        return np.asarray(weights)
