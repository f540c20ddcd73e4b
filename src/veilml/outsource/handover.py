"""The owner's steps of a hand-over by file: mask and unmask."""

import hashlib
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from veilml.core import container, defaults
from veilml.core.errors import VeilError
from veilml.core.files import PathLike, atomic_write, together
from veilml.core.guarantee import Guarantee
from veilml.core.notebook import summary_html
from veilml.core.outputs import check_outputs
from veilml.models.model import Model
from veilml.outsource.base import check_result, key_types, make_model
from veilml.outsource.request import Request, check_paths, warn_of_weak_seed
from veilml.provider.methods.base import Job, JobResult
from veilml.provider.methods.kinds import JOBS, RESULTS, open_record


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
        secret = bound_to(secret, job_file)
        with together():
            if key is not None:
                container.write(secret, key)
            if output is not None:
                with atomic_write(Path(output)) as stream:
                    stream.write(job_file)
    return MaskedJob(job, secret)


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
    solved = open_record(result, RESULTS)
    secret = open_key(key)
    if isinstance(job, str | os.PathLike):
        check_result(read_own_job(Path(job), secret, str(job)), solved)
    elif job is not None:
        check_result(open_record(job, JOBS), solved)
    model = make_model([solved], secret)
    if output is not None:
        container.write(model, output)
    return model


def open_key(key: Any) -> Any:
    return open_record(key, key_types())


def bound_to(key: Any, job_file: bytes) -> Any:
    """The key with the digest by which it knows a true copy of its job."""
    return replace(key, job_digest=hashlib.sha256(job_file).hexdigest())


def read_own_job(path: Path, key: Any, name: str) -> Job:
    job: Job = container.read(JOBS, path, name)
    if job.id != key.job_id:
        raise VeilError(
            "This is the wrong key: it belongs to another job. "
            "Use the key that was written with this one."
        )
    with path.open("rb") as file:
        if key.job_digest not in (None, hashlib.file_digest(file, "sha256").hexdigest()):
            raise VeilError(f"{name} is not the file that was masked: it has been altered.")
    return job
