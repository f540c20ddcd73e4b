"""The search of one SVM job, on this machine or on a cluster."""

from typing import TYPE_CHECKING

from veilml.cluster.connection import Cluster
from veilml.core import progress
from veilml.learn.deadline import Deadline
from veilml.learn.svm.adaptive import AdaptiveSearch, local_trials
from veilml.learn.svm.reduced import Engine, Outcome, Reduced, ReducedSearch
from veilml.provider.methods.svm.cluster_search import engine_for

if TYPE_CHECKING:
    from veilml.provider.methods.svm.messages import SvmJob


def search(job: "SvmJob", memory_mb: int, scheduler: str | None) -> Outcome:
    if job.adaptive:
        problem = job.adaptive_problem
        return AdaptiveSearch(
            problem, local_trials(job.rows, problem), memory_mb, Deadline(job.seconds)
        ).run()
    if scheduler is None:
        return _run(job, Reduced(job.rows, job.landmarks, job.kernel, job.task, memory_mb))
    progress.report("Waiting for the cluster", 0, 0)
    with Cluster(scheduler) as cluster:
        return _run(job, engine_for(job, cluster, memory_mb))


def _run(job: "SvmJob", engine: Engine) -> Outcome:
    reduced = ReducedSearch(engine, job.task, len(job.landmarks), Deadline(job.seconds))
    return reduced.run(job.Cs, job.gammas, job.first_landmarks)
