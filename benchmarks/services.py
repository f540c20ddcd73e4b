"""Providers, parties and Dask clusters for the benchmarks, as processes on this machine."""

import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w

from veilml.core import container
from veilml.crypto.party_key import PartyKey
from veilml.models.interface import Interface
from veilml.outsource.settings import SvmSettings
from veilml.outsource.svm.masking import mask
from veilml.tables.schema import Number, Schema
from veilml.tables.schema.file import schema_text

JOINT = (sys.executable, "-m", "veilml", "joint")


def masked_job(X, y, **settings):
    return mask(
        X,
        y,
        Interface.of_arrays(np.unique(y), X.shape[1], None),
        SvmSettings(**{"tuning": "grid"} | settings),
    )[0]


def start_provider(data, port=0, token=""):
    """Returns the process and its URL."""
    command = [sys.executable, "-m", "veilml", "serve", "--data", data, "--port", str(port)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    server = subprocess.Popen(command, env=os.environ | {"VEILML_TOKEN": token}, **pipes)
    return server, server.stdout.readline().split()[-1]


@contextmanager
def provider():
    """Gives its URL, and leaves its token in the environment."""
    os.environ["VEILML_TOKEN"] = secrets.token_hex()
    with tempfile.TemporaryDirectory() as data:
        server, url = start_provider(data, token=os.environ["VEILML_TOKEN"])
        try:
            yield url
        finally:
            server.terminate()
            server.wait()


@contextmanager
def parties(folder, X, y, count, split="rows"):
    """A broker, and holders who share X, within −1 to 1. Writes parties.toml and querier.key."""

    def party(name, ports=None):
        container.write(key := PartyKey.new(), folder / f"{name}.key")
        if ports is None:
            return {"public_key": key.public}
        port = ports.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        return {"public_key": key.public, "url": f"http://127.0.0.1:{port}"}

    table = pd.DataFrame(X).add_prefix("x")
    columns = tuple(Number(name, -1, 1, 0) for name in table)
    schema = Schema("y", tuple(map(str, np.unique(y))), columns, (), "declared")
    (folder / "schema.toml").write_text(schema_text(schema))
    file = {"schema": "schema.toml", "queriers": {"querier": party("querier")}, "holders": {}}
    table, lines = table.assign(y=y), ["broker parties.toml --key broker.key"]
    with ExitStack() as ports:
        file["broker"] = party("broker", ports)
        for at in range(count):
            file["holders"][str(at)] = holder = party(at, ports)
            if split == "rows":
                own = table.iloc[np.array_split(range(len(y)), count)[at]]
                flags = f"--allow query,train,exact,private --ledger {at}.ledger"
                flags += " --budget 1000 --delta-budget 0.01"
            else:
                holder["columns"] = np.array_split(table.columns, count)[at].tolist()
                own, flags = table[holder["columns"]].assign(id=table.index), ""
                file |= {"split": split, "id": "id"}
            own.to_csv(folder / f"{at}.csv", index=False)
            lines.append(f"holder parties.toml {at}.csv --key {at}.key {flags}")
    (folder / "parties.toml").write_text(tomli_w.dumps(file))
    with ExitStack() as stack:
        for line in lines:
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            process = subprocess.Popen([*JOINT, *line.split()], cwd=folder, **pipes)
            stack.enter_context(process)
            stack.callback(process.terminate)
            process.stdout.readline()
        yield


def as_querier(folder, line):
    command = [*JOINT, *line.split(), "--key", "querier.key"]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def dask_cluster(n_workers, memory):
    """`dask scheduler`, and a `dask worker` of one thread for each. Gives a client of it."""
    import distributed

    def start(*words):
        command = [sys.executable, "-m", "dask", *words, "--host", "127.0.0.1", "--no-dashboard"]
        started.append(subprocess.Popen(command, stderr=subprocess.DEVNULL))

    with tempfile.TemporaryDirectory() as folder:
        file, started = Path(folder, "scheduler.json"), []
        try:
            dashboard = "--dashboard-address", "127.0.0.1:0"
            start("scheduler", "--port", "0", *dashboard, "--scheduler-file", file)
            while not (file.exists() and file.read_text().rstrip().endswith("}")):
                time.sleep(0.1)
            address = json.loads(file.read_text())["address"]
            for _ in range(n_workers):
                start("worker", address, "--nthreads", "1", "--memory-limit", str(memory))
            with distributed.Client(address, set_as_default=False) as client:
                client.wait_for_workers(n_workers)
                yield client
        finally:
            for process in reversed(started):
                process.terminate()
                process.wait()
