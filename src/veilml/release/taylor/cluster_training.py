"""Training on Taylor features with the rows on a cluster. The workers see the rows in the clear."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from veilml.cluster.shards import Shards
from veilml.core import progress
from veilml.core.arrays import Floats, Ints, Matrix
from veilml.core.errors import VeilError, check_limit
from veilml.core.randomness import generator
from veilml.core.threads import serial_blas
from veilml.learn.deadline import Deadline
from veilml.learn.folds import check_fold_count, costs_of_counts
from veilml.learn.metrics import positive_classes
from veilml.learn.selection import Task
from veilml.learn.svm import sharded
from veilml.learn.svm.reduced import matrix_bytes
from veilml.learn.svm.sharded import Block, Problem
from veilml.learn.taylor.design import TaylorDesign
from veilml.learn.taylor.expansion import Expansion, check_size
from veilml.learn.taylor.monomials import count_monomials
from veilml.learn.taylor.solver import Solution, solve
from veilml.models.interface import Interface
from veilml.models.model import Model, check_threshold
from veilml.models.scaling import Scaling
from veilml.release import guarantees, leakage
from veilml.release.taylor.cluster_table import ClusterTable
from veilml.release.taylor.layout import Layout, Whole
from veilml.release.taylor.settings import TaylorSettings
from veilml.release.taylor.training import FADED, Trainer, Trial, warn_if_faded
from veilml.tables.training import check_class_counts

MAX_FEATURES = 10_000
# A search is scored on so many held-out scores at most.
_SCORES = 20_000_000
# The support vectors' values that are fetched to look for leaks. The first number settles the leak
# rule for MAX_FEATURES weights; pairs of categories, from degree 3, need all of them.
RULE_VALUES, _PAIR_VALUES = 50_000, 1_000_000


def train_on_cluster(table: ClusterTable, interface: Interface, settings: TaylorSettings) -> Model:
    n_classes = len(interface.classes)
    rng = generator(settings.random_state)
    n_scores = len(positive_classes(n_classes))
    check_threshold(settings.threshold, n_classes)
    check_size(interface.n_features, int(settings.degree), n_scores)
    check_fold_count(settings.cv)
    shards, counts = table.open(settings.cv, int(rng.integers(2**63)))
    check_class_counts(table.sample.schema, counts)
    costs = costs_of_counts(settings.class_weight, interface.classes, counts)
    stride = math.ceil(table.n_rows * n_scores * len(settings.grid(1.0)[0]) / _SCORES)
    labels, folds = table.sample.labels, np.zeros_like(table.sample.labels)
    if settings.cross_validates:
        labels, folds = shards.reduce(partial(_scored_rows, stride), np.hstack)
        if len(np.unique(folds)) < settings.cv:
            raise VeilError(f"Too few rows or groups for {settings.cv} folds. Lower `cv`.")
    task = Task(labels, folds, costs, settings.reported_scoring)
    with serial_blas():
        deadline = Deadline(settings.seconds)
        model, _ = _ClusterTrainer(
            table.sample.features, task, settings, rng, interface, deadline, table, shards, stride
        ).run()
    if settings.degree > 2:
        model = replace(model, guarantee=model.guarantee.revealing(guarantees.PAIRS_ON_CLUSTER))
    return model


@dataclass(frozen=True, eq=False)
class _ClusterTrainer(Trainer):
    """`X` is the sample, and `task` has the rows on which a search is scored."""

    table: ClusterTable
    shards: Shards[Block]
    stride: int

    @cached_property
    def _whole(self) -> Whole:
        return Whole(self.X, self.settings.scales_robustly(self.interface))

    def search(
        self, shared: Layout | None, Cs: Sequence[float], gammas: Sequence[float], likely: float
    ) -> list[Trial]:
        steps = len(gammas) * len(Cs) * len(self.task.positives)
        advance = progress.stage("Cross-validating", steps)

        def try_gamma(gamma: float) -> Trial:
            problem, _ = self._problem(Expansion(self.settings.degree, gamma), self.task.n_folds)
            path = sharded.walk(self.shards, problem, Cs, advance, self.stride)
            return Trial(gamma, Cs, self.settings.rank(path.held_out, self.task))

        return self.try_in_time(try_gamma, gammas, likely)

    def fit(
        self, layout: Layout, expansion: Expansion, C: float, kept: Ints | None
    ) -> tuple[list[Solution], list[leakage.Support]]:
        advance = progress.stage("Fitting", len(self.task.positives))
        problem, used = self._problem(expansion, 0)
        X = layout.piece(0, expansion.gamma).X
        labels = self.table.sample.labels
        # From the sample's solution, a few passes over all rows are enough.
        task = replace(self.task, labels=labels, folds=np.zeros_like(labels))
        rough = solve(X, task, expansion, C, lambda: None)
        start = np.column_stack([rough.weights[:, used], rough.biases])
        weights, converged = sharded.fit(self.shards, problem, C, start, advance)
        progress.report("Checking for leaks", 0, 0)
        lengths = expansion.lengths(X)
        warn_if_faded(int(np.sum(lengths < FADED)), len(X), expansion.gamma)
        floors = FADED * (rough.supports * lengths).max(axis=1)
        supports = [
            self._support(one_class, expansion, row, floor)
            for one_class, row, floor in zip(problem.each_class(), weights, floors, strict=True)
        ]
        every = np.zeros_like(rough.weights)
        every[:, used] = weights[:, :-1]
        return [Solution(every, weights[:, -1], rough.supports, converged)], supports

    def _problem(self, expansion: Expansion, n_folds: int) -> tuple[Problem, Ints]:
        """On the features that are not zero in every row, and which those are."""
        scaling = self._whole.scaling(expansion.gamma)
        used = TaylorDesign(scaling.apply(self.X), expansion).used
        self._check_width(len(used), n_folds)
        if len(used) < count_monomials(self.X.shape[1], expansion.degree):
            used = self.shards.reduce(partial(_used, scaling, expansion), _union)
            self._check_width(len(used), n_folds)
        featurize = partial(_design, scaling, expansion, used)
        return Problem(featurize, len(used) + 1, self.task.class_costs, n_folds=n_folds), used

    def _check_width(self, count: int, n_folds: int) -> None:
        fix = "Lower `degree`, or `drop` columns."
        check_limit("Taylor features on a cluster", count, MAX_FEATURES, fix)
        needed, room = 2 * matrix_bytes(count, max(1, n_folds)), self.table.cluster.task_bytes
        if needed > room:
            raise VeilError(
                f"{count:,} Taylor features need workers with {needed / room:.1f} times as much "
                f"memory for each thread. Raise their --memory-limit. Or: {fix}"
            )

    def _support(
        self, problem: Problem, expansion: Expansion, weights: Floats, floor: float
    ) -> leakage.Support:
        scaling = self._whole.scaling(expansion.gamma)
        most = (_PAIR_VALUES if expansion.degree > 2 else RULE_VALUES) // self.X.shape[1]

        def support_vectors(block: Block) -> Floats:
            signs = np.where(block.labels == problem.positive, 1.0, -1.0)
            inside = signs * problem.featurize(block.values).scores(weights[None])[0] < 1
            rows = scaling.apply(block.values[inside])
            return leakage.witnesses(rows[expansion.lengths(rows) > floor], most)

        rows = self.shards.reduce(
            support_vectors, lambda parts: leakage.witnesses(np.vstack(parts), most)
        )
        # Among some of the support vectors, many pairs would only seem rare.
        degree = expansion.degree if len(rows) < most else 2
        return leakage.measure(rows, np.ones((1, len(rows)), dtype=bool), degree)[0]


def _scored_rows(stride: int, block: Block) -> Ints:
    return np.array([block.labels[::stride], block.folds[::stride]])


def _design(scaling: Scaling, expansion: Expansion, used: Ints, X: Matrix) -> TaylorDesign:
    return TaylorDesign(scaling.apply(X), expansion, used)


def _used(scaling: Scaling, expansion: Expansion, block: Block) -> Ints:
    return TaylorDesign(scaling.apply(block.values), expansion).used


def _union(parts: Sequence[Ints]) -> Ints:
    return np.unique(np.concatenate(parts))
