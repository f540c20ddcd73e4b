"""The adaptive search's trials on a cluster.

A trial is one gamma and one number of landmarks. Each is a task on a worker that holds the rows.
Many rows are sharded instead: the workers make the sums, and this machine solves for the weights.
A trial whose matrices fit no worker runs here, so that the workers' size never changes the result.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from veilml.cluster.connection import Cluster, Sent
from veilml.cluster.shards import FAN_IN, Shards
from veilml.core.arrays import Floats
from veilml.learn.svm.adaptive import Problem, Trial, local_trials, memory_bytes, run_trial
from veilml.learn.svm.least_squares import Rows, Sums
from veilml.provider.methods.svm.indefinite import refusing_indefinite

# A shard of fewer rows takes about as long to send its sums as to make them.
_LEAST_SHARD_ROWS = 10_000


class ClusterTrials:
    """`fixed_mb` is what the rows and their scores take, and `memory_mb` the cap beyond that."""

    def __init__(
        self, rows: Floats, problem: Problem, cluster: Cluster, fixed_mb: int, memory_mb: int
    ) -> None:
        self._problem = problem
        self._cluster = cluster
        self._fixed_bytes = fixed_mb << 20
        self._cap_bytes = memory_mb << 20
        self._here = local_trials(rows, problem)
        self._whole = Sent((Rows(rows, problem.balanced_task), problem))
        for_speed = min(cluster.threads, len(rows) // _LEAST_SHARD_ROWS)
        for_memory = math.ceil(4 * rows.nbytes / cluster.task_bytes)
        self._n_shards = min(len(rows), max(for_speed, for_memory))
        size = math.ceil(len(rows) / self._n_shards)
        positions = np.arange(len(rows))
        runs = (slice(start, start + size) for start in range(0, len(rows), size))
        pieces = [Sent(Rows(rows[run], problem.balanced_task.on(positions[run]))) for run in runs]
        self._sharded = _ShardedRows(Shards(cluster, pieces, _as_one_block))

    def __call__(self, gammas: Sequence[float], count: int, C: float) -> list[Trial]:
        fits_whole = self._fits_whole(count)
        if self._fits_sharded(count) and (self._n_shards > len(gammas) or not fits_whole):
            return [run_trial(self._sharded, self._problem, gamma, count, C) for gamma in gammas]
        if not fits_whole:
            return self._here(gammas, count, C)
        return self._cluster.gather([partial(self._start, gamma, count, C) for gamma in gammas])

    def _fits_whole(self, count: int) -> bool:
        matrices = memory_bytes(count, self._problem.task.n_folds)
        return self._fixed_bytes + matrices <= self._cluster.task_bytes

    def _fits_sharded(self, count: int) -> bool:
        """A worker merges several shards' sums, and this machine holds two copies on receipt."""
        sums = 8 * self._problem.task.n_folds * (count + 1) ** 2
        merging = (min(self._n_shards, FAN_IN) + 2) * sums
        return merging <= 0.75 * self._cluster.task_bytes and 2 * sums <= self._cap_bytes

    def _start(self, gamma: float, count: int, C: float, slot: int) -> object:
        (whole,) = self._cluster.send([self._whole], everywhere=True)
        return self._cluster.submit(partial(_trial, gamma, count, C), whole, slot=slot)


@dataclass(frozen=True)
class _ShardedRows:
    shards: Shards[Rows]

    def sums(self, landmarks: Floats, gamma: float, n_folds: int) -> Sums:
        work = partial(Rows.sums, landmarks=landmarks, gamma=gamma, n_folds=n_folds)
        return self.shards.reduce(work, _added)

    def held_out(self, landmarks: Floats, gamma: float, weights: Floats) -> Floats:
        work = partial(Rows.held_out, landmarks=landmarks, gamma=gamma, weights=weights)
        return self.shards.reduce(work, partial(np.concatenate, axis=1))


def _trial(gamma: float, count: int, C: float, whole: tuple[Rows, Problem]) -> Trial:
    rows, problem = whole
    with refusing_indefinite():
        return run_trial(rows, problem, gamma, count, C)


def _added(parts: Sequence[Sums]) -> Sums:
    return sum(parts[1:], parts[0])


def _as_one_block(piece: Rows) -> list[Rows]:
    return [piece]
