"""The provider's work on one job or query."""

import numpy as np

from veilml.cluster.connection import Cluster
from veilml.core import defaults, progress
from veilml.core.arrays import Bools
from veilml.core.errors import VeilError, warn
from veilml.learn.boosting import boost
from veilml.learn.svm.reduced import Engine, Reduced, ReducedSearch
from veilml.provider.methods.boost import BoostJob, BoostResult
from veilml.provider.methods.ckks import EncryptedQuery
from veilml.provider.methods.kinds import AnyJob, AnyQuery, AnyReply, AnyResult
from veilml.provider.methods.svm.cluster_search import engine_for
from veilml.provider.methods.svm.messages import SvmJob, SvmResult
from veilml.provider.methods.svm.queries import Reply


def solve(
    job: AnyJob, memory_mb: int = defaults.MEMORY_MB, scheduler: str | None = None
) -> AnyResult:
    if isinstance(job, BoostJob):
        if scheduler is not None:
            warn("Boosting takes one round after another, so it runs here and not on the cluster.")
        return _boost(job, memory_mb)
    if scheduler is None:
        return _search(job, Reduced(job.rows, job.landmarks, job.kernel, job.task, memory_mb))
    progress.report("Waiting for the cluster", 0, 0)
    with Cluster(scheduler) as cluster:
        return _search(job, engine_for(job, cluster, memory_mb))


def answer(query: AnyQuery) -> AnyReply:
    if isinstance(query, EncryptedQuery):
        return query.answer()
    if not np.isfinite(scores := query.scores()).all():
        raise VeilError("The values in a row are too large to score.")
    return Reply(query.guarantee, scores)


def _boost(job: BoostJob, memory_mb: int) -> BoostResult:
    def ask(rows: slice) -> Bools:
        return job.queries.answers(job.rows[rows])

    outcome = boost(ask, len(job.queries), job.task, job.rounds, memory_mb)
    return BoostResult(job.guarantee, job.id, outcome)


def _search(job: SvmJob, engine: Engine) -> SvmResult:
    search = ReducedSearch(engine, job.task, len(job.landmarks))
    return SvmResult(job.guarantee, job.id, search.run(job.Cs, job.gammas, job.first_landmarks))
