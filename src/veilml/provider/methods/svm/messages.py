"""What passes between owner and provider to train: a job one way, its result the other."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from veilml.core.arrays import Floats, Ints
from veilml.core.defaults import MAX_LANDMARKS, MEMORY_MB
from veilml.core.errors import VeilError, check_limit, check_rules
from veilml.core.guarantee import Guarantee
from veilml.core.weights import Weighted, are_sound
from veilml.learn.folds import MAX_FOLDS
from veilml.learn.metrics import Scoring
from veilml.learn.selection import Task, grid_values
from veilml.learn.svm.adaptive import Problem
from veilml.learn.svm.kernels import Kernel
from veilml.learn.svm.reduced import Outcome
from veilml.provider.limits import Limits, Shape
from veilml.provider.methods.base import Job, JobResult
from veilml.provider.methods.supplements import Supplement, with_added_rows
from veilml.provider.methods.svm.trainer import search
from veilml.tables.schema.learn import MAX_CLASSES
from veilml.tables.table import MAX_CELLS

MAX_FEATURES = 10_000
# Inner products of such values stay finite, also at the largest gamma.
_LARGEST_VALUE = 1e140


def check_size(n_rows: int, n_features: int, n_landmarks: int, n_classes: int) -> None:
    check_limit("features", n_features, MAX_FEATURES, "Select columns first.")
    check_limit("feature values", n_rows * n_features, MAX_CELLS, "Use fewer rows or columns.")
    check_limit("landmarks", n_landmarks, MAX_LANDMARKS, "Use fewer.")
    check_limit("classes", n_classes, MAX_CLASSES, "Merge classes.")


def check_task(task: Task, n_rows: int) -> None:
    (n_classes,) = task.class_costs.shape
    rules = {
        "each row needs a class and a fold": task.labels.shape == task.folds.shape == (n_rows,),
        "every class must have rows": _counts_from_zero(task.labels, n_classes) == n_classes,
        "every fold must have rows": _counts_from_zero(task.folds, MAX_FOLDS) > 1,
        "two classes are needed": n_classes > 1,
        "class weights must be from 1e-9 to 1e9": all(1e-9 <= c <= 1e9 for c in task.class_costs),
        "each row's weight must be from 1e-9 to 1e9": are_sound(task.row_weights, n_rows),
    }
    check_rules("job", rules)


@dataclass(frozen=True, eq=False, repr=False)
class Adaptive:
    """Asks for the adaptive search. An older provider ignores it, and searches the job's grid."""

    # Masked as the rows are, so that the provider has the kernel values among the landmarks.
    landmarks_as_rows: Floats
    # None ranks by the held-out loss, and reports the accuracy.
    scoring: Scoring | None = None

    def matches(self, landmarks: Floats) -> bool:
        """The products are −½ the squared distances: 0 to a landmark itself, and symmetric."""
        as_rows = self.landmarks_as_rows
        rounding = 1e-8 * np.abs(as_rows).max() * np.abs(landmarks).max() * landmarks.shape[1]
        to_itself = np.vecdot(as_rows, landmarks)
        # One random vector tests the symmetry, without making the matrix.
        probe = np.random.default_rng(0).normal(size=len(landmarks)) / len(landmarks) ** 0.5
        asymmetry = as_rows @ (probe @ landmarks) - landmarks @ (probe @ as_rows)
        return bool(max(np.abs(to_itself).max(), np.abs(asymmetry).max()) <= rounding)


