"""Getting a job solved, by the embedded provider or by one at a URL."""

import tempfile
import time
from contextlib import suppress
from pathlib import Path

from veilml.core import container, progress
from veilml.core.errors import VeilError
from veilml.net.client import Client, printable
from veilml.provider.messages import Job, Result
from veilml.provider.status import Status
from veilml.provider.trainer import solve


def run_job(job: Job, provider: str | None, memory_mb: int) -> Result:
    """`memory_mb` binds the embedded provider; one at a URL has its own cap."""
    if provider is None:
        return solve(job, memory_mb)
    with Client(provider) as client:
        client.request("GET", "/v1/jobs")  # A bad token shows before a long upload, not after.
        status = client.ask(Status, "POST", "/v1/jobs", container.encode(job))
        route = f"/v1/jobs/{status.id}"
        try:
            _wait(client, route)
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "result")
                path.write_bytes(client.request("GET", f"{route}/result"))
                return container.read(Result, path, "The provider's answer")
        finally:
            with suppress(VeilError):  # The masked rows should not outlive their use.
                client.request("DELETE", route)


def _wait(client: Client, route: str) -> None:
    pause = 0.01
    while (status := client.ask(Status, "GET", route)).state in ("queued", "running"):
        progress.report(
            printable(status.stage) or "Waiting for the provider", status.done, status.total
        )
        time.sleep(pause)
        pause = min(1.3 * pause, 0.5)
    progress.report("Done", 1, 1)
    if status.state != "done":
        raise VeilError(
            f"The provider's job ended as {status.state}: {printable(status.error or '')}"
        )
