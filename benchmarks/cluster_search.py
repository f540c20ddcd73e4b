"""The outsourced search on one Dask worker and on two, and with a worker killed on the way."""

import os
import signal

import numpy as np
from common import load_scaled, parser, print_header, print_row, timed
from services import dask_cluster, masked_job

from veilml import solve
from veilml.core import progress


def with_a_kill(job, client):
    victims = list(client.run(os.getpid).values())[:1]

    def listen(stage, done, total):
        if victims and done > total / 4:
            os.kill(victims.pop(), signal.SIGKILL)

    with progress.on_progress(listen):
        result = solve(job, scheduler=client.scheduler.address)
    assert not victims
    return result


def difference(first, second):
    same = first.outcome.cells == second.outcome.cells
    apart = np.abs(first.outcome.weights - second.outcome.weights).max()
    return f"{'same' if same else 'other'} scores, weights {apart:.0e} apart"


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--tables", nargs="+", default=["magic", "spambase", "phoneme"])
    arguments.add_argument("--repeats", type=int, default=3)
    arguments.add_argument("--seed", type=int, default=0)
    arguments.add_argument("--tuning", choices=["grid", "auto"], default="grid")
    options = arguments.parse_args()
    print_header("Table", "One worker, s", "Two, s", "Ratio", "Two against one", "With a kill")
    with dask_cluster(1, "4GB") as single, dask_cluster(2, "4GB") as double:
        addresses = [client.scheduler.address for client in (single, double)]
        for name in options.tables:
            X, y = load_scaled(options.data, name)
            job = masked_job(X, y, tuning=options.tuning, random_state=options.seed)
            double.wait_for_workers(2)
            for client in (single, double):
                client.run(exec, "import veilml.provider.methods.svm.trainer")
            # In turn, since the machine's speed drifts.
            runs = [timed(job.solve, 2048, at) for _ in range(options.repeats) for at in addresses]
            seconds, (alone, spread, *_) = zip(*runs, strict=True)
            one, two = np.median(seconds[::2]), np.median(seconds[1::2])
            changes = (difference(alone, other) for other in (spread, with_a_kill(job, double)))
            print_row(name, f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}", *changes)


if __name__ == "__main__":
    main()
