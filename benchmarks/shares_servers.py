"""Three `veilml serve` processes for shares.py, what they use, and a slow network between them."""

import os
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
import trustme

from veilml.core import container
from veilml.crypto.party_key import PartyKey

ROLES = ("a", "b", "dealer")
VEILML = (sys.executable, "-m", "veilml")


@dataclass(frozen=True)
class Host:
    """Where a party runs. `prefix` starts a command there."""

    address: str = "127.0.0.1"
    prefix: tuple = ()


LOOPBACK = Host()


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
def three_servers(hosts=(LOOPBACK,) * 3):
    """Gives the providers' file and the servers, and leaves their tokens in the environment."""
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder, peers, providers, servers = Path(name), {}, {}, []
        with ExitStack() as sockets:
            for role, host in zip(ROLES, hosts, strict=True):
                port = sockets.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[
                    1
                ]
                container.write(key := PartyKey.new(), folder / f"{role}.key")
                peers[role] = {"address": f"{host.address}:{port}", "public_key": key.public}
        (folder / "peers.toml").write_text(tomli_w.dumps({"version": 1, "peers": peers}))
        for role, host in zip(ROLES, hosts, strict=True):
            flags = f"--data {role} --host {host.address} --port 0 --key {role}.key"
            flags += f" --peers peers.toml --peer-port {peers[role]['address'].partition(':')[2]}"
            providers[role] = {"token_env": f"{role.upper()}_TOKEN"}
            if host != LOOPBACK:
                authority = trustme.CA()
                authority.cert_pem.write_to_path(folder / f"{role}-ca.pem")
                issued = authority.issue_cert(host.address)
                issued.private_key_and_cert_chain_pem.write_to_path(folder / f"{role}.pem")
                flags += f" --tls-cert {role}.pem --tls-key {role}.pem"
                providers[role]["ca"] = f"{role}-ca.pem"
            os.environ[providers[role]["token_env"]] = token = secrets.token_hex()
            process = subprocess.Popen(
                [*host.prefix, *VEILML, "serve", *flags.split()],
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
def slow_network(count, round_trip_ms):
    """Hosts in new network namespaces, joined by a bridge in one more. None reaches anything else.

    This needs root and, for any delay, a kernel with netem.
    """

    def run(line):
        done = subprocess.run(line.split(), capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(f"This machine refuses `{line}`: {done.stderr.strip()}")

    hub, *names = (f"veilml-{os.getpid()}-{number}" for number in range(count + 1))
    with ExitStack() as stack:
        for name in (hub, *names):
            run(f"ip netns add {name}")
            stack.callback(run, f"ip netns delete {name}")
        run(f"ip -n {hub} link add hub up type bridge")
        hosts = []
        for number, name in enumerate(names, 1):
            hosts.append(Host(f"192.0.2.{number}", ("ip", "netns", "exec", name)))
            run(f"ip -n {hub} link add port{number} type veth peer name wire netns {name}")
            run(f"ip -n {hub} link set port{number} master hub up")
            run(f"ip -n {name} address add {hosts[-1].address}/24 dev wire")
            run(f"ip -n {name} link set wire up")
            if round_trip_ms:
                delay = f"delay {round_trip_ms / 2}ms limit 100000"
                run(f"tc -n {hub} qdisc add dev port{number} root netem {delay}")
        yield hosts
