"""The operator's list of the only servers that its provider talks to."""

import re
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from veilml.core.container import first_problem
from veilml.core.errors import VeilError
from veilml.net.address import checked_public_key
from veilml.tables.io.toml import read_toml

M = TypeVar("M", bound=BaseModel)
VERSION = 1
_ADDRESS = re.compile(r"(?:[A-Za-z0-9][A-Za-z0-9_.-]*|\[[0-9A-Fa-f:.]+\]):([0-9]{1,5})")


def _checked_address(address: str) -> str:
    match = _ADDRESS.fullmatch(address)
    if not match or not 0 < int(match[1]) <= 65535:
        raise VeilError("Expected a host and its peer port, such as east.example:8751.")
    return address.lower()


class Peer(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    address: Annotated[str, AfterValidator(_checked_address)]
    public_key: Annotated[str, AfterValidator(checked_public_key)]


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    peers: dict[str, Peer] = Field(min_length=2)


def read_checked(layout: type[M], path: Path, what: str) -> M:
    try:
        return layout.model_validate(read_toml(path, what, VERSION))
    except ValidationError as error:
        raise VeilError(f"{path}: {first_problem(error)}.") from None


def read_peers(path: Path) -> dict[str, Peer]:
    """By their public keys."""
    peers = list(read_checked(_File, path, "file of peers").peers.values())
    by_key = {peer.public_key: peer for peer in peers}
    if not len(peers) == len(by_key) == len({peer.address for peer in peers}):
        raise VeilError(f"{path}: two peers have one address or one key. Each needs its own.")
    return by_key
