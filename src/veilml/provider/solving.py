"""The provider's step of a hand-over by file."""

from veilml.core import container, defaults
from veilml.core.errors import check_count
from veilml.core.files import PathLike
from veilml.core.outputs import check_outputs
from veilml.provider.methods.base import Job, JobResult
from veilml.provider.methods.kinds import JOBS, open_record


def solve(
    job: Job | PathLike,
    *,
    output: PathLike | None = None,
    memory_mb: int = defaults.MEMORY_MB,
    scheduler: str | None = None,
) -> JobResult:
    """Solve a job, as `veilml solve` does. This is the provider's step, and takes no key.

    Parameters
    ----------
    job : path, or the `job` of a MaskedJob
        The job to solve.
    output : path, optional
        Write the result here too.
    memory_mb : int, default=2048
        The cap on the solver's memory.
    scheduler : str, optional
        The address of a Dask scheduler to work on.

    Returns
    -------
    JobResult
    """
    check_count("memory_mb", memory_mb)
    check_outputs([output], [job])
    opened: Job = open_record(job, JOBS)
    result = opened.solve(int(memory_mb), scheduler)
    if output is not None:
        container.write(result, output)
    return result
