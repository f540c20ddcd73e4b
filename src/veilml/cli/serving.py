"""serve."""

from typing import Annotated

from typer import Option

from veilml.cli.options import MemoryMb
from veilml.cli.output import note
from veilml.core import defaults


def serve(
    host: Annotated[str, Option(help="A loopback address.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = defaults.PORT,
    memory_mb: MemoryMb = defaults.MEMORY_MB,
) -> None:
    """Run a provider, which solves jobs sent over HTTP.

    Clients must send the token in VEILML_TOKEN.
    """
    from veilml.net import server
    from veilml.net.access import TOKEN_VARIABLE, token_from_environment
    from veilml.provider.routes import create_app

    token = token_from_environment()

    def announce(url: str) -> None:
        if token is None:
            note(
                f"{TOKEN_VARIABLE} is not set, so every user of this machine can use this provider."
            )
        print(f"Listening on {url}", flush=True)

    server.serve(create_app(token, memory_mb), host, port, announce)
