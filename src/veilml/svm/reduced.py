"""The reduced SVM (Lee and Mangasarian 2001): a linear SVM on kernel values to landmarks.

Only inner products of rows and landmarks are used, so masked vectors serve as well as plain ones.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from veilml.core import progress
from veilml.core.arrays import Floats, blocks
from veilml.core.errors import VeilError
from veilml.core.threads import map_threads, serial_blas, thread_count
from veilml.svm.design import Design, Rows
from veilml.svm.kernels import Kernel
from veilml.svm.search import Path, Task, cross_validate, fit

DEFAULT_MEMORY_MB = 2048


@dataclass(frozen=True)
class Cell:
    """One point of the search, with its score on each fold."""

    C: float
    gamma: float
    n_landmarks: int
    scores: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Outcome:
    cells: tuple[Cell, ...]
    best: int
    weights: Floats  # By positive class: one for each landmark in use, then the bias.
    held_out: Floats


@dataclass(frozen=True, eq=False)
class _Trial:
    gamma: float
    n_landmarks: int
    Cs: Sequence[float]
    path: Path


@dataclass(frozen=True, eq=False)
class ReducedSearch:
    rows: Floats
    landmarks: Floats
    kernel: Kernel
    task: Task
    memory: int = DEFAULT_MEMORY_MB << 20

    def run(self, Cs: Sequence[float], gammas: Sequence[float], first: int) -> Outcome:
        """Search the grid on the `first` landmarks, then try the spare ones where they may help."""
        trials = self._try("Searching C and gamma", Cs, gammas, first)
        best = max(trials, key=lambda trial: trial.path.merit)
        cells = tuple(
            Cell(C, trial.gamma, trial.n_landmarks, tuple(scores.tolist()))
            for trial in trials
            for C, scores in zip(trial.Cs, trial.path.scores, strict=True)
        )
        index = sum(len(trial.Cs) for trial in trials[: trials.index(best)]) + best.path.best
        advance = progress.stage("Fitting the best cell", len(self.task.positives))
        make = self._features(best.gamma, best.n_landmarks)
        with serial_blas():
            design = Design(make, len(self.rows), best.n_landmarks + 1, self.memory)
            weights = fit(design, self.task, cells[index].C, best.path.weights, advance)
        return Outcome(cells, index, weights, best.path.held_out)

    def _try(self, name: str, Cs: Sequence[float], gammas: Sequence[float], count: int) -> list[_Trial]:
        advance = progress.stage(name, len(gammas) * len(Cs) * len(self.task.positives))
        size = 8 * len(self.rows) * (count + 1)
        workers = max(1, min(thread_count(), len(gammas), self.memory // size))
        if count < 160 and len(self.rows) < 2000: workers = 1

        def work(gamma: float) -> _Trial:
            path = self._path(Cs, gamma, count, self.memory // workers, advance)
            return _Trial(gamma, count, Cs, path)

        # Large gammas take longest, so they go first.
        with serial_blas():
            return map_threads(work, gammas[::-1], workers)[::-1]

    def _path(
        self, Cs: Sequence[float], gamma: float, count: int, memory: int, advance: Callable[[], None]
    ) -> Path:
        make, n_rows = self._features(gamma, count), len(self.rows)
        if 8 * n_rows * (count + 1) > memory:
            return cross_validate(Design(make, n_rows, count + 1, memory), self.task, Cs, advance)
        axes = _useful_axes(make, n_rows, count + 1, max(Cs) * self.task.class_costs.max())
        design = Design(lambda rows: make(rows) @ axes, n_rows, axes.shape[1], memory)
        path = cross_validate(design, self.task, Cs, advance)
        return replace(path, weights=path.weights @ axes.T)

    def _features(self, gamma: float, count: int) -> Callable[[Rows], Floats]:
        # A spare landmark's column makes room for the bias, which saves a copy of each block.
        landmarks = np.vstack([self.landmarks[:count], self.landmarks[:1]]).T

        def make(rows: Rows) -> Floats:
            features = self.kernel.apply(self.rows[rows] @ landmarks, gamma)
            features[:, -1] = 1
            return features

        return make


def _useful_axes(make: Callable[[Rows], Floats], n_rows: int, width: int, top_C: float) -> Floats:
    """The principal axes of the features, less those too weak to get weight at any C.

    The penalty ‖w‖² is the same in any orthonormal basis. An axis of energy λ adds at most about
    2Cλ of its share to the scores, and at small gamma few axes have any.
    """
    gram = np.zeros((width, width))
    for block in blocks(n_rows, width):
        features = make(block)
        gram += features.T @ features
    energies, axes = np.linalg.eigh(gram)
    floor = max(1e-2 / (2 * top_C), 1e-15 * energies[-1])
    return np.ascontiguousarray(axes[:, energies >= min(floor, energies[-1])])
