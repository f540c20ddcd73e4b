"""The provider's work on one job."""

from veilml.cluster.connection import Cluster
from veilml.core import defaults, progress
from veilml.provider.cluster_search import engine_for
from veilml.provider.messages import Job, Result
from veilml.svm.reduced import Engine, Reduced, ReducedSearch


def solve(job: Job, memory_mb: int = defaults.MEMORY_MB, scheduler: str | None = None) -> Result:
    if scheduler is None:
        return _search(job, Reduced(job.rows, job.landmarks, job.kernel, job.task, memory_mb))
    progress.report("Waiting for the cluster", 0, 0)
    with Cluster(scheduler) as cluster:
        return _search(job, engine_for(job, cluster, memory_mb))


def _search(job: Job, engine: Engine) -> Result:
    search = ReducedSearch(engine, job.task, len(job.landmarks))
    return Result(job.guarantee, job.id, search.run(job.Cs, job.gammas, job.first_landmarks))
