"""serve, and tokens add, list and remove."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from veilml.cli.options import AsJson, Scheduler
from veilml.cli.output import note, print_json, print_table, report
from veilml.core import defaults
from veilml.core.errors import VeilError

if TYPE_CHECKING:
    from veilml.provider.accounts import Tokens
    from veilml.provider.limits import Limits

Data = Annotated[Path, Option(metavar="DIR", help="The provider's folder for jobs and tokens.")]
Name = Annotated[str, Argument(metavar="NAME", help="The user's name. Jobs belong to it.")]
_DATA = Path(defaults.DATA_FOLDER)


@dataclass(frozen=True)
class Listening:
    host: Annotated[
        str, Option(help="Any but a loopback address needs a token, and TLS or --behind-proxy.")
    ] = "127.0.0.1"
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = defaults.PORT
    tls_cert: Annotated[
        Path | None, Option(metavar="FILE", help="The certificate and its chain, as PEM.")
    ] = None
    tls_key: Annotated[Path | None, Option(metavar="FILE", help="Its private key, as PEM.")] = None
    behind_proxy: Annotated[
        bool, Option("--behind-proxy", help="A proxy in front of this server does the TLS.")
    ] = False


@dataclass(frozen=True)
class Limiting:
    max_upload_mb: Annotated[int, Option(min=1, help="The size of one upload.")] = (
        defaults.MAX_UPLOAD_MB
    )
    max_grid_cells: Annotated[int, Option(min=1, help="A job's values of C times its gammas.")] = (
        defaults.MAX_GRID_CELLS
    )
    max_landmarks: Annotated[
        int, Option(min=1, max=defaults.MAX_LANDMARKS, help="A job's landmarks, spare ones too.")
    ] = defaults.MAX_LANDMARKS
    max_queue: Annotated[int, Option(min=1, help="One token's queued and running jobs.")] = (
        defaults.MAX_QUEUE
    )
    memory_mb: Annotated[int, Option(min=1, help="The memory of one job.")] = defaults.MEMORY_MB
    retention_hours: Annotated[float, Option(help="How long a job is kept after its end.")] = (
        defaults.RETENTION_HOURS
    )

    def limits(self) -> "Limits":
        from veilml.provider.limits import Limits

        if not 0 < self.retention_hours <= 1e6:
            raise VeilError("--retention-hours must be above 0, and at most 1,000,000.")
        return Limits(**{name.removeprefix("max_"): value for name, value in vars(self).items()})


def serve(
    *,
    listening: Listening,
    data: Data = _DATA,
    scheduler: Scheduler = None,
    parallel: Annotated[int, Option(min=1, max=256, help="The jobs that run at a time.")] = 1,
    limiting: Limiting,
) -> None:
    """Run a provider, which solves jobs sent over HTTP.

    It accepts the tokens from `veilml tokens add`, and the one in VEILML_TOKEN.
    """
    from veilml.cluster.connection import Cluster, ClusterDown
    from veilml.net.access import TOKEN_VARIABLE, is_issued, token_from_environment
    from veilml.net.server import Endpoint
    from veilml.provider.app import create_app
    from veilml.provider.service import open_service, require_a_token

    token, endpoint = token_from_environment(), Endpoint(**vars(listening))
    limits = limiting.limits()
    if token and is_issued(token):  # It stays its user's, and `tokens remove` still revokes it.
        token = None
    if token is None and not endpoint.is_local:
        require_a_token(data)
    if scheduler is not None:
        try:  # A mistyped address shows now, and not at the first job.
            Cluster(scheduler).close()
        except ClusterDown as error:
            note(f"{error} Jobs will wait until then.", "Warning")
    with endpoint.listen() as listener:
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
        logging.getLogger("veilml").setLevel(logging.INFO)
        with open_service(data, limits, token, endpoint.is_local, parallel, scheduler) as service:
            if service.gate.is_open:
                note(
                    "There is no token, so every user of this machine can use this provider. "
                    f"Set {TOKEN_VARIABLE}, or run `veilml tokens add NAME`."
                )
            note(f"Jobs are kept in {data.resolve()}.")
            app = create_app(service)
            print(f"Listening on {endpoint.url(listener)}", flush=True)
            endpoint.serve(app, listener)


def add_token(name: Name, data: Data = _DATA, as_json: AsJson = False) -> None:
    """Make a token and print it. Only its hash is stored."""
    with _tokens(data, create=True) as tokens:
        token = tokens.add(name)
    if as_json:
        print_json({"name": name, "token": token})
    else:
        print(token)
    note(f"Give this to {name}, to set as VEILML_TOKEN. It cannot be shown again.")


def list_tokens(data: Data = _DATA, as_json: AsJson = False) -> None:
    """List the tokens' names."""
    with _tokens(data) as tokens:
        created = tokens.created().items()
    if as_json:
        print_json([{"name": name, "created": f"{at:%FT%TZ}"} for name, at in created])
    else:
        print_table(("Name", "Created"), ((name, f"{at:%F %T %Z}") for name, at in created))


def remove_token(name: Name, data: Data = _DATA, as_json: AsJson = False) -> None:
    """Revoke a token, at once. Its jobs stay until they expire."""
    with _tokens(data) as tokens:
        tokens.remove(name)
    report({"removed": name}, None, as_json)


@contextmanager
def _tokens(data: Path, create: bool = False) -> Iterator["Tokens"]:
    import sqlite3

    from veilml.provider.accounts import Tokens
    from veilml.provider.database import FILE_NAME, Database

    if not create and not (data / FILE_NAME).exists():
        raise VeilError(f"{data} is not a provider's folder. Pass --data as for `veilml serve`.")
    try:
        with Database(data) as database:
            yield Tokens(database)
    except sqlite3.OperationalError as error:
        raise VeilError(f"Cannot write to {data}: {error}.") from None


TOKEN_COMMANDS: dict[str, Callable[..., None]] = {
    "add": add_token,
    "list": list_tokens,
    "remove": remove_token,
}
