"""serve."""

import logging
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from typer import Option

from veilml.cli.options import DATA, Data, Listening, Scheduler
from veilml.cli.output import note
from veilml.core import defaults
from veilml.core.errors import VeilError

if TYPE_CHECKING:
    from veilml.provider.limits import Limits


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
    data: Data = DATA,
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
    from veilml.provider.server.app import create_app
    from veilml.provider.server.service import open_service, require_a_token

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
