"""The owner's file of the three providers, and the rules that keep their roles apart."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

import httpx
from pydantic import BaseModel, ConfigDict

from veilml.core import defaults
from veilml.core.errors import VeilError
from veilml.crypto.sharing.wire import Role
from veilml.net.access import token_from_environment
from veilml.net.address import Provider
from veilml.net.peers_file import read_checked


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    url: str
    token_env: str
    ca: str | None = None
    public_key: str | None = None
    timeout: float = defaults.TIMEOUT_SECONDS
    retry_for: float | None = None


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    a: _Entry
    b: _Entry
    dealer: _Entry


def read_providers(path: Path) -> list[Provider]:
    """In the order of their roles. A `ca` is found from the file's own folder."""
    providers = []
    for name, entry in read_checked(_File, path, "file of providers"):
        ca = path.parent / entry.ca if entry.ca else None
        try:
            providers.append(Provider(**entry.model_dump(exclude={"ca"}), ca=ca))
        except VeilError as error:
            raise VeilError(f"{path}: {name}: {error}") from None
    return providers


def check_apart(providers: Sequence[Provider]) -> None:
    fix = "Any two servers together can read the table, so each role needs its own."
    _check_differ([_address(provider.url) for provider in providers], "address", fix)
    check_keys_differ([provider.public_key for provider in providers])
    fix = (
        "Each could then act as you at the other. Give each provider its own token, in a variable "
        "of its own, and name that as token_env."
    )
    variables = [provider.token_env for provider in providers]
    _check_differ(variables, "token", fix)
    _check_differ([token_from_environment(variable) for variable in variables], "token", fix)


def check_keys_differ(keys: Sequence[str | None]) -> None:
    fix = "Whoever holds it can read the table, so each role needs its own."
    _check_differ(keys, "key", fix)


def _check_differ(values: Sequence[object], what: str, fix: str) -> None:
    for first, second in combinations(Role, 2):
        if values[first] is not None and values[first] == values[second]:
            raise VeilError(f"There is one {what} for {first.title} and {second.title}. {fix}")


def _address(text: str) -> tuple[str, int]:
    url = httpx.URL(text)
    host = "127.0.0.1" if url.host == "localhost" else url.host.rstrip(".")
    return host, url.port or (443 if url.scheme == "https" else 80)
