"""Many clients at once, on a provider that is killed again and again."""

import multiprocessing
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
from common import joined, load_scaled, parser, print_header, print_row
from services import masked_job, start_provider

from veilml import Provider
from veilml.core import container
from veilml.outsource.remote import collect
from veilml.provider.client import connect
from veilml.provider.server.accounts import Tokens
from veilml.provider.server.database import Database


def probe(url, token, job_id, stop, results):
    """In a process of its own, so that the clients' threads do not hold it up."""
    seconds, headers = [], {"Authorization": f"Bearer {token}"}
    with httpx.Client(base_url=url, headers=headers, trust_env=False) as http:
        while not stop.wait(0.02):
            start = time.perf_counter()
            try:
                http.get(f"/v1/jobs/{job_id}").raise_for_status()
            except httpx.TransportError:  # The server is down.
                continue
            seconds.append(time.perf_counter() - start)
    results.put(seconds)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--clients", type=int, default=20)
    arguments.add_argument("--jobs-each", type=int, default=10)
    arguments.add_argument("--kills", type=int, default=3)
    options = arguments.parse_args()
    X, y = load_scaled(options.data, "heart")
    jobs = [
        [masked_job(X, y, tuning="grid") for _ in range(options.jobs_each)]
        for _ in range(options.clients)
    ]
    total, checked = options.clients * options.jobs_each, []

    def client(token, own):
        with connect(Provider(url, retry_for=120), token) as remote:
            for job in own:
                job_id = remote.submit(container.encode(job)).id
                collect(remote, job_id, job)
                checked.append(job_id)
            return remote.jobs()

    with tempfile.TemporaryDirectory() as data:
        with Database(Path(data)) as database:
            watcher, *tokens = map(Tokens(database).add, map(str, range(options.clients + 1)))
        server, url = start_provider(data)
        try:
            with connect(Provider(url), watcher) as remote:
                watched = remote.submit(container.encode(masked_job(X, y, tuning="grid"))).id
            context = multiprocessing.get_context("spawn")
            stop, results = context.Event(), context.Queue()
            context.Process(target=probe, args=(url, watcher, watched, stop, results)).start()
            start = time.perf_counter()
            with ThreadPoolExecutor(options.clients) as pool:
                clients = [pool.submit(client, *own) for own in zip(tokens, jobs, strict=True)]
                for kill in range(1, options.kills + 1):
                    due = total * kill / (options.kills + 1)
                    while len(checked) < due and not all(one.done() for one in clients):
                        time.sleep(0.05)
                    server.kill()
                    server.wait()
                    server, _ = start_provider(data, httpx.URL(url).port)
            seconds = time.perf_counter() - start
            stop.set()
            stored = [status for one in clients for status in one.result()]
        finally:
            server.terminate()
            server.wait()
        with Database(Path(data)) as database:
            ((interrupted,),) = database.read("SELECT sum(crashes) FROM jobs")
    waits = 1000 * np.array(results.get())
    done = sum(status.state == "done" for status in stored)
    print_header("What", "Measured")
    print_row("Jobs sent, stored and done", joined((total, len(stored), done), "d"))
    print_row("Distinct results that passed the check", len(set(checked)))
    print_row("Kills, and runs that they interrupted", f"{options.kills}, {interrupted}")
    print_row("Seconds in all", f"{seconds:.0f}")
    status = f"The status route's median, 99th percentile and slowest of {len(waits):,}, ms"
    print_row(status, joined(np.percentile(waits, [50, 99, 100]), ".0f"))


if __name__ == "__main__":
    main()
