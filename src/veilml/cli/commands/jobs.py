"""jobs list, show, fetch, append, cancel and delete."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from veilml.cli.options import (
    AsJson,
    Connecting,
    Missing,
    Output,
    Reading,
    TablePath,
    check_outputs,
)
from veilml.cli.output import finish, print_json, print_table, report
from veilml.core.errors import VeilError

if TYPE_CHECKING:
    from veilml.provider.client import Remote
    from veilml.provider.status import Status

JobId = Annotated[str, Argument(metavar="ID", help="As `veilml jobs list` shows it.")]
KeyPath = Annotated[Path, Option(help="The key that was written with the job.")]


@dataclass(frozen=True)
class Where(Connecting):
    provider: Annotated[
        str | None, Option(metavar="URL", envvar="VEILML_PROVIDER", help="The provider.")
    ] = None

    def connect(self) -> AbstractContextManager["Remote"]:
        from veilml.provider.client import connect

        if self.provider is None:
            raise BadParameter("Pass --provider URL, or set VEILML_PROVIDER.")
        return connect(self.to(self.provider))


def list_jobs(where: Where, as_json: AsJson = False) -> None:
    """List your jobs, oldest first."""
    with where.connect() as remote:
        jobs = remote.jobs()
    if as_json:
        print_json([job.model_dump(mode="json") for job in jobs])
        return
    rows = ((j.id, j.state, f"{j.rows:,}", f"{j.created:%F %T %Z}", _progress(j)) for j in jobs)
    print_table(("Id", "State", "Rows", "Created", "Progress"), rows)


def show(job: JobId, where: Where, as_json: AsJson = False) -> None:
    """Show a job's state and progress."""
    with where.connect() as remote:
        _report(remote.status(job), as_json)


def fetch(job: JobId, key: KeyPath, output: Output, where: Where, as_json: AsJson = False) -> None:
    """Wait for a job, check its result, and write the model.

    The job stays with the provider until you delete it, or it expires.
    """
    from veilml.core import container
    from veilml.outsource.key import KEYS
    from veilml.outsource.remote import fetch as fetch_result
    from veilml.outsource.svm import masking

    check_outputs([output], [key])
    secret = container.read(KEYS, key)
    with where.connect() as remote:
        result = fetch_result(remote, job, secret)
    finish(masking.unmask(result, secret), output, as_json, rows=len(result.outcome.held_out))


def append(
    *,
    job: JobId,
    table: TablePath,
    key: KeyPath,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Wait, and write the new model here.")
    ] = None,
    label: Annotated[
        str | None, Option(metavar="COL", help="The class column, which must be the job's.")
    ] = None,
    group: Annotated[
        str | None, Option(metavar="COL", help="Added rows that share this column share a fold.")
    ] = None,
    missing: Missing = None,
    where: Where,
    reading: Reading,
    as_json: AsJson = False,
) -> None:
    """Add a table's rows to a job, and train again."""
    from veilml.core import container
    from veilml.net.client import InDoubt
    from veilml.outsource.key import KEYS
    from veilml.outsource.remote import fetch as fetch_result
    from veilml.outsource.svm import masking
    from veilml.outsource.svm.appending import mask_more
    from veilml.tables.training import Roles, read_training

    check_outputs([output], [table, key])
    secret = container.read(KEYS, key)
    if secret.interface.schema is None:
        raise VeilError(f"{key} has no schema by which to read a table.")
    schema = secret.interface.schema.also_missing(missing or ())
    data = read_training(table, reading.dialect(), Roles(label, group), schema)
    with where.connect() as remote:
        before = remote.status(job).rows
        added = mask_more(data.features, data.labels, secret, remote.limits.upload_mb, data.groups)
        try:
            status = remote.append(job, container.encode(added))
        except InDoubt as error:
            raise VeilError(
                f"{error} The rows may have arrived. Append them again only if `veilml jobs show` "
                f"still has {before:,} rows in a minute."
            ) from None
        if output is None:
            _report(status, as_json)
            return
        try:
            result = fetch_result(remote, job, secret, added)
        except VeilError as error:
            raise VeilError(f"{error} The rows were sent, so do not append them again.") from None
    finish(masking.unmask(result, secret), output, as_json, rows=len(result.outcome.held_out))


def cancel(job: JobId, where: Where, as_json: AsJson = False) -> None:
    """Stop a job. Its rows stay until you delete it."""
    with where.connect() as remote:
        _report(remote.cancel(job), as_json)


def delete(job: JobId, where: Where, as_json: AsJson = False) -> None:
    """Stop a job, and remove its rows and its result."""
    with where.connect() as remote:
        found = remote.status(job)  # A mistyped id must not pass for a deleted job.
        remote.delete(job)
    report({"id": found.id, "state": "deleted"}, None, as_json)


def _progress(job: "Status") -> str:
    return job.stage + f", {job.done:,} of {job.total:,}" * bool(job.total)


def _report(job: "Status", as_json: bool) -> None:
    facts = job.model_dump(mode="json")
    if not as_json:
        facts |= {"stage": _progress(job) or None, "done": None, "total": None}
    report(facts, None, as_json)


COMMANDS: dict[str, Callable[..., None]] = {
    "list": list_jobs,
    "show": show,
    "fetch": fetch,
    "append": append,
    "cancel": cancel,
    "delete": delete,
}
