"""A provider's key and peers, and its part in a job on shares."""

import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from veilml.core import container, progress
from veilml.core.errors import VeilError, check_count, is_within, warn
from veilml.core.threads import serial_blas
from veilml.crypto.party_key import PartyKey
from veilml.crypto.sharing.wire import Role
from veilml.net.peers import QUEUED_FRAMES, open_wire
from veilml.net.peers_file import Peer, read_peers
from veilml.provider.limits import Shape
from veilml.provider.methods.shares.messages import KeptModel, SharesJob
from veilml.provider.methods.shares.recording import run_recorded
from veilml.provider.methods.shares.terms import QueryTerms
from veilml.provider.server.models import Models
from veilml.provider.status import Peering

NO_PEERS = (
    "This provider has no peers, so it takes no jobs on shares. Its operator must start it with a "
    "key and a file of peers."
)


@dataclass(frozen=True)
class Outcome:
    """What a job's process hands back."""

    result: bytes
    # The id and the file of a share to keep. It is stored only if the job counts as done.
    kept: tuple[str, bytes] | None = None
    sent_bytes: int = 0


@dataclass
class _Keeper:
    models: Models
    kept: tuple[str, bytes] | None = None

    def keep(self, model: KeptModel) -> None:
        self.kept = model.terms.id, container.encode(model)

    def use(self, query: QueryTerms) -> KeptModel:
        return self.models.use(query)


@dataclass(frozen=True)
class Station:
    """A key cannot be pickled, so each job's process reads it from its file."""

    key_file: Path
    public_key: str
    address: str
    peers: dict[str, Peer]
    timeout: float
    # Where the view of the latest job is written, for an audit.
    record_view: Path | None = None

    @classmethod
    def of(cls, key: Path, peers: Path, host: str, port: int, timeout: float) -> Self:
        check_count("peer_port", port, 1, 65535)
        if not is_within(timeout, 1, 86_400):
            raise VeilError("`peer_timeout` must be from 1 to 86,400 seconds.")
        public_key = container.read(PartyKey, key).public
        listed = read_peers(peers)
        own = listed.pop(public_key, None)  # So that all operators can use one file.
        if own and int(own.address.rpartition(":")[2]) != port:
            warn(
                f"{peers} lists this provider at {own.address}, but its `peer_port` is {port}. "
                "Unless that address is forwarded to this port, its peers cannot reach it."
            )
        return cls(key.resolve(), public_key, _free_address(host, port), listed, float(timeout))

    def describe(self) -> Peering:
        return Peering(public_key=self.public_key, peers=list(self.peers), timeout=self.timeout)

    def peers_of(self, shape: Shape) -> dict[Role, Peer]:
        """A job names servers by their keys alone, so it cannot choose where this one connects."""
        assert shape.role is not None
        ours = Role(shape.role)
        if shape.servers[ours] != self.public_key:
            raise VeilError(f"This job is for another server: {ours.title} has another key.")
        others = {role: shape.servers[role] for role in Role if role is not ours}
        for role, key in others.items():
            if key not in self.peers:
                raise VeilError(f"The key of {role.title} is not among this provider's peers.")
        return {role: self.peers[key] for role, key in others.items()}

    def play(self, job: SharesJob, models: Models) -> Outcome:
        shape = job.cost()
        role = Role(job.role)
        peers = self.peers_of(shape)
        if job.training:
            models.check_is_new(job.id)
        key = container.read(PartyKey, self.key_file, "The provider's key")
        keeper = _Keeper(models)
        # A frame holds 1 MB, and no message is larger than the job's memory.
        room = QUEUED_FRAMES if role is Role.DEALER else QUEUED_FRAMES + shape.fixed_mb
        # A and the dealer wait only for B, who may be waiting for the one at fault. So B gives up
        # first, and names that one.
        timeout = self.timeout if role is Role.B else 1.25 * self.timeout
        with open_wire(key, self.address, role, peers, self.peers, timeout, room) as wire:
            wire.meet(job.terms.digest)
            progress.report("Opening the shares", 0, 0)
            with serial_blas():
                result = run_recorded(job, key, wire, keeper, self.record_view)
            wire.part()
        return Outcome(container.encode(result), keeper.kept, wire.sent_bytes)


def _free_address(host: str, port: int) -> str:
    """Only a running job listens there, so a port in use would otherwise show at the first job."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=family) as trial:
            number = trial.getsockname()[0]
    except OSError as error:
        raise VeilError(
            f"Cannot listen for peers on {host}:{port}: {error.strerror}. Pass another `peer_port`."
        ) from None
    return f"[{number}]:{port}" if ":" in number else f"{number}:{port}"
