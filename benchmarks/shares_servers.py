"""Three `veilml serve` processes for shares.py, what they use, and a slow network between them."""

import os
import queue
import re
import secrets
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import psutil
import tomli_w

from veilml.core import container
from veilml.crypto.party_key import PartyKey

ROLES = ("a", "b", "dealer")
VEILML = (sys.executable, "-m", "veilml")


@dataclass
class Server:
    process: subprocess.Popen
    url: str
    token: str

    def sent_mb(self):
        """To its two peers, by all jobs so far."""
        headers = {"Authorization": f"Bearer {self.token}"}
        metrics = httpx.get(f"{self.url}/v1/metrics", headers=headers, trust_env=False).text
        return float(re.search(r"^veilml_peer_sent_bytes (\S+)", metrics, re.M)[1]) / 1e6

    def peak_mb(self):
        """The sum of its living processes' peaks, which counts shared libraries in each."""
        root, kilobytes = psutil.Process(self.process.pid), 0
        for process in (root, *root.children(recursive=True)):
            with suppress(OSError):  # It has just ended.
                status = Path(f"/proc/{process.pid}/status").read_text()
                kilobytes += sum(map(int, re.findall(r"VmHWM:\s+(\d+)", status)))
        return kilobytes * 1024 / 1e6


@contextmanager
def three_servers(round_trip_ms=None):
    """Gives the providers' file and the servers, and leaves their tokens in the environment.

    With a round trip, each server's peers reach it through a relay that delays the bytes.
    """
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder, peers, providers, ports, servers = Path(name), {}, {}, {}, []
        with ExitStack() as sockets:
            for role in ROLES:
                listener = sockets.enter_context(socket.create_server(("127.0.0.1", 0)))
                ports[role] = port = listener.getsockname()[1]
                if round_trip_ms is not None:
                    port = stack.enter_context(delaying_relay(port, round_trip_ms / 2000))
                container.write(key := PartyKey.new(), folder / f"{role}.key")
                peers[role] = {"address": f"127.0.0.1:{port}", "public_key": key.public}
        (folder / "peers.toml").write_text(tomli_w.dumps({"version": 1, "peers": peers}))
        for role in ROLES:
            flags = f"--data {role} --port 0 --key {role}.key"
            flags += f" --peers peers.toml --peer-port {ports[role]}"
            providers[role] = {"token_env": f"{role.upper()}_TOKEN"}
            os.environ[providers[role]["token_env"]] = token = secrets.token_hex()
            process = subprocess.Popen(
                [*VEILML, "serve", *flags.split()],
                cwd=folder,
                env=os.environ | {"VEILML_TOKEN": token},
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
            )
            stack.enter_context(process)
            stack.callback(process.terminate)
            url = process.stdout.readline().split()[-1]
            providers[role] |= {"url": url, "public_key": peers[role]["public_key"]}
            servers.append(Server(process, url, token))
        (folder / "providers.toml").write_text(tomli_w.dumps({"version": 1, **providers}))
        yield folder / "providers.toml", servers


@dataclass
class Watch:
    peaks_mb: list = field(default_factory=lambda: [0.0] * 3)
    # What the watching cost, which is none of the owner's work.
    cpu_seconds: float = 0.0


@contextmanager
def watching(servers):
    """A job's process ends with the job, so its peak is read five times a second."""
    watch, is_done = Watch(), threading.Event()

    def poll():
        while not is_done.wait(0.2):
            watch.peaks_mb = list(map(max, watch.peaks_mb, map(Server.peak_mb, servers)))
        watch.cpu_seconds = time.thread_time()

    thread = threading.Thread(target=poll)
    thread.start()
    try:
        yield watch
    finally:
        is_done.set()
        thread.join()


@contextmanager
def delaying_relay(port, seconds):
    """Gives a port from which all bytes reach `port` late, in both directions."""

    def in_background(work, *arguments):
        threading.Thread(target=work, args=arguments, daemon=True).start()

    def read(source, waiting):
        with suppress(OSError):
            while data := source.recv(1 << 20):
                waiting.put((time.monotonic() + seconds, data))
        waiting.put(None)

    def write(target, waiting):
        with suppress(OSError):
            for due, data in iter(waiting.get, None):
                time.sleep(max(0, due - time.monotonic()))
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)

    def accept(listener):
        with suppress(OSError):  # The listener has closed.
            while near := listener.accept()[0]:
                try:
                    far = socket.create_connection(("127.0.0.1", port))
                except OSError:  # A server listens only during a job, and its peers try again.
                    near.close()
                    continue
                for source, target in (near, far), (far, near):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    waiting = queue.SimpleQueue()
                    in_background(read, source, waiting)
                    in_background(write, target, waiting)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        in_background(accept, listener)
        yield listener.getsockname()[1]
