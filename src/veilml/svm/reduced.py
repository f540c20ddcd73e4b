"""The reduced SVM (Lee and Mangasarian 2001): a linear SVM on kernel values to landmarks.

Only inner products of rows and landmarks are used, so masked vectors serve as well as plain ones.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from veilml.core import defaults, progress
from veilml.core.arrays import Floats
from veilml.core.errors import VeilError
from veilml.core.threads import map_threads, serial_blas, thread_count
from veilml.svm.design import WIDE, Design, Rows
from veilml.svm.kernels import Kernel
from veilml.svm.search import Path, Task, cross_validate, fit

# More landmarks are tried while the last ones cut the held-out loss by this share, and by more
# than this many rows on the boundary would add to it, which is about the noise of a small table.
_GAIN_SHARE = 0.04
_GAIN_ROWS = 8.0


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
    held_out: Floats  # By row and positive class, at the best cell.
    converged: bool


@dataclass(frozen=True, eq=False)
class _Trial:
    gamma: float
    n_landmarks: int
    Cs: Sequence[float]
    path: Path

    def cells(self) -> list[Cell]:
        return [
            Cell(C, self.gamma, self.n_landmarks, tuple(scores))
            for C, scores in zip(self.Cs, self.path.scores.tolist(), strict=True)
        ]


@dataclass(frozen=True, eq=False)
class ReducedSearch:
    rows: Floats
    landmarks: Floats
    kernel: Kernel
    task: Task
    memory_mb: int = defaults.MEMORY_MB

    def run(self, Cs: Sequence[float], gammas: Sequence[float], first: int) -> Outcome:
        """Search the grid on the `first` landmarks, add spare ones while they help, and fit."""
        with serial_blas():
            trials = self._try("Searching C and gamma", Cs, gammas, first)
            trials += self._try_spares(_best(trials), Cs, gammas)
            best = _best(trials)
            make = self._features(best.gamma, best.n_landmarks)
            design = Design(
                make, len(self.rows), best.n_landmarks + 1, self._room(best.n_landmarks)
            )
            advance = progress.stage("Fitting the best cell", len(self.task.positives))
            weights, converged = fit(
                design, self.task, best.Cs[best.path.best], best.path.weights, advance
            )
        cells = tuple(cell for trial in trials for cell in trial.cells())
        index = sum(len(trial.Cs) for trial in trials[: trials.index(best)]) + best.path.best
        return Outcome(cells, index, weights, best.path.held_out, converged)

    def _try_spares(
        self, best: _Trial, Cs: Sequence[float], gammas: Sequence[float]
    ) -> list[_Trial]:
        """Quadruple the landmarks around the best cell, as long as the last increase paid."""
        count, trials = best.n_landmarks, list[_Trial]()
        # If half the landmarks already repeat the others, so would more.
        if count == len(self.landmarks) or 2 * best.path.useful_width <= count:
            return trials
        # Halving them is a cheap way to see whether their number is what holds the model back.
        fewer = self._try(
            "Checking the landmarks", _up_to(best, Cs), [best.gamma], max(1, count // 2)
        )
        before, now = fewer[0].path.least_loss, best.path.least_loss
        while count < len(self.landmarks) and self._paid(before, now):
            count = min(4 * count, len(self.landmarks))
            if self._room(count) < 0:
                break
            at = gammas.index(best.gamma)
            near = gammas[max(0, at - 1) : at + 2]
            trials += self._try(f"Trying {count:,} landmarks", _up_to(best, Cs), near, count)
            best = _best(trials)
            before, now = now, min(trial.path.least_loss for trial in trials)
        return trials

    def _paid(self, before: float, now: float) -> bool:
        row_cost = self.task.class_costs[self.task.labels].mean()
        return bool(before - now > max(_GAIN_SHARE * before, _GAIN_ROWS * row_cost))

    def _try(
        self, name: str, Cs: Sequence[float], gammas: Sequence[float], count: int
    ) -> list[_Trial]:
        if self._room(count) < 0:
            needed = self.memory_mb - (self._room(count) >> 20)
            raise VeilError(
                f"{count:,} landmarks need a memory cap of {needed:,} MB or more, and it is "
                f"{self.memory_mb:,}. Use fewer landmarks, or raise the cap."
            )
        advance = progress.stage(name, len(gammas) * len(Cs) * len(self.task.positives))
        n_rows, width = len(self.rows), count + 1
        # As many gammas at a time as can each hold all their features.
        workers = min(thread_count(), len(gammas)) if width >= WIDE or n_rows > 2000 else 1
        while workers > 1 and self._room(count, workers) < 8 * n_rows * width:
            workers -= 1

        def work(gamma: float) -> _Trial:
            design = Design(self._features(gamma, count), n_rows, width, self._room(count, workers))
            return _Trial(gamma, count, Cs, cross_validate(design, self.task, Cs, advance))

        # Large gammas take longest, so they go first.
        return map_threads(work, gammas[::-1], workers)[::-1]

    def _room(self, count: int, workers: int = 1) -> int:
        """The bytes that a worker has left for features, after the folds' Newton matrices."""
        return (self.memory_mb << 20) // workers - 8 * (count + 1) ** 2 * (
            2 * self.task.n_folds + 2
        )

    def _features(self, gamma: float, count: int) -> Callable[[Rows], Floats]:
        # A repeated landmark makes room for the bias, which saves a copy of each block.
        landmarks = np.vstack([self.landmarks[:count], self.landmarks[:1]]).T

        def make(rows: Rows) -> Floats:
            with np.errstate(over="ignore", invalid="ignore"):
                features = self.kernel.apply(self.rows[rows] @ landmarks, gamma)
            features[:, -1] = 1
            if self.kernel.name != "rbf" and not np.abs(features).max(initial=0) < 1e100:
                raise VeilError("The kernel's values overflow. Scale the features, or lower gamma.")
            return features

        return make


def _best(trials: list[_Trial]) -> _Trial:
    return max(trials, key=lambda trial: trial.path.merit)


def _up_to(best: _Trial, Cs: Sequence[float]) -> Sequence[float]:
    """The path to one step past the best C. More landmarks tend to want a smaller one."""
    return Cs[: best.path.best + 2]
