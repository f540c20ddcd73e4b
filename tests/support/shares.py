"""Three real providers on 127.0.0.1 that take jobs on shares."""

import os
import random
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from unittest import mock

import pytest
import tomli_w

from support.processes import Server
from veilml.core import container
from veilml.crypto.party_key import PartyKey

NAMES = ("a", "b", "dealer")
TOKENS = {f"{name.upper()}_TOKEN": f"token of {name}" for name in NAMES}


def free_ports(count):
    """Below the range from which the system picks, so that none is taken while no job runs."""
    ports = set()
    while len(ports) < count:
        port = random.SystemRandom().randrange(20_000, 32_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            ports.add(port)
    return list(ports)


class Trio:
    """`file` is the providers' file. Inside the ``with`` block, their tokens are set."""

    def __init__(self, folder, *flags):
        self.folder, self.flags = folder, flags
        self.file = folder / "providers.toml"
        self.keys = [PartyKey.new() for _ in NAMES]
        self.public_keys = tuple(key.public for key in self.keys)
        self.peer_ports = free_ports(3)
        self._stack = ExitStack()

    def __enter__(self):
        peers = {}
        for name, key, port in zip(NAMES, self.keys, self.peer_ports, strict=True):
            (self.folder / name).mkdir(parents=True)
            container.write(key, self.folder / name / "server.key")
            peers[name] = {"address": f"127.0.0.1:{port}", "public_key": key.public}
        (self.folder / "peers.toml").write_text(tomli_w.dumps({"version": 1, "peers": peers}))
        with self._stack as stack:
            stack.enter_context(mock.patch.dict(os.environ, TOKENS))
            with ThreadPoolExecutor(3) as pool:
                self.servers = list(pool.map(self.start, range(3)))
            self.write(self.file)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def start(self, role, port=0):
        home = self.folder / NAMES[role]
        flags = "--key", home / "server.key", "--peers", self.folder / "peers.toml"
        flags += "--peer-port", self.peer_ports[role], *self.flags
        token = list(TOKENS.values())[role]
        return self._stack.enter_context(Server(home / "data", *flags, token=token, port=port))

    def write(self, path, **settings):
        entries = zip(NAMES, self.servers, TOKENS, self.public_keys, strict=True)
        content = {
            name: {"url": server.url, "token_env": variable, "public_key": key, **settings}
            for name, server, variable, key in entries
        }
        path.write_text(tomli_w.dumps({"version": 1, **content}))
        return path


@pytest.fixture(scope="module")
def trio(tmp_path_factory):
    """Import it into a test module to use it."""
    with Trio(tmp_path_factory.mktemp("trio")) as started:
        yield started
