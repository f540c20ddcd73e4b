"""The reduced SVM's arithmetic on a cluster.

If a worker can hold the rows, each gets them all, and the pieces of work are gammas and folds.
Otherwise the rows are sharded, and all workers share each Newton step.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from veilml.cluster.connection import Cluster, Sent, is_alive
from veilml.cluster.shards import Shards
from veilml.core.arrays import Floats, Ints
from veilml.learn.selection import Path, Task, Walk, best_of, fit, walk
from veilml.learn.svm import sharded
from veilml.learn.svm.design import Design
from veilml.learn.svm.kernels import Kernel
from veilml.learn.svm.reduced import Engine, Reduced, kernel_features, matrix_bytes
from veilml.learn.svm.sharded import Block, Problem

if TYPE_CHECKING:
    from veilml.provider.methods.svm.messages import SvmJob

T = TypeVar("T")
# A worker that holds less than this fraction of the features spends its time making them again.
_LEAST_HELD = 1 / 4
_BLOCK_BYTES = 32 << 20


def engine_for(job: "SvmJob", cluster: Cluster, memory_mb: int) -> Engine:
    room_mb = (cluster.task_bytes >> 20) - job.cost().fixed_mb
    whole = Reduced(job.rows, job.landmarks, job.kernel, job.task, min(memory_mb, room_mb))
    features = 8 * len(job.rows) * (job.first_landmarks + 1)
    if (room_mb << 20) - matrix_bytes(job.first_landmarks, job.task.n_folds) >= (
        _LEAST_HELD * features
    ):
        return _ByGamma(whole, cluster)
    return _ByRows(job, cluster, memory_mb)


class _ByGamma(Engine):
    def __init__(self, whole: Reduced, cluster: Cluster) -> None:
        self._whole, self._sent, self._cluster = whole, Sent(whole), cluster
        # The future of a fit that was begun early, by its gamma, landmarks and C.
        self._begun: dict[tuple[float, int, float], Any] = {}

    def room(self, count: int) -> int:
        return self._whole.room(count)

    def validate(
        self, Cs: Sequence[float], gammas: Sequence[float], count: int, advance: Callable[[], None]
    ) -> list[Path]:
        task = self._whole.task
        threads = self._cluster.threads - sum(not one.done() for one in self._begun.values())
        # Gammas differ much in cost, so a few are split by folds, though each part then makes the
        # features again. Large gammas take longest, so they go first.
        n_parts = min(task.n_folds, threads, math.ceil(3 * threads / len(gammas)))
        pieces = list(product(gammas[::-1], np.array_split(range(task.n_folds), n_parts)))
        works = [partial(_walk, Cs, gamma, count, folds) for gamma, folds in pieces]
        done = self._run(works, advance, len(gammas) * len(Cs) * len(task.positives))
        by_gamma: dict[float, list[tuple[Ints, Any]]] = {gamma: [] for gamma in gammas}
        for (gamma, folds), walked in zip(pieces, done, strict=True):
            by_gamma[gamma].append((folds, walked))
        return [
            parts[0][1] if len(parts) == 1 else best_of(_joined(parts, task), task)
            for parts in by_gamma.values()
        ]

    def expect_fit(self, gamma: float, count: int, C: float, start: Floats) -> None:
        if self._cluster.threads > 1 and len(start) == 1:
            with suppress(CancelledError, OSError):  # A worker has just died.
                work = partial(_fit, gamma, count, C, start, np.arange(1))
                self._begun[gamma, count, C] = self._start(work, self._cluster.threads - 1)

    def fit(
        self, gamma: float, count: int, C: float, start: Floats, advance: Callable[[], None]
    ) -> tuple[Floats, bool]:
        columns = np.array_split(range(len(start)), min(len(start), self._cluster.threads))
        works = [partial(_fit, gamma, count, C, start, some) for some in columns]
        begun = self._begun.get((gamma, count, C))
        weights, converged = zip(*self._run(works, advance, len(start), begun), strict=True)
        return np.vstack(weights), all(converged)

    def _run(
        self,
        works: Sequence[Callable[[Reduced], T]],
        advance: Callable[[], None],
        steps: int,
        begun: Any = None,
    ) -> list[T]:
        def start(work: Callable[[Reduced], T], slot: int) -> Any:
            return begun if is_alive(begun) else self._start(work, slot)

        def count_steps() -> None:
            for _ in next(portions):
                advance()

        portions = iter(np.array_split(range(steps), len(works)))
        return self._cluster.gather([partial(start, work) for work in works], count_steps)

    def _start(self, work: Callable[[Reduced], object], slot: int) -> Any:
        (whole,) = self._cluster.send([self._sent], everywhere=True)
        return self._cluster.submit(work, whole, slot=slot)


def _walk(
    Cs: Sequence[float], gamma: float, count: int, folds: Ints, whole: Reduced
) -> Path | Walk:
    """Ranked if it has all folds; else their rows' scores, and weights on the plain features."""
    held = whole.task.held[folds]
    walked = walk(whole.design(gamma, count), whole.task, Cs, held, lambda: None)
    if len(folds) == whole.task.n_folds:
        return best_of(walked, whole.task)
    weights = walked.weights if walked.axes is None else walked.weights @ walked.axes.T
    return Walk(walked.held_out[:, :, held.any(axis=0)], weights, None, walked.widths)


