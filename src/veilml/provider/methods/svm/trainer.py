"""The search of one SVM job, on this machine or on a cluster."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from veilml.cluster.connection import Cluster
from veilml.core import progress
from veilml.learn.deadline import Deadline
from veilml.learn.svm.adaptive import AdaptiveSearch, Trial, local_trials
from veilml.learn.svm.reduced import Outcome, Reduced, ReducedSearch
from veilml.provider.methods.svm.cluster_search import engine_for
from veilml.provider.methods.svm.cluster_trials import ClusterTrials
from veilml.provider.methods.svm.indefinite import refusing_indefinite

if TYPE_CHECKING:
    from veilml.provider.methods.svm.messages import SvmJob


def search(job: "SvmJob", memory_mb: int, scheduler: str | None) -> Outcome:
    run = _adaptive_search if job.adaptive else _grid_search
    if scheduler is None:
        return run(job, memory_mb, None)
    progress.report("Waiting for the cluster", 0, 0)
    with Cluster(scheduler) as cluster:
        return run(job, memory_mb, cluster)


def _grid_search(job: "SvmJob", memory_mb: int, cluster: Cluster | None) -> Outcome:
    engine = (
        Reduced(job.rows, job.landmarks, job.kernel, job.task, memory_mb)
        if cluster is None
        else engine_for(job, cluster, memory_mb)
    )
    reduced = ReducedSearch(engine, job.task, len(job.landmarks), Deadline(job.seconds))
    return reduced.run(job.Cs, job.gammas, job.first_landmarks)


def _adaptive_search(job: "SvmJob", memory_mb: int, cluster: Cluster | None) -> Outcome:
    problem = job.adaptive_problem
    run_trials = (
        local_trials(job.rows, problem)
        if cluster is None
        else ClusterTrials(job.rows, problem, cluster, job.cost().fixed_mb, memory_mb)
    )
    tried: Counter[int] = Counter()

    def run_and_report(gammas: Sequence[float], count: int, C: float) -> list[Trial]:
        """The steps are the job's gammas. The climb mostly stops before it has tried all."""
        stage = f"Searching with {count:,} landmarks"
        progress.report(stage, tried[count], len(job.gammas))
        trials = run_trials(gammas, count, C)
        tried[count] += len(gammas)
        progress.report(stage, tried[count], len(job.gammas))
        return trials

    with refusing_indefinite():
        return AdaptiveSearch(problem, run_and_report, memory_mb, Deadline(job.seconds)).run()
