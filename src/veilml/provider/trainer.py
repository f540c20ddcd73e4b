"""The provider's work on one job."""

from veilml.core import defaults
from veilml.provider.messages import Job, Result
from veilml.svm.reduced import ReducedSearch
from veilml.svm.search import Task


def solve(job: Job, memory_mb: int = defaults.MEMORY_MB) -> Result:
    task = Task(job.labels, job.folds, job.class_costs, job.scoring)
    search = ReducedSearch(job.rows, job.landmarks, job.kernel, task, memory_mb)
    return Result(job.guarantee, job.id, search.run(job.Cs, job.gammas, job.first_landmarks))