def _joined(parts: list[tuple[Ints, Walk]], task: Task) -> Walk:
    first = parts[0][1]
    held_out = np.empty((*first.held_out.shape[:2], len(task.folds)))
    for folds, part in parts:
        held_out[:, :, np.isin(task.folds, folds)] = part.held_out
    weights = sharded.add_up([len(folds) / task.n_folds * part.weights for folds, part in parts])
    return Walk(held_out, weights, None, first.widths)


def _fit(
    gamma: float, count: int, C: float, start: Floats, columns: Ints, whole: Reduced
) -> tuple[Floats, bool]:
    return fit(whole.design(gamma, count), whole.task, C, start, lambda: None, columns.tolist())


class _ByRows(Engine):
    def __init__(self, job: "SvmJob", cluster: Cluster, memory_mb: int) -> None:
        self._job, self._cluster, self._cap = job, cluster, min(memory_mb << 20, cluster.task_bytes)
        count = max(cluster.threads, math.ceil(4 * job.rows.nbytes / cluster.task_bytes))
        size = math.ceil(len(job.rows) / count)
        runs = (slice(start, start + size) for start in range(0, len(job.rows), size))
        whole = Block(job.rows, job.labels, job.folds, job.row_weights)
        self._pieces = [Sent(whole.on(rows)) for rows in runs]

    def room(self, count: int) -> int:
        # A worker holds its own part of the terms while it merges those of others.
        return self._cap - 2 * matrix_bytes(count, self._job.task.n_folds)

    def validate(
        self, Cs: Sequence[float], gammas: Sequence[float], count: int, advance: Callable[[], None]
    ) -> list[Path]:
        walks = (sharded.walk(*self._problem(gamma, count), Cs, advance) for gamma in gammas)
        return [best_of(walk, self._job.task) for walk in walks]

    def fit(
        self, gamma: float, count: int, C: float, start: Floats, advance: Callable[[], None]
    ) -> tuple[Floats, bool]:
        return sharded.fit(*self._problem(gamma, count), C, start, advance)

    def _problem(self, gamma: float, count: int) -> tuple[Shards[Block], Problem]:
        job, cluster = self._job, self._cluster
        needed = job.rows.nbytes + 8 * len(job.rows) * (count + 1)
        hold = needed < cluster.threads * (cluster.task_bytes - self._cap + self.room(count))
        read = partial(_features, job.landmarks[:count], job.kernel, gamma)
        problem = Problem(Design.of, count + 1, job.class_costs, n_folds=job.task.n_folds)
        return Shards(cluster, self._pieces, read, hold), problem


def _features(landmarks: Floats, kernel: Kernel, gamma: float, piece: Block) -> Iterator[Block]:
    size = max(1, _BLOCK_BYTES // (8 * max(len(landmarks), 50)))
    for start in range(0, len(piece.labels), size):
        block = piece.on(slice(start, start + size))
        yield block._replace(values=kernel_features(block.values, landmarks, kernel, gamma))
