"""The outsourced search on one Dask worker and on two, and with a worker killed on the way."""

import os
import signal

import numpy as np
from common import load_scaled, parser, print_row, timed
from services import dask_cluster, masked_job

from veilml.core import progress
from veilml.provider.trainer import solve


def with_a_kill(job, client):
    victims = list(client.run(os.getpid).values())[:1]

    def listen(stage, done, total):
        if victims and done > total / 4:
            os.kill(victims.pop(), signal.SIGKILL)

    with progress.listening(listen):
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
    options = arguments.parse_args()
    print_row("Table", "One worker, s", "Two, s", "Ratio", "Two against one", "With a kill")
    for name in options.tables:
        job = masked_job(*load_scaled(options.data, name), random_state=options.seed)
        seconds, results = [], []
        for n_workers in (1, 2):
            with dask_cluster(n_workers, "4GB") as client:
                address = client.scheduler.address
                client.run(exec, "import veilml.provider.cluster_search")
                runs = [timed(solve, job, 2048, address) for _ in range(options.repeats)]
                seconds.append(np.median([run[0] for run in runs]))
                results.append(runs[0][1])
                if n_workers == 2:
                    results.append(with_a_kill(job, client))
        (one, two), (alone, *others) = seconds, results
        changes = (difference(alone, other) for other in others)
        print_row(name, f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}", *changes)


if __name__ == "__main__":
    main()
