"""Providers and Dask clusters for the benchmarks, as processes on this machine."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from veilml.models.interface import Interface
from veilml.outsource.owner import mask
from veilml.outsource.settings import Settings


def masked_job(X, y, **settings):
    return mask(X, y, Interface.of_arrays(np.unique(y), X.shape[1], None), Settings(**settings))[0]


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
