"""Jobs that stay with a provider: sending, following, fetching and changing them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, Unpack

from veilml.core import container, defaults
from veilml.core.errors import VeilError
from veilml.core.files import PathLike
from veilml.core.guarantee import Guarantee
from veilml.core.notebook import summary_html
from veilml.core.outputs import check_outputs
from veilml.models.model import Model
from veilml.net.address import Provider
from veilml.net.client import InDoubt
from veilml.outsource import remote
from veilml.outsource.appending import mask_more
from veilml.outsource.base import make_model
from veilml.outsource.handover import open_key
from veilml.outsource.request import Request, check_paths
from veilml.outsource.training import Venue, prepare
from veilml.provider import client as routes
from veilml.provider.status import JobList, Status
from veilml.tables.io.dialect import Dialect, ReadOptions
from veilml.tables.source import as_names
from veilml.tables.training import Roles, read_training


@dataclass(frozen=True, eq=False, repr=False)
class DetachedJob:
    """The result of a connection's `submit`, `fetch` and `append`.

    Attributes
    ----------
    id : str
        What the provider calls the job.
    status : JobStatus
        What the provider last said of it.
    guarantee : Guarantee
        The model's guarantee if there is a model, and else that of what was sent.
    model : Model or None
        None if the call did not wait for the job to end.
    rows : int or None
        The number of rows that the model was checked against. Compare it with what you sent.
    """

    status: Status
    guarantee: Guarantee
    model: Model | None = None
    rows: int | None = None

    @property
    def id(self) -> str:
        return self.status.id

    def __repr__(self) -> str:
        return f"<veilml job {self.id}: {self.status.state}>"

    def _repr_html_(self) -> str:
        facts = {"id": self.id, "state": self.status.state, "rows": self.rows}
        if self.model is not None:
            facts |= self.model.describe()
        return summary_html("Job", facts, self.guarantee)


def connect(provider: str | Provider) -> "Connection":
    """Reach your jobs at a provider, as the `veilml jobs` commands do.

    Parameters
    ----------
    provider : str or Provider
        The provider's URL, or that with the connection's settings. The token comes from
        VEILML_TOKEN, or the provider's `token_env`.

    Returns
    -------
    Connection
    """
    return Connection(Provider.of(provider))


@dataclass(frozen=True)
class Connection:
    """Your jobs at one provider, from `connect`.

    Each call connects anew, so there is nothing to close, though ``with`` works too. A method's
    `job` is the job's id, its `JobStatus` or its `DetachedJob`.

    Attributes
    ----------
    provider : Provider
    """

    provider: Provider

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        return None

    def submit(
        self, table: Any, *, key: PathLike, method: str = defaults.OUTSOURCE_METHOD, **options: Any
    ) -> DetachedJob:
        """Mask a table, upload it and return, as `veilml outsource --detach` does.

        Parameters
        ----------
        table : path, or pandas or polars DataFrame
            The rows, with their class column.
        key : path
            Write the key here. `fetch` and `append` need it.
        method, **options
            As for `mask`.

        Returns
        -------
        DetachedJob
        """
        if key is None:
            raise VeilError("A detached job needs `key`, to unmask the result later.")
        request = Request.of(table, method, options)
        request.check_one_provider()
        check_paths(None, key, [*request.inputs, self.provider.authorities])
        rows, settings = request.read()
        jobs, secret = prepare(request.method, rows, settings, Venue.of(self.provider))
        with routes.connect(self.provider) as client:
            (job,), secret = request.method.within(jobs, secret, [client.limits])
            return DetachedJob(remote.hand_over(client, job, secret, Path(key)), job.guarantee)

    def list(self) -> JobList:
        """Your jobs, oldest first, as a list of `JobStatus`."""
        with routes.connect(self.provider) as client:
            return JobList(client.jobs())

    def show(self, job: str | Status | DetachedJob) -> Status:
        """A job's state and progress, as a `JobStatus`."""
        with routes.connect(self.provider) as client:
            return client.status(_id_of(job))

    def fetch(
        self, job: str | Status | DetachedJob, *, key: Any, output: PathLike | None = None
    ) -> DetachedJob:
        """Wait for a job, check its result, and make the model. The job stays with the provider.

        Parameters
        ----------
        job : str, JobStatus or DetachedJob
            The job.
        key : path
            The key that was written with it.
        output : path, optional
            Write the model here too.

        Returns
        -------
        DetachedJob
            With its `model`.
        """
        check_outputs([output], [key, self.provider.authorities])
        secret = open_key(key)
        with routes.connect(self.provider) as client:
            fetched = remote.fetch(client, _id_of(job), secret)
        return _finished(fetched, output)

    def append(
        self,
        job: str | Status | DetachedJob,
        table: Any,
        *,
        key: Any,
        output: PathLike | None = None,
        wait: bool = False,
        label: str | None = None,
        group: str | None = None,
        missing: str | Iterable[str] | None = None,
        **options: Unpack[ReadOptions],
    ) -> DetachedJob:
        """Add a table's rows to a job, and train again. This cannot be undone.

        Parameters
        ----------
        job : str, JobStatus or DetachedJob
            The job.
        table : path, or pandas or polars DataFrame
            The rows to add, with the columns of the first table.
        key : path
            The key that was written with the job.
        output : path, optional
            Wait, and write the new model here.
        wait : bool, default=False
            Wait for the new model, also without `output`.
        label : str, optional
            The class column, which must be the job's.
        group : str, optional
            Added rows with the same value in this column share a fold.
        missing : str or list of str, optional
            More words that mean no value.
        **options
            How to read a file, as for `read_table`.

        Returns
        -------
        DetachedJob
        """
        job_id = _id_of(job)
        check_outputs([output], [table, key, self.provider.authorities])
        secret = open_key(key)
        if secret.interface.schema is None:
            raise VeilError(f"{key} has no schema by which to read a table.")
        schema = secret.interface.schema.also_missing(as_names(missing))
        roles = Roles.of(label, group, None, None, None)
        data = read_training(table, Dialect.from_options(options), roles, schema, keep_missing=True)
        rows = secret.interface.encoded(data.features)
        with routes.connect(self.provider) as client:
            before = client.status(job_id).rows
            limit_mb = client.limits.upload_mb
            added = mask_more(rows, data.labels, secret, limit_mb, data.groups)
            try:
                status = client.append(job_id, container.encode(added))
            except InDoubt as error:
                raise VeilError(
                    f"{error} The rows may have arrived. Append them again only if "
                    f"`veilml.Connection.show` still has {before:,} rows in a minute."
                ) from None
            if output is None and not wait:
                return DetachedJob(status, added.guarantee)
            try:
                fetched = remote.fetch(client, job_id, secret, added)
            except VeilError as error:
                message = f"{error} The rows were sent, so do not append them again."
                raise VeilError(message) from None
        return _finished(fetched, output)

    def cancel(self, job: str | Status | DetachedJob) -> Status:
        """Stop a job, and return its `JobStatus`. Its rows stay until you delete it."""
        with routes.connect(self.provider) as client:
            return client.cancel(_id_of(job))

    def delete(self, job: str | Status | DetachedJob) -> Status:
        """Stop a job, and remove its rows and its result. Returns its last `JobStatus`."""
        with routes.connect(self.provider) as client:
            status = client.status(_id_of(job))  # A mistyped id must not pass for a deleted job.
            client.delete(_id_of(job))
        return status


def _id_of(job: object) -> str:
    return job.id if isinstance(job, Status | DetachedJob) else str(job)


def _finished(fetched: remote.Fetched, output: PathLike | None) -> DetachedJob:
    model = make_model([fetched.result], fetched.key)
    if output is not None:
        container.write(model, output)
    return DetachedJob(fetched.status, model.guarantee, model, fetched.rows)
