"""The Newton method of `newton`, for rows that lie in blocks on other machines.

The objective is the same, and G, r and the loss are sums over the rows. So a step sends the weights
to each block, and adds up the parts that come back. A block keeps nothing between steps: from the
weights before and after, it finds its rows that moved. So any part can be computed again anywhere.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from veilml.core.arrays import Bools, Floats, Ints, Matrix
from veilml.learn.metrics import positive_classes
from veilml.learn.selection import SEARCH_STEPS, SEARCH_TOLERANCE, Walk, useful_axes
from veilml.learn.svm.design import Features
from veilml.learn.svm.losses import SquaredHinge
from veilml.learn.svm.newton import find_moves
from veilml.learn.svm.quadratic import Quadratics

T = TypeVar("T")
_LOSS = SquaredHinge()
# A pass over the rows is costly, so one pass tries all these fractions of a step that overshot.
_LENGTHS = np.append(0, 2.0 ** np.arange(-22, 1))
_ZOOMS = 6


class Block(NamedTuple):
    values: Matrix
    labels: Ints
    folds: Ints
    row_weights: Floats | None = None

    def on(self, rows: slice) -> "Block":
        weights = None if self.row_weights is None else self.row_weights[rows]
        return Block(self.values[rows], self.labels[rows], self.folds[rows], weights)


class Shards(Protocol):
    def reduce(self, work: Callable[[Block], T], merge: Callable[[Sequence[T]], T]) -> T:
        """Merge what `work` gives for each block, in their order. Neither may change its input."""


class Terms(NamedTuple):
    """By problem: what to add to G and r, the loss, and the rows that moved."""

    gram: Floats
    linear: Floats
    losses: Floats
    surprise: Floats
    moved: Floats


@dataclass(frozen=True, eq=False)
class Problem:
    """One class against the rest: on all rows or, with `n_folds`, once without each fold."""

    featurize: Callable[[Matrix], Features]
    width: int
    class_costs: Floats
    positive: int = 1
    n_folds: int = 0

    def each_class(self) -> list["Problem"]:
        return [
            replace(self, positive=positive) for positive in positive_classes(len(self.class_costs))
        ]

    def terms(self, assumed: Floats | None, weights: Floats, block: Block) -> Terms:
        """What changes from the `assumed` weights, or from no rows at all, to `weights`."""
        design, signs, costs = self._open(block)
        both = weights if assumed is None else np.vstack([weights, assumed])
        margins, before = np.split(signs * design.scores(both), [len(weights)])
        counted = (costs > 0).view(np.int8)
        pieces = _LOSS.piece(margins) * counted
        old = np.zeros_like(pieces) if assumed is None else _LOSS.piece(before) * counted
        gram, linear = np.zeros((*weights.shape, self.width)), np.zeros(weights.shape)
        surprise = np.zeros(len(weights))
        if moves := find_moves(_LOSS, costs, old, pieces):
            moves.add_to(gram, linear, design, signs)
            surprise = moves.surprise(margins)
        losses = np.vecdot(costs, _LOSS.value(margins))
        return Terms(gram, linear, losses, surprise, (pieces != old).sum(axis=1, dtype=np.float64))

    def losses_along(self, weights: Floats, step: Floats, lengths: Floats, block: Block) -> Floats:
        """By length and problem, as `lengths` is."""
        design, signs, costs = self._open(block)
        margins, shift = np.split(signs * design.scores(np.vstack([weights, step])), 2)
        moved = (margins + length[:, None] * shift for length in lengths)
        return np.array([np.vecdot(costs, _LOSS.value(trial)) for trial in moved])

    def held_out(self, path: Floats, stride: int, block: Block) -> Floats:
        """From weights by C and fold, the scores of every `stride`th row, by C."""
        design, folds = self.featurize(block.values[::stride]), block.folds[None, ::stride]
        return np.vstack([np.take_along_axis(design.scores(point), folds, 0) for point in path])

    def _open(self, block: Block) -> tuple[Features, Floats, Floats]:
        costs = self.class_costs[block.labels][None]
        if block.row_weights is not None:
            costs = costs * block.row_weights
        if self.n_folds:
            costs = costs * (block.folds != np.arange(self.n_folds)[:, None])
        signs = np.where(block.labels == self.positive, 1.0, -1.0)
        return self.featurize(block.values), signs, costs


class Sums(Protocol):
    """What `Problem` gives for a block, added up over all of them."""

    def terms(self, assumed: Floats | None, weights: Floats) -> Terms: ...

    def losses_along(self, weights: Floats, step: Floats, lengths: Floats) -> Floats: ...


@dataclass(frozen=True)
class ShardSums:
    shards: Shards
    problem: Problem

    def terms(self, assumed: Floats | None, weights: Floats) -> Terms:
        return self.shards.reduce(partial(self.problem.terms, assumed, weights), _add_terms)

    def losses_along(self, weights: Floats, step: Floats, lengths: Floats) -> Floats:
        return self.shards.reduce(
            partial(self.problem.losses_along, weights, step, lengths), add_up
        )


class ShardedNewton:
    def __init__(self, sums: Sums, start: Floats) -> None:
        self._sums, self.weights = sums, start
        terms = sums.terms(None, start)
        self.quadratics = Quadratics(np.array(terms.gram), np.array(terms.linear))
        self._losses = terms.losses

    def solve(self, C: float, tolerance: float = 0.0, max_steps: int = 500) -> bool:
        """As `Newton.solve`."""
        live = np.ones(len(self.weights), dtype=bool)
        for _ in range(max_steps):
            last, value = self.weights, _objective(C, self.weights, self._losses)
            terms = self._move_to(self.quadratics.minima(C, last, live, last.shape[1]))
            new_value = _objective(C, self.weights, self._losses)
            live &= (terms.moved > 0) & (C * terms.surprise > tolerance * new_value)
            if (overshot := live & (new_value >= value)).any():
                self._step_back(C, last, overshot)
                # If no shorter step helps either, only rounding is left.
                live &= _objective(C, self.weights, self._losses) < value
            if not live.any():
                return True
        return False

    def _move_to(self, weights: Floats) -> Terms:
        terms = self._sums.terms(self.weights, weights)
        self.quadratics.gram += terms.gram
        self.quadratics.linear += terms.linear
        self.weights, self._losses = weights, terms.losses
        return terms

    def _step_back(self, C: float, last: Floats, overshot: Bools) -> None:
        """Stop a little past the minimum along the step.

        Short of it, the rows that spoiled the step are not yet in G, and would spoil the next.
        """
        step, problems = self.weights - last, np.arange(len(last))
        lengths = np.outer(_LENGTHS, np.ones(len(last)))
        for zoom in range(_ZOOMS):
            losses = self._sums.losses_along(last, step, lengths)
            values = _objective(C, last + lengths[:, :, None] * step, losses)
            if not zoom:
                start = values[0]
            best = values.argmin(axis=0)
            before, after = np.maximum(best - 1, 0), np.minimum(best + 1, len(lengths) - 1)
            near = start - values[after, problems] > (start - values[best, problems]) / 2
            chosen = lengths[np.where(near, after, best), problems]
            if near[overshot].all():
                break
            lengths = np.linspace(lengths[before, problems], lengths[after, problems], len(lengths))
        self._move_to(np.where(overshot[:, None], last + chosen[:, None] * step, self.weights))


def walk(
    shards: Shards,
    problem: Problem,
    Cs: Sequence[float],
    advance: Callable[[], None],
    stride: int = 1,
) -> Walk:
    """As `selection.walk`. Only every `stride`th row of a block has its held-out scores fetched."""
    held_out, weights, widths = [], [], list[int]()
    for one in problem.each_class():
        start = np.zeros((one.n_folds, one.width))
        solver, path = ShardedNewton(ShardSums(shards, one), start), []
        if not widths:  # At the start, each row is in all matrices but one.
            upper = np.triu(solver.quadratics.gram.sum(axis=0)) / (2 * (problem.n_folds - 1))
            widths = useful_axes(upper + np.triu(upper, 1).T, Cs)[1]
        for C in Cs:
            solver.solve(C, SEARCH_TOLERANCE, SEARCH_STEPS)
            path.append(solver.weights)
            advance()
        held_out.append(shards.reduce(partial(one.held_out, np.array(path), stride), np.hstack))
        weights.append(np.mean(path, axis=1))
    return Walk(np.stack(held_out, axis=1), np.stack(weights, axis=1), None, widths)


def fit(
    shards: Shards, problem: Problem, C: float, start: Floats, advance: Callable[[], None]
) -> tuple[Floats, bool]:
    """As `search.fit`."""
    weights, converged = [], True
    for one, first in zip(problem.each_class(), start, strict=True):
        solver = ShardedNewton(ShardSums(shards, replace(one, n_folds=0)), first[None])
        converged &= solver.solve(C)
        weights.append(solver.weights[0])
        advance()
    return np.array(weights), converged


def add_up(parts: Sequence[Floats]) -> Floats:
    return reduce(np.add, parts)


def _add_terms(parts: Sequence[Terms]) -> Terms:
    return Terms(*map(add_up, zip(*parts, strict=True)))


def _objective(C: float, weights: Floats, losses: Floats) -> Floats:
    return np.asarray(0.5 * np.vecdot(weights, weights) + C * losses)
