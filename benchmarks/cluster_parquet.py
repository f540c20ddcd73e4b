"""`train --scheduler` on a Parquet file four times a worker's memory, and an estimate."""

import os
import resource
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from common import parser, print_header, print_row, timed
from services import dask_cluster

from veilml.cluster.connection import Cluster
from veilml.cluster.shards import Shards
from veilml.learn.svm.sharded import Terms
from veilml.models.interface import Interface
from veilml.release.taylor.cluster_table import open_table
from veilml.release.taylor.cluster_training import train_on_cluster
from veilml.release.taylor.settings import TaylorSettings
from veilml.tables.io.formats.parquet import SPAN_ROWS
from veilml.tables.training import Roles

WORKERS, GOAL_WORKERS, GOAL_ROWS = 2, 100, 10**9


def write_copies(frame, path, size):
    """Rows of the table, drawn again and again, with a little noise."""
    rng, numbers = np.random.default_rng(0), frame.columns.drop("label")
    with pq.ParquetWriter(path, pa.Table.from_pandas(frame, preserve_index=False).schema) as file:
        while path.stat().st_size < size:
            part = frame.sample(500_000, replace=True, random_state=rng)
            part[numbers] += rng.normal(0, 0.02 * frame[numbers].std(), part[numbers].shape)
            file.write_table(pa.Table.from_pandas(part, preserve_index=False))


def record_passes(passes):
    reduce = Shards.reduce

    def recording(self, work, merge):
        seconds, result = timed(reduce, self, work, merge)
        passes.append((seconds, sum(a.nbytes for a in result) if isinstance(result, Terms) else 0))
        return result

    Shards.reduce = recording


def fit(cluster, path):
    table = open_table(cluster, path, [path], Roles("label"), None, None)
    return table, train_on_cluster(
        table, Interface.of_schema(table.sample.schema), TaylorSettings()
    )


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--memory-mb", type=int, default=500)
    options = arguments.parse_args()
    frame, limit = pd.read_csv(options.data / "tables" / "magic.csv"), options.memory_mb * 10**6
    test = frame.sample(frac=0.3, random_state=0)
    with tempfile.TemporaryDirectory() as folder, dask_cluster(WORKERS, limit) as client:
        path, passes = Path(folder, "large.parquet"), []
        write_copies(frame.drop(test.index), path, 4 * limit)
        size, before = path.stat().st_size, client.run(os.getpid)
        with Cluster(client.scheduler.address) as cluster:
            # As many pieces as the estimate has, with nothing in them.
            empty = Shards(cluster, range(GOAL_ROWS // SPAN_ROWS), lambda piece: [piece])
            overhead = min(timed(empty.reduce, abs, sum)[0] for _ in range(2))
            record_passes(passes)
            seconds, (table, model) = timed(fit, cluster, path)
        assert client.run(os.getpid) == before, "a worker was restarted"
        peaks = client.run(lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    steps, part = [time for time, sent in passes if sent], max(sent for _, sent in passes)
    scale = GOAL_ROWS / table.n_rows * WORKERS / GOAL_WORKERS
    step, whole = np.mean(steps) * scale + overhead, seconds * scale + overhead * len(passes)
    pieces, read = GOAL_ROWS // SPAN_ROWS, size / table.n_rows * GOAL_ROWS
    print_header("", f"Measured on {table.n_rows:,} rows", "Estimate for 100 workers and 10⁹ rows")
    print_row("A worker's peak memory", f"{max(peaks.values()) * 1024 / 1e6:.0f} MB", "The same")
    print_row("A Newton step", f"{np.mean(steps):.0f} s", f"{step:.0f} s")
    print_row("Scheduling a pass", "", f"{overhead:.0f} s")
    print_row("Read in a step", f"{size / 1e9:.0f} GB", f"{read / 1e9:.0f} GB")
    print_row(
        "Newton terms in a step",
        f"{part / 1e3:.0f} kB from each of {len(table.spans)} pieces",
        f"{part * pieces / 1e6:.0f} MB from {pieces:,} pieces",
    )
    work = f"The fit: {len(passes)} passes, of which {len(steps)} are Newton steps"
    print_row(work, f"{seconds:.0f} s", f"{whole / 60:.0f} minutes")
    print_row("Accuracy on the other 30% of magic", f"{model.score(test, test.label):.1%}", "")


if __name__ == "__main__":
    main()
