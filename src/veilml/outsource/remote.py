"""Getting a job solved by a provider at a URL, and believing the result only after a check."""

import hmac
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from veilml.core import container
from veilml.core.errors import VeilError
from veilml.models.model import Model
from veilml.net.client import InDoubt
from veilml.outsource.appending import tag_of, with_added_classes
from veilml.outsource.base import check_result
from veilml.outsource.handover import bound_to, read_own_job
from veilml.provider.client import Remote
from veilml.provider.methods.base import Job, JobResult
from veilml.provider.methods.supplements import Supplement
from veilml.provider.status import Status


class Fetched(NamedTuple):
    status: Status
    result: JobResult
    rows: int  # Those that the result was checked against, whatever the status says.
    key: Any  # It knows the classes of any added rows too.


@contextmanager
def submitted(remote: Remote, job: Job) -> Iterator[str]:
    """Gives the job's id. No key is kept, so the job is deleted however the block ends."""
    job_id = remote.submit(container.encode(job)).id
    try:
        yield job_id
    finally:
        with suppress(VeilError):  # The provider's retention time covers a failure here.
            remote.delete(job_id, retry_for=5)


def write_only_copy(model: Model, path: Path) -> None:
    """For a model whose key was not kept. If `path` fails, it goes to the temporary folder."""
    try:
        container.write(model, path)
    except (OSError, VeilError) as error:
        cause = f"Cannot write {path}: {error.strerror}." if isinstance(error, OSError) else error
        try:
            spare = Path(tempfile.mkdtemp(prefix="veilml-"), path.name)
            container.write(model, spare)
        except OSError:
            raise VeilError(
                f"{cause} The temporary folder is full too, so the model is lost. With a "
                "`key`, a job stays with the provider, and can be fetched again."
            ) from None
        raise VeilError(f"{cause} The model is in {spare} instead. Move it from there.") from None


def hand_over(remote: Remote, job: Job, key: Any, key_path: Path) -> Status:
    """The key is written first, so that no job is ever accepted whose key is lost."""
    job_file = container.encode(job)
    container.write(bound_to(key, job_file), key_path)
    try:
        return remote.submit(job_file)
    except InDoubt as error:
        raise VeilError(
            f"{error} The key {key_path} is kept, in case the job arrived: "
            "see `veilml.Connection.list`."
        ) from None
    except VeilError:
        key_path.unlink()
        raise


def awaited(remote: Remote, job_id: str) -> JobResult:
    """The result, not yet checked."""
    remote.wait(job_id)
    return remote.result(job_id)


def collect(remote: Remote, job_id: str, job: Job) -> JobResult:
    result = awaited(remote, job_id)
    check_result(job, result)
    return result


def fetch(remote: Remote, job_id: str, key: Any, latest: Supplement | None = None) -> Fetched:
    """The owner kept no rows, so they are fetched back, and the key proves them to be its own."""
    job = read_own_job(remote.upload(job_id, 0), key, "The provider's copy of this job")
    supplements: dict[str, Supplement] = {}
    status = remote.wait(job_id)
    for number in range(1, status.uploads):
        added = container.read(Supplement, remote.upload(job_id, number), "The provider's answer")
        if not hmac.compare_digest(added.tag.encode(), tag_of(added, key).encode()):
            raise VeilError("The provider's job has added rows that this key did not mask.")
        supplements[added.tag] = added
    if latest and latest.tag not in supplements:
        raise VeilError("The provider has left out the added rows. No model was made.")
    whole = job.extended(supplements.values())
    if supplements:
        key = with_added_classes(key, whole)
    return Fetched(status, collect(remote, job_id, whole), whole.cost().rows, key)
