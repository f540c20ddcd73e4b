"""outsource, and its three steps: mask, solve and unmask."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from veilml.cli.commands.outsource_options import Masking
from veilml.cli.options import (
    AsJson,
    Columns,
    Connecting,
    MemoryMb,
    Output,
    Reading,
    Scheduler,
    SchemaPath,
    Searching,
    TablePath,
    check_outputs,
)
from veilml.cli.output import finish, note, report
from veilml.core import defaults


def outsource(
    *,
    table: TablePath,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The model to write. Optional with --detach.")
    ] = None,
    provider: Annotated[
        str | None, Option(metavar="URL", help="Where to train. On this machine if not given.")
    ] = None,
    detach: Annotated[
        bool, Option("--detach", help="End after the upload; `veilml jobs fetch` gets the model.")
    ] = False,
    key: Annotated[
        Path | None, Option(help="Write the key here, and leave the job with the provider.")
    ] = None,
    connecting: Connecting,
    columns: Columns,
    schema: SchemaPath = None,
    masking: Masking,
    searching: Searching,
    reading: Reading,
    memory_mb: MemoryMb = defaults.MEMORY_MB,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Train a classifier on a provider, from masked rows.

    The provider's token comes from veilml_TOKEN.
    """
    from veilml.core import container
    from veilml.core.files import check_writable
    from veilml.core.outputs import check_room
    from veilml.outsource import remote
    from veilml.outsource.svm import masking as owner
    from veilml.provider.client import connect
    from veilml.provider.methods.svm import trainer

    mistakes = {
        "Pass --output (-o) with the model's file.": output is None and not detach,
        "--detach needs --key FILE, to unmask the result later.": detach and not key,
        "--detach and --key need --provider. For files, use `veilml mask`.": key and not provider,
        "Pass --provider or --scheduler: a provider has its own cluster.": provider and scheduler,
    }
    for mistake in filter(mistakes.get, mistakes):
        raise BadParameter(mistake)
    masking.check(searching)
    server = None if provider is None else connecting.to(provider)
    if key:
        check_writable(key, secret=True)
    check_outputs([output, key], [table, schema])
    job, secret = masking.mask(columns.read(table, reading, schema), searching)
    if provider or scheduler:
        owner.warn_of_weak_seed(searching.seed)
    kept: dict[str, str] = {}
    if server is None:
        result = trainer.solve(job, memory_mb, scheduler)
    elif key is None:
        assert output is not None
        check_room(output, len(container.encode(secret)))  # A model is about as large.
        with connect(server) as there, remote.solved(there, job) as result:
            model = owner.unmask(result, secret)
            remote.write_only_copy(model, output)
        report({"output": str(output)} | model.describe(), model.guarantee, as_json)
        return
    else:
        with connect(server) as there:
            status = remote.hand_over(there, job, secret, key)
            kept = {"id": status.id, "key": str(key)}
            if detach:
                report(kept | {"state": status.state}, job.guarantee, as_json)
                fetch = ["veilml", "jobs", "fetch", status.id, "--provider", server.url]
                fetch += ["--key", str(key), "-o", str(output or "model.veil")]
                note(f"To get the model: {shlex.join(fetch)}")
                return
            result = remote.collect(there, status.id, job)
    assert output is not None
    finish(owner.unmask(result, secret), output, as_json, **kept)


def mask(
    *,
    table: TablePath,
    output: Output,
    key: Annotated[Path, Option(help="The key file to write. Keep it from the provider.")],
    columns: Columns,
    schema: SchemaPath = None,
    masking: Masking,
    searching: Searching,
    reading: Reading,
    as_json: AsJson = False,
) -> None:
    """Mask a table into a job file and a key."""
    from veilml.core import container
    from veilml.core.files import atomic_write, check_writable, together
    from veilml.outsource.svm.masking import warn_of_weak_seed, write_key

    masking.check(searching)
    check_writable(key, secret=True)
    check_outputs([output, key], [table, schema])
    job, secret = masking.mask(columns.read(table, reading, schema), searching)
    warn_of_weak_seed(searching.seed)
    job_file = container.encode(job)
    with together():
        write_key(secret, job_file, key)
        with atomic_write(output) as stream:
            stream.write(job_file)
    report({"output": str(output), "key": str(key)} | job.describe(), job.guarantee, as_json)


def solve(
    job: Annotated[Path, Argument(metavar="JOB", help="A job file, from `veilml mask`.")],
    output: Output,
    memory_mb: MemoryMb = defaults.MEMORY_MB,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Solve a job file: the provider's step. Takes no key."""
    from veilml.core import container
    from veilml.provider.methods.kinds import JOBS
    from veilml.provider.methods.svm import trainer

    check_outputs([output], [job])
    finish(trainer.solve(container.read(JOBS, job), memory_mb, scheduler), output, as_json)


def unmask(
    result: Annotated[Path, Argument(metavar="RESULT", help="A result, from `veilml solve`.")],
    key: Annotated[Path, Option(help="The key that was written with the job.")],
    output: Output,
    job: Annotated[
        Path | None, Option(help="The job file, to check that the result solves it.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Turn a result and its key into a model."""
    from veilml.core import container
    from veilml.outsource import remote
    from veilml.outsource.key import KEYS
    from veilml.outsource.svm import masking as owner
    from veilml.outsource.svm import verification
    from veilml.provider.methods.kinds import RESULTS

    check_outputs([output], [result, key, job])
    solved, secret = container.read(RESULTS, result), container.read(KEYS, key)
    if job:
        verification.check_result(remote.read_own_job(job, secret, str(job)), solved)
    finish(owner.unmask(solved, secret), output, as_json)
