"""The wire between three servers: ZeroMQ connections, encrypted and authenticated by CURVE.

Each server sends from the one socket that listens on its peer port, and receives over a connection
of its own to each of the others. So each sender has its own bounded queue, and CURVE has proved the
sender's key for every frame in it. The connections last for one run of one job.
"""

import hashlib
import secrets
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import zmq
from zmq.auth.thread import ThreadAuthenticator
from zmq.utils import z85

from veilml.core import progress
from veilml.core.errors import VeilError
from veilml.crypto.party_key import PartyKey
from veilml.crypto.sharing.ring import Shape, Words
from veilml.crypto.sharing.wire import Role
from veilml.net import frames
from veilml.net.peers_file import Peer

# A job's stage until the three have met. The names of those who are missing follow.
MEETING = "Waiting to meet"
QUEUED_FRAMES = 16
_GREETING_MS = 100
_GOODBYE = b"goodbye"


def lost(role: Role, cause: str) -> VeilError:
    return VeilError(f"Lost {role.title}: {cause}.")


def lost_role(error: str) -> Role | None:
    """Whom a job's error names, if it came from `lost`."""
    return next((role for role in Role if error.startswith(f"Lost {role.title}:")), None)


@dataclass(frozen=True)
class _Allowed:
    """Tells the authenticator whose connections to accept."""

    keys: Collection[str]

    def callback(self, domain: str, key: bytes) -> bool:
        return z85.decode(key).hex() in self.keys


class PeerWire:
    """A `Wire`, once `meet` has returned. `sent_bytes` counts its frames, with their headers."""

    def __init__(
        self,
        role: Role,
        peers: Mapping[Role, Peer],
        outgoing: zmq.Socket[bytes],
        incoming: Mapping[Role, zmq.Socket[bytes]],
        monitors: Mapping[Role, zmq.Socket[bytes]],
        timeout: float,
    ) -> None:
        self.sent_bytes = 0
        self._role = role
        self._roles = {_z85(peer.public_key).decode(): other for other, peer in peers.items()}
        self._outgoing = outgoing
        self._incoming = incoming
        self._monitors = monitors
        self._timeout = timeout
        # The connection on which each peer awaits our frames.
        self._routes: dict[Role, bytes] = {}
        self._writers: dict[Role, frames.Writer] = {}
        self._readers: dict[Role, frames.Reader] = {}

    def meet(self, terms: bytes) -> None:
        """Wait, without a limit, until all three run the job whose terms have this digest.

        Each greets the others with the nonces that it knows, its own new one among them. They have
        met when all know the same three, and those name this run in every frame.
        """
        nonces = [frames.NO_NONCE] * len(Role)
        nonces[self._role] = secrets.token_bytes(len(frames.NO_NONCE))
        views: dict[Role, list[bytes]] = {}
        greeted: list[bytes] = []
        due = 0.0
        while missing := [other for other in self._incoming if views.get(other) != nonces]:
            if nonces != greeted or time.monotonic() > due:
                self._tell(terms + b"".join(nonces))
                greeted = list(nonces)
                due = time.monotonic() + _GREETING_MS / 1000
                absent = [other for other in missing if other not in views] or missing
                progress.report(f"{MEETING} {' and '.join(one.title for one in absent)}", 0, 0)
            self._forget_disconnections()
            if note := self._hear(_GREETING_MS):
                sender, route, content = note
                if view := frames.read_greeting(content, terms):
                    views[sender] = view
                    nonces[sender] = view[sender]
                    self._routes[sender] = route
        self._tell(terms + b"".join(nonces))
        self._forget_disconnections()
        run = hashlib.sha256(terms + b"".join(nonces)).digest()
        self._writers = {other: frames.Writer(run) for other in self._incoming}
        self._readers = {other: frames.Reader(run, other.title) for other in self._incoming}

    def send(self, target: Role, words: Words) -> None:
        for frame in self._writers[target].split(words):
            try:
                self._outgoing.send_multipart([self._routes[target], frame.data], copy=False)
            except zmq.Again:
                raise lost(target, f"it read nothing for {self._timeout:g} seconds") from None
            except zmq.ZMQError:
                raise lost(target, "its connection closed") from None
            self.sent_bytes += frame.nbytes

    def receive(self, source: Role, shape: Shape) -> Words:
        return self._readers[source].join(shape, lambda: self._next_frame(source))

    def part(self) -> None:
        """Stay until both peers have read all that they need. Leaving would drop queued frames."""
        self._tell(_GOODBYE)
        staying = dict(self._routes)
        deadline = time.monotonic() + self._timeout
        while staying:
            if time.monotonic() > deadline:
                raise lost(min(staying), f"it did not finish in {self._timeout:g} seconds")
            if note := self._hear(_GREETING_MS):
                sender, route, content = note
                if content == _GOODBYE and staying.get(sender) == route:
                    del staying[sender]
        for socket in self._incoming.values():
            socket.linger = round(1000 * self._timeout)  # Our own goodbye may not have left yet.

    def _next_frame(self, source: Role) -> memoryview:
        socket = self._incoming[source]
        watched = [(socket, zmq.POLLIN), (self._monitors[source], zmq.POLLIN)]
        ready = dict(zmq.zmq_poll(watched, round(1000 * self._timeout)))
        if not ready:
            raise lost(source, f"it sent nothing for {self._timeout:g} seconds")
        if socket not in ready:
            raise lost(source, "its connection closed, or it sent a frame over the size limit")
        frame = socket.recv(copy=False)
        if frame.more:
            raise frames.refusal(source.title, "is malformed")
        return frame.buffer

    def _tell(self, note: bytes) -> None:
        for socket in self._incoming.values():
            with suppress(zmq.Again):  # Greetings pile up for a peer that is busy.
                socket.send(note, zmq.DONTWAIT)

    def _hear(self, milliseconds: int) -> tuple[Role, bytes, bytes] | None:
        """A note's sender, route and content. Listed peers outside this job are not heard."""
        if not self._outgoing.poll(milliseconds):
            return None
        route, note, *_ = self._outgoing.recv_multipart(copy=False)
        sender = self._roles.get(str(note["User-Id"]))
        return None if sender is None else (sender, route.bytes, note.bytes)

    def _forget_disconnections(self) -> None:
        """Before the meeting, a peer comes and goes with its other jobs."""
        for monitor in self._monitors.values():
            while monitor.poll(0):
                monitor.recv_multipart()