@dataclass(frozen=True, eq=False, repr=False)
class SvmJob(Job, Weighted):
    """Masked rows and the search to run on them. It holds no name of any kind."""

    guarantee: Guarantee
    id: str
    rows: Floats
    landmarks: Floats
    labels: Ints
    folds: Ints
    class_costs: Floats
    kernel: Kernel
    Cs: tuple[float, ...]
    gammas: tuple[float, ...]
    # The search starts with this many landmarks; the rest are spare.
    first_landmarks: int
    scoring: Scoring
    # How the rows were masked. The search is the same, and only the audit reads this.
    method: Literal["svm", "geometric"] = "svm"
    row_weights: Floats | None = None
    adaptive: Adaptive | None = None
    # The search's time budget. An older provider ignores it.
    seconds: float | None = None

    def __post_init__(self) -> None:
        # The provider cannot trust the sender, so everything that the solver assumes is checked.
        n_rows, width = self.rows.shape
        n_landmarks, landmark_width = self.landmarks.shape
        (n_classes,) = self.class_costs.shape
        check_size(n_rows, width - self.kernel.lifted_width(0), n_landmarks, n_classes)
        rules = {
            "rows and landmarks must have one width": 0 < width == landmark_width,
            "there must be enough landmarks": 1 <= self.first_landmarks <= n_landmarks,
            "C must rise": self.Cs == grid_values("C", self.Cs, ()),
            "gamma must rise": self.gammas == grid_values("gamma", self.gammas, ()),
            "the time budget must be above 0": self.seconds is None or self.seconds > 0,
            "an adaptive search needs the Gaussian kernel, and each landmark as a row": (
                self.adaptive is None
                or (
                    self.kernel.name == "rbf"
                    and self.adaptive.landmarks_as_rows.shape == self.landmarks.shape
                )
            ),
        }
        check_rules(self.KIND, rules)
        check_task(self.task, n_rows)
        if self.adaptive:
            self._check_adaptive(self.adaptive)

    def _check_adaptive(self, adaptive: Adaptive) -> None:
        arrays = self.rows, self.landmarks, adaptive.landmarks_as_rows
        are_moderate = all(
            -_LARGEST_VALUE < array.min() <= array.max() < _LARGEST_VALUE for array in arrays
        )
        check_rules(self.KIND, {"its values must be finite and under 1e140": are_moderate})
        rule = "the landmarks as rows must be the job's landmarks"
        check_rules(self.KIND, {rule: adaptive.matches(self.landmarks)})

    @property
    def task(self) -> Task:
        return Task(self.labels, self.folds, self.class_costs, self.scoring, self.row_weights)

    @property
    def adaptive_problem(self) -> Problem:
        assert self.adaptive is not None
        return Problem(
            self.landmarks,
            self.adaptive.landmarks_as_rows,
            self.task,
            self.Cs,
            self.gammas,
            self.first_landmarks,
            self.adaptive.scoring,
        )

    def cost(self) -> Shape:
        return Shape(
            job_id=self.id,
            rows=len(self.rows),
            width=self.rows.shape[1],
            classes=len(self.class_costs),
            folds=self.task.n_folds,
            landmarks=len(self.landmarks),
            first_landmarks=self.first_landmarks,
            Cs=len(self.Cs),
            gammas=len(self.gammas),
            has_spare_landmarks=self.adaptive is not None,
            other_bytes=self._adaptive_bytes(),
        )

    def _adaptive_bytes(self) -> int:
        """The landmarks as rows, and two copies of the weights of every fold, C and class."""
        if self.adaptive is None:
            return 0
        n_fits = (self.task.n_folds + 1) * len(self.Cs) * len(self.task.positives)
        return self.landmarks.nbytes + 16 * n_fits * (len(self.landmarks) + 1)

    def within(self, limits: Limits) -> Self:
        """An adaptive job gives up the spare landmarks that are over the limit."""
        count = limits.landmarks
        if self.adaptive is None or not self.first_landmarks <= count < len(self.landmarks):
            return self
        as_rows = self.adaptive.landmarks_as_rows[:count]
        adaptive = replace(self.adaptive, landmarks_as_rows=as_rows)
        return replace(self, landmarks=self.landmarks[:count], adaptive=adaptive)

    def solve(self, memory_mb: int = MEMORY_MB, scheduler: str | None = None) -> "SvmResult":
        return SvmResult(self.guarantee, self.id, search(self, memory_mb, scheduler))

    def extended(self, supplements: Iterable[Supplement]) -> Self:
        return with_added_rows(self, supplements, self._under_this_mask)

    def _under_this_mask(self, added: Supplement) -> Floats:
        """A row's products with the landmarks are the same under every mask, and determine it.

        So the provider can do this, which is why the groups' fresh masks hide nothing more.
        """
        inverse = np.linalg.pinv(self.landmarks)
        groups = np.split(added.rows, range(added.group_rows, len(added.rows), added.group_rows))
        pairs = zip(groups, added.landmarks, strict=True)
        return np.vstack([group @ landmarks.T @ inverse.T for group, landmarks in pairs])

    def describe(self) -> dict[str, Any]:
        return {
            "job_id": self.id,
            "method": self.method,
            "kernel": self.kernel.name,
            "rows": len(self.rows),
            "n_classes": len(self.class_costs),
            "n_landmarks": len(self.landmarks),
            "grid_cells": len(self.Cs) * len(self.gammas),
            "folds": int(self.folds.max()) + 1,
            "scoring": (self.adaptive.scoring or "accuracy") if self.adaptive else self.scoring,
            "tuning": "adaptive" if self.adaptive else "grid",
        }


@dataclass(frozen=True, eq=False, repr=False)
class SvmResult(JobResult):
    guarantee: Guarantee
    job_id: str
    outcome: Outcome

    def __post_init__(self) -> None:
        cells, best = self.outcome.cells, self.outcome.best
        figures = [value for cell in cells for value in (cell.C, cell.gamma, *cell.scores)]
        if not (
            0 <= best < len(cells)
            and cells[best].scores
            and len({len(cell.scores) for cell in cells}) == 1
            and np.isfinite(figures).all()
        ):
            raise VeilError("the table of scores is incomplete")
        if not self.outcome.weights.ndim == self.outcome.held_out.ndim == 2:
            raise VeilError("the weights and held-out scores must be matrices")

    def describe(self) -> dict[str, Any]:
        best = self.outcome.cells[self.outcome.best]
        return {
            "job_id": self.job_id,
            "n_landmarks": best.n_landmarks,
            "C": best.C,
            "gamma": best.gamma,
            "cv_score": float(np.mean(best.scores)),
        }


def _counts_from_zero(codes: Ints, limit: int) -> int:
    """k, if the codes are 0 to k − 1 with none skipped and k is within the limit; else 0."""
    if not codes.size or codes.min() < 0 or codes.max() >= limit:
        return 0
    counts = np.bincount(codes.ravel())
    return len(counts) if counts.all() else 0
