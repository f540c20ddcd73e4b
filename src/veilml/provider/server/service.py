"""A provider put together from its parts, for as long as it runs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import filelock

from veilml.core.errors import VeilError
from veilml.net.access import TOKEN_VARIABLE
from veilml.provider.limits import Limits
from veilml.provider.server import isolation, tasks
from veilml.provider.server.accounts import Gate, Tokens
from veilml.provider.server.database import FILE_NAME, Database
from veilml.provider.server.folder import Folder
from veilml.provider.server.peering import Station
from veilml.provider.server.runner import Runner
from veilml.provider.server.store import Store


@dataclass(frozen=True)
class Service:
    store: Store
    runner: Runner
    gate: Gate


def require_a_token(data: Path) -> None:
    if (data / FILE_NAME).exists():
        with Database(data) as database:
            if Tokens(database).created():
                return
    raise VeilError(
        "A provider that other machines can reach needs a token. Make one with "
        f"`veilml.TokenStore.add` for `data={str(data)!r}`, or set {TOKEN_VARIABLE}."
    )


@contextmanager
def open_service(
    data: Path,
    limits: Limits,
    token: str | None,
    is_local: bool,
    parallel: int,
    scheduler: str | None,
    station: Station | None = None,
) -> Iterator[Service]:
    modules = [tasks.__name__, "veilml.crypto.seal.polynomial"]
    if scheduler:
        modules.append("distributed")
    isolation.preload(modules)  # A module whose extra is not installed is skipped.
    with ExitStack() as stack:
        database = stack.enter_context(Database(data))
        try:
            stack.enter_context(filelock.FileLock(data / "provider.lock", timeout=2))
        except filelock.Timeout:
            raise VeilError(f"Another provider is using {data}. Pass another `data`.") from None
        store = Store(database, Folder(data), limits)
        store.recover()
        runner = stack.enter_context(Runner(store, parallel, scheduler, station))
        yield Service(store, runner, Gate(database, token, is_local))
