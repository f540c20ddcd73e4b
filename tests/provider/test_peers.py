"""The wire between servers, and the files that name them."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
import zmq
from support.shares import free_ports
from zmq.utils import z85

from veilml import Provider, VeilError
from veilml.crypto.party_key import PartyKey
from veilml.crypto.sharing.wire import Role
from veilml.net import frames
from veilml.net.peers import open_wire
from veilml.net.peers_file import Peer, read_peers
from veilml.provider.methods.shares.remote import Servers

A, B, DEALER = Role
RUN, TERMS = b"r" * 32, b"t" * 32
WORDS = np.arange(6, dtype=np.uint64)


def frames_of(*messages, run=RUN):
    writer = frames.Writer(run)
    return [frame.tobytes() for words in messages for frame in writer.split(words)]


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3), (2**17,), (3, 2**17 + 1)])
def test_a_message_of_any_shape_comes_back_whole(shape, rng):
    words = rng.integers(2**64, size=shape, dtype=np.uint64).T
    sent = iter(frames_of(words, WORDS))
    reader = frames.Reader(RUN, "A")
    for expected in (words, WORDS):
        np.testing.assert_array_equal(reader.join(expected.shape, sent.__next__), expected)


FIRST, SECOND, THIRD = frames_of(WORDS, WORDS, WORDS)
FLAWS = {
    "is repeated": FIRST,
    "is out of order": THIRD,
    "is malformed": SECOND[:-1],
    "is oversized": SECOND + bytes(frames.LARGEST_BYTES),
    "has the wrong size": SECOND + bytes(8),
    "belongs to another job or run": frames_of(WORDS, WORDS, run=b"x" * 32)[1],
}


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_bad_frame_is_refused_with_its_flaw(flaw):
    reader = frames.Reader(RUN, "provider A")
    reader.join((6,), lambda: FIRST)
    with pytest.raises(VeilError, match=f"from provider A {flaw}"):
        reader.join((6,), lambda: FLAWS[flaw])


class Three:
    def __init__(self, stack):
        self.stack = stack
        self.keys = [PartyKey.new() for _ in Role]
        self.peers = {
            role: Peer(address=f"127.0.0.1:{port}", public_key=key.public)
            for role, key, port in zip(Role, self.keys, free_ports(3), strict=True)
        }

    def open(self, role, timeout, also_listed=()):
        others = {other: peer for other, peer in self.peers.items() if other != role}
        listed = [*(peer.public_key for peer in others.values()), *also_listed]
        wire = open_wire(self.keys[role], self.peers[role].address, role, others, listed, timeout)
        return self.stack.enter_context(wire)

    def met(self, timeout=20):
        wires = [self.open(role, timeout) for role in Role]
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda wire: wire.meet(TERMS), wires))
        return wires

    def dial(self, role, key):
        context = self.stack.enter_context(zmq.Context())
        socket = self.stack.enter_context(context.socket(zmq.DEALER))
        socket.linger = 0
        socket.curve_secretkey = z85.encode(key.secret.tobytes())
        socket.curve_publickey = z85.encode(bytes.fromhex(key.public))
        socket.curve_serverkey = z85.encode(bytes.fromhex(self.keys[role].public))
        events = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_HANDSHAKE_FAILED_AUTH
        monitor = self.stack.enter_context(socket.get_monitor_socket(events))
        self.stack.callback(socket.disable_monitor)
        socket.connect(f"tcp://{self.peers[role].address}")
        assert monitor.poll(20_000)
        return socket, int.from_bytes(monitor.recv_multipart()[0][:2], "little")


@pytest.fixture
def three():
    with ExitStack() as stack:
        yield Three(stack)


def test_each_sender_has_its_own_order_and_a_silent_one_is_named(three):
    a, b, dealer = three.met(timeout=1)
    changing = WORDS.copy()
    dealer.send(B, changing)
    changing += 1
    a.send(B, changing)
    assert (b.receive(A, (6,)) == WORDS + 1).all() and (b.receive(DEALER, (6,)) == WORDS).all()
    assert a.sent_bytes == len(FIRST)
    with pytest.raises(VeilError, match="Lost the dealer: it sent nothing for 1 seconds"):
        b.receive(DEALER, (6,))


def test_the_dealer_cannot_fill_the_memory_of_a_slow_reader(three):
    _, _, dealer = three.met(timeout=1)
    with pytest.raises(VeilError, match="Lost provider B: it read nothing"):
        dealer.send(B, np.zeros(100 * 2**17, np.uint64))
    assert dealer.sent_bytes < 90 * 2**20


def test_a_vast_frame_is_not_taken_in(three):
    a, b, _ = three.met()
    a._outgoing.send_multipart([a._routes[B], bytes(3 * frames.LARGEST_BYTES)])
    with pytest.raises(VeilError, match=r"Lost provider A: .* over the size limit"):
        b.receive(A, (6,))


def test_only_listed_keys_connect_and_only_the_jobs_peers_are_heard(three):
    outsider = PartyKey.new()
    a = three.open(A, 20, also_listed=[outsider.public])
    assert three.dial(A, PartyKey.new())[1] == zmq.EVENT_HANDSHAKE_FAILED_AUTH
    for key, sender in ((outsider, None), (three.keys[B], B)):
        socket, event = three.dial(A, key)
        assert event == zmq.EVENT_HANDSHAKE_SUCCEEDED
        socket.send(b"hello")
        assert a._outgoing.poll(20_000)
        heard = a._hear(0)
        assert (heard and heard[0]) is sender


@pytest.mark.parametrize(
    ("address", "key", "words"),
    [
        ("tcp://b.example:1", "b" * 64, "a host and its peer port"),
        ("b.example", "b" * 64, "a host and its peer port"),
        ("b.example:70000", "b" * 64, "a host and its peer port"),
        ("b.example:1", "b" * 63, "64 digits"),
        ("A.example:1", "b" * 64, "one address or one key"),
        ("b.example:1", "A" * 64, "one address or one key"),
    ],
)
def test_a_bad_file_of_peers_is_refused(tmp_path, address, key, words):
    entry = '[peers.{}]\naddress = "{}"\npublic_key = "{}"\n'.format
    (tmp_path / "peers").write_text(entry("a", "a.example:1", "a" * 64) + entry("b", address, key))
    with pytest.raises(VeilError, match=words):
        read_peers(tmp_path / "peers")


@pytest.mark.parametrize(
    ("change", "shared"),
    [
        ({"url": "https://A.example:443/other"}, "address"),
        ({"token_env": "T_A"}, "token"),
        ({"token_env": "T_COPY"}, "token"),
        ({"public_key": "A" * 64}, "key"),
    ],
)
def test_two_roles_share_nothing(monkeypatch, change, shared):
    monkeypatch.setenv("T_A", "one")
    monkeypatch.setenv("T_COPY", "one")
    entries = [
        {
            "url": f"https://{name}.example",
            "token_env": f"T_{name.upper()}",
            "public_key": name * 64,
        }
        for name in "abd"
    ]
    assert Servers.of([Provider(**entry) for entry in entries]).pinned_keys[2] == "d" * 64
    entries[2] |= change
    with pytest.raises(VeilError, match=f"one {shared} for provider A and the dealer"):
        Servers.of([Provider(**entry) for entry in entries])
