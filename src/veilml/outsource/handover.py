"""Outsourcing in three steps, with no network: mask, solve and unmask."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from veilml.core import container, defaults
from veilml.core.errors import VeilError, check_count
from veilml.core.files import PathLike, atomic_write, together
from veilml.core.guarantee import Guarantee
from veilml.core.notebook import summary_html
from veilml.core.outputs import check_outputs
from veilml.models.model import Model
from veilml.outsource import remote
from veilml.outsource.base import check_result, key_types, make_model
from veilml.outsource.request import Request, check_paths, warn_of_weak_seed
from veilml.provider.methods.base import Job, JobResult
from veilml.provider.methods.kinds import JOBS, RESULTS


@dataclass(frozen=True, eq=False, repr=False)
class MaskedJob:
    """The result of `mask`. It holds a key, so it cannot be pickled.

    Attributes
    ----------
    job
        What the provider gets, for `solve`.
    key
        What the owner keeps, for `unmask`. With the job it reconstructs every row.
    guarantee : Guarantee
        What the job reveals to the provider.
    """

    job: Job
    key: Any

    @property
    def guarantee(self) -> Guarantee:
        return self.job.guarantee

    def describe(self) -> dict[str, Any]:
        """The job's facts, as `inspect` gives them."""
        return self.job.describe()

    def __repr__(self) -> str:
        return f"<veilml job and its key: guarantee {self.guarantee.kind}>"

    def _repr_html_(self) -> str:
        return summary_html("Masked job", self.describe(), self.guarantee)


def mask(
    table: Any,
    *,
    method: str = defaults.OUTSOURCE_METHOD,
    output: PathLike | None = None,
    key: PathLike | None = None,
    **options: Any,
) -> MaskedJob:
    """Mask a table into a job and a key, as `veilml mask` does.

    Parameters
    ----------
    table : path, or pandas or polars DataFrame
        The rows, with their class column.
    method : {"svm", "boost", "geometric"}, default="svm"
        As for `train_outsourced`.
    output : path, optional
        Write the job here, for the provider.
    key : path, optional
        Write the key here. Keep it from the provider. A key is never overwritten.
    **options
        `label`, `schema`, the other columns' roles, the method's options and how to read a file,
        as for `train_outsourced`.

    Returns
    -------
    MaskedJob
    """
    request = Request.of(table, method, options)
    request.check_one_provider()
    check_paths(output, key, request.inputs)
    rows, settings = request.read()
    (job,), secret = request.method.prepare(rows, settings)
    warn_of_weak_seed(settings)
    if output is not None or key is not None:
        job_file = container.encode(job)
        secret = remote.bound_to(secret, job_file)
        with together():
            if key is not None:
                container.write(secret, key)
            if output is not None:
                with atomic_write(Path(output)) as stream:
                    stream.write(job_file)
    return MaskedJob(job, secret)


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
    opened: Job = _open(job, JOBS)
    result = opened.solve(int(memory_mb), scheduler)
    if output is not None:
        container.write(result, output)
    return result


def unmask(
    result: JobResult | PathLike,
    key: Any,
    *,
    job: Job | PathLike | None = None,
    output: PathLike | None = None,
) -> Model:
    """Turn a result and its key into a model, as `veilml unmask` does.

    Parameters
    ----------
    result : JobResult or path
        From `solve`.
    key : path, or the `key` of a MaskedJob
        The key that was made with the job.
    job : path, or the `job` of a MaskedJob, optional
        Check that the result solves this job. Without it, the provider is trusted.
    output : path, optional
        Write the model here too.

    Returns
    -------
    Model
    """
    check_outputs([output], [result, key, job])
    solved = _open(result, RESULTS)
    secret = open_key(key)
    if isinstance(job, str | os.PathLike):
        check_result(remote.read_own_job(Path(job), secret, str(job)), solved)
    elif job is not None:
        check_result(_open(job, JOBS), solved)
    model = make_model([solved], secret)
    if output is not None:
        container.write(model, output)
    return model


def open_key(key: Any) -> Any:
    return _open(key, key_types())


def _open(given: Any, types: tuple[type[Any], ...]) -> Any:
    """A record of one of these types, from itself or its file."""
    if isinstance(given, str | os.PathLike):
        return container.read(types, given)
    if isinstance(given, types):
        return given
    kind = types[0].KIND
    message = f"`{kind}` must be a {kind} or the path of one, not a {type(given).__name__}."
    if isinstance(given, MaskedJob) and hasattr(given, kind):
        message += f" Pass its attribute .{kind}."
    raise VeilError(message)