@contextmanager
def open_wire(
    key: PartyKey,
    address: str,
    role: Role,
    peers: Mapping[Role, Peer],
    listed: Collection[str],
    timeout: float,
    queued_frames: int = QUEUED_FRAMES,
) -> Iterator[PeerWire]:
    """Listen on `address` for the `listed` keys, and connect to the job's two `peers`.

    `queued_frames` may wait to be sent to each peer. A and B both send before they read, so they
    need room for their largest message.
    """
    context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
    context.linger = 0
    authenticator = ThreadAuthenticator(context)
    authenticator.start()
    sockets: list[zmq.Socket[bytes]] = []

    def secured(kind: int, largest_frame: int) -> zmq.Socket[bytes]:
        socket = context.socket(kind)
        sockets.append(socket)
        socket.curve_secretkey = z85.encode(key.secret.tobytes())
        socket.curve_publickey = _z85(key.public)
        socket.maxmsgsize = largest_frame
        socket.rcvhwm = QUEUED_FRAMES
        return socket

    try:
        authenticator.configure_curve_callback(credentials_provider=_Allowed(listed))
        outgoing = secured(zmq.ROUTER, 1024)
        outgoing.curve_server = True
        outgoing.router_mandatory = True  # Wait for a slow reader, instead of dropping frames.
        outgoing.sndhwm = queued_frames
        outgoing.sndtimeo = round(1000 * timeout)
        outgoing.ipv6 = address.startswith("[")
        try:
            outgoing.bind(f"tcp://{address}")
        except zmq.ZMQError as error:
            raise VeilError(f"The provider cannot listen for its peers: {error}.") from None
        incoming = {}
        monitors = {}
        for other, peer in peers.items():
            socket = incoming[other] = secured(zmq.DEALER, 2 * frames.LARGEST_BYTES)
            socket.curve_serverkey = _z85(peer.public_key)
            socket.reconnect_ivl = 20
            socket.reconnect_ivl_max = 200
            socket.ipv6 = peer.address.startswith("[")
            monitors[other] = socket.get_monitor_socket(zmq.EVENT_DISCONNECTED)
            socket.connect(f"tcp://{peer.address}")
        yield PeerWire(role, peers, outgoing, incoming, monitors, timeout)
    finally:
        # The sockets close first, since ZeroMQ accepts any key while there is no authenticator.
        for socket in sockets:
            socket.disable_monitor()
            socket.close()
        authenticator.stop()
        context.destroy()


def _z85(public_key: str) -> bytes:
    return bytes(z85.encode(bytes.fromhex(public_key)))
