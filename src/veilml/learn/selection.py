"""Cross-validation along a rising path of C, and the final fit, on any features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from veilml.core.arrays import Bools, Floats, Ints
from veilml.core.errors import VeilError
from veilml.core.threads import map_threads
from veilml.learn.deadline import Deadline
from veilml.learn.metrics import Scoring, fold_scores, positive_classes
from veilml.learn.svm.design import Design, Features
from veilml.learn.svm.losses import SquaredHinge
from veilml.learn.svm.newton import Newton

# LIBSVM's grid.py tries these.
DEFAULT_CS = tuple(2.0**power for power in range(-5, 16, 2))
DEFAULT_GAMMAS = tuple(2.0**power for power in range(-15, 4, 2))
MAX_GRID_VALUES = 100
NOT_CONVERGED = "The solver stopped short of the minimum. Scale the features, or lower C or gamma."
# The search only ranks grid points, so it stops a step or two short of each exact minimum.
SEARCH_TOLERANCE = 1e-3
SEARCH_STEPS = 50
_LOST_FRACTION = 0.1


@dataclass(frozen=True, eq=False)
class Task:
    """What is to be learned from the rows, apart from their features."""

    labels: Ints
    folds: Ints
    class_costs: Floats
    scoring: Scoring
    # Each is above 0. None means that all are 1.
    row_weights: Floats | None = None

    @property
    def row_costs(self) -> Floats:
        """Each row's factor on its loss: its class's cost times its own weight."""
        costs = self.class_costs[self.labels]
        return costs if self.row_weights is None else costs * self.row_weights

    @property
    def n_folds(self) -> int:
        return int(self.folds.max()) + 1

    @property
    def positives(self) -> range:
        return positive_classes(len(self.class_costs))

    @property
    def held(self) -> Bools:
        """Shape (n_folds, n_rows): the rows that each fold leaves out."""
        return np.asarray(self.folds == np.arange(self.n_folds)[:, None])

    def on(self, rows: Ints) -> Self:
        weights = None if self.row_weights is None else self.row_weights[rows]
        return replace(self, labels=self.labels[rows], folds=self.folds[rows], row_weights=weights)

    def fold_scores(self, held_out: Floats) -> Floats:
        """From scores by model, row and positive class, one figure for each model and fold."""
        return fold_scores(self.scoring, held_out, self.labels, self.folds, self.row_weights)

    def signs(self, positive: int) -> Floats:
        return np.where(self.labels == positive, 1.0, -1.0)


class Walk(NamedTuple):
    """A regularization path: the solutions at each value of C."""

    held_out: Floats  # Shape (n_Cs, n_scores, n_rows).
    weights: Floats  # Shape (n_Cs, n_scores, width): the folds' mean, on `axes` if there are any.
    axes: Floats | None
    widths: list[int]


@dataclass(frozen=True, eq=False)
class Ranking:
    """The cross-validation of one feature matrix, with the details of its best C."""

    scores: Floats  # Shape (n_Cs, n_folds).
    best: int
    merit: tuple[float, float]
    least_loss: float  # The held-out loss at the C where it is lowest.
    held_out: Floats  # Shape (n_rows, n_scores): the score from the fold that left the row out.


@dataclass(frozen=True, eq=False)
class Path(Ranking):
    useful_width: int  # About how many independent features the best C can use.
    weights: Floats  # Shape (n_scores, width): the folds' mean, a good start for the final fit.


def grid_values(name: str, given: Any, default: tuple[float, ...]) -> tuple[float, ...]:
    """A number, a list or None, as distinct rising values."""
    if given is None:
        return default
    try:
        values = np.unique(np.asarray(given, dtype=np.float64))
    except OverflowError:
        values = np.array([np.inf])
    except (TypeError, ValueError):
        raise VeilError(f"`{name}` must be a number or a list of numbers, not {given!r}.") from None
    if not 1 <= len(values) <= MAX_GRID_VALUES or not ((values >= 1e-15) & (values <= 1e15)).all():
        raise VeilError(
            f"`{name}` needs 1 to {MAX_GRID_VALUES} positive values, each from 1e-15 to 1e15."
        )
    return tuple(values.tolist())


def cross_validate(
    design: Design, task: Task, Cs: Sequence[float], advance: Callable[[], None]
) -> Path:
    """Uses up `design`."""
    return best_of(walk(design, task, Cs, task.held, advance), task)


def best_of(path: Walk, task: Task) -> Path:
    ranking = rank(path.held_out, task)
    weights = path.weights[ranking.best]
    start = weights if path.axes is None else weights @ path.axes.T
    return Path(**vars(ranking), useful_width=path.widths[ranking.best], weights=start)


def walk(
    design: Features,
    task: Task,
    Cs: Sequence[float],
    held: Bools,
    advance: Callable[[], None],
    deadline: Deadline | None = None,
) -> Walk:
    """Leave out each row of `held` and solve at every C, from the last. Uses up `design`.

    With a `deadline`, the path may end before the last C.
    """
    row_costs = task.row_costs
    never = ~held.any(axis=0)
    # One pass gives every fold's first Newton matrix, for every class.
    grams = np.array([design.gram(rows.nonzero()[0], row_costs[rows]) for rows in held])
    total = grams.sum(axis=0)
    if never.any():
        total += design.gram(np.flatnonzero(never), row_costs[never])
    np.subtract(total, grams, out=grams)
    axes = None
    widths = [design.width] * len(Cs)
    if isinstance(design, Design) and design.is_held:
        axes, widths = useful_axes(total, Cs)
        if axes is not None:
            design.project(axes)
            grams = np.array([axes.T @ gram @ axes for gram in grams])
    own_fold = held.argmax(axis=0) * design.n_rows + np.arange(design.n_rows)
    held_out = np.empty((len(Cs), len(task.positives), design.n_rows))
    weights = np.empty((len(Cs), len(task.positives), design.width))
    reached = len(Cs)
    stopwatch = Deadline()
    for column, positive in enumerate(task.positives):
        signs = task.signs(positive)
        spare = grams if positive == task.positives[-1] else grams.copy()
        solver = Newton(design, signs, row_costs * ~held, SquaredHinge(), grams=spare)
        for index, C in enumerate(Cs[:reached]):
            solver.solve(C, SEARCH_TOLERANCE, SEARCH_STEPS, widths[index])
            held_out[index, column] = solver.margins.take(own_fold)
            weights[index, column] = solver.weights.sum(axis=0)
            advance()
            if column == 0:  # The other classes have as far to go as the first.
                spent = stopwatch.elapsed
                with_next = spent * (index + 2) / (index + 1) * len(task.positives)
                if is_out_of_time(deadline, C, with_next - spent):
                    reached = index + 1
                    break
        held_out[:reached, column] *= signs
    return Walk(held_out[:reached], weights[:reached] / len(held), axes, widths[:reached])


def is_out_of_time(deadline: Deadline | None, C: float, still_needed: float) -> bool:
    """Whether a path ends at this C. It goes on to 1 in any case, since less often underfits."""
    return deadline is not None and C >= 1 and not deadline.allows(still_needed)


def rank(held_out: Floats, task: Task, by_loss: bool = False) -> Ranking:
    """Choose a C from held-out scores of shape (n_Cs, n_scores, n_rows).

    `by_loss` ranks by the squared hinge, and only reports the task's scoring.
    """
    costs = task.row_costs
    losses = np.zeros(len(held_out))
    for column, positive in enumerate(task.positives):
        losses += SquaredHinge().value(held_out[:, column] * task.signs(positive)) @ costs
    scores = task.fold_scores(held_out.swapaxes(1, 2))
    # Small tables tie often; the held-out loss then prefers the one with the clearer margins.
    merits = list(zip(scores.mean(axis=1).round(12).tolist(), (-losses).tolist(), strict=True))
    if by_loss:
        merits = [(loss, score) for score, loss in merits]
    best = merits.index(max(merits))
    return Ranking(scores, best, merits[best], float(losses.min()), held_out[best].T.copy())


def useful_axes(gram: Floats, Cs: Sequence[float]) -> tuple[Floats | None, list[int]]:
    """An orthonormal basis, strongest direction first, and how much of it matters at each C.

    The penalty ‖w‖² is the same in any orthonormal basis. A direction of energy λ gets about 2Cλ
    of the weight that it would get unpenalized, and at small gamma or C few directions get any.
    """
    rounding = 1e-15 * gram.trace()
    floors = _LOST_FRACTION / (2 * np.array(Cs))
    tolerance = max(floors.min() / len(gram), rounding)
    factor, pivots, rank, _ = lapack.dpstrf(gram.T, tol=tolerance, lower=1)
    factor = np.tril(factor[:, : max(rank, 1)])
    energy_from = np.cumsum(np.vecdot(factor.T, factor.T)[::-1])
    widths = np.maximum(1, (energy_from > floors[:, None]).sum(axis=1))
    if widths.mean() > 0.8 * len(gram):  # Turning the features would cost more than it saves.
        return None, [len(gram)] * len(Cs)
    return np.linalg.qr(factor[np.argsort(pivots), : widths.max()]).Q, widths.tolist()


def fit(
    design: Design,
    task: Task,
    C: float,
    start: Floats,
    advance: Callable[[], None],
    columns: Sequence[int] = (),
) -> tuple[Floats, bool]:
    """The minimum on all rows, and whether it was reached.

    The weights are for each positive class, or for those whose places are in `columns`.
    """
    costs = task.row_costs[None]

    def solve(column: int) -> tuple[Floats, bool]:
        signs = task.signs(task.positives[column])
        solver = Newton(design, signs, costs, SquaredHinge(), start[column][None])
        converged = solver.solve(C)
        advance()
        return solver.weights[0], converged

    weights, converged = zip(
        *map_threads(solve, columns or range(len(task.positives))), strict=True
    )
    return np.array(weights), all(converged)
