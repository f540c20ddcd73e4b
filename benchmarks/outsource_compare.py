"""The ways to outsource, side by side: accuracy, the owner's cost, and what the audit recovers."""

import tempfile
import time
from pathlib import Path

import numpy as np
from audit_common import findings, job_trials
from common import load, load_scaled, parser, print_row, split
from threadpoolctl import threadpool_limits

from veilml.core import container, defaults
from veilml.models.interface import Interface
from veilml.outsource import boosting, owner
from veilml.outsource.settings import Settings
from veilml.outsource.verify import check_result
from veilml.provider.trainer import solve

TABLES = ["liver", "diabetes", "heart", "australian", "ionosphere"]
WAYS = {
    "svm": {},
    "geometric, no noise": {"method": "geometric"},
    "geometric": {"method": "geometric", "noise": defaults.GEOMETRIC_NOISE},
    "boost": {"base": "linear"},
    "boost, stumps": {"base": "stump"},
    "boost, ordered stumps": {"base": "stump", "order_preserving": True},
}


def masked(X, y, seed, way):
    interface = Interface.of_arrays(np.unique(y), X.shape[1], None)
    if "base" in way:
        return boosting.mask(X, y, interface, boosting.BoostSettings(random_state=seed, **way))
    return owner.mask(X, y, interface, Settings(random_state=seed, **way))


def trained(X, y, seed, way):
    """Accuracy; milliseconds to mask, to solve, and to check and unmask; and the job's kB."""
    X, X_test, y, y_test = split(X, y, seed)
    times = [time.process_time()]
    job, key = masked(X, y, seed, way)
    size = len(container.encode(job))
    times.append(time.process_time())
    result = solve(job)
    times.append(time.process_time())
    check_result(job, result)
    model = owner.unmask(result, key)
    times.append(time.process_time())
    return 100 * model.score(X_test, y_test), *1000 * np.diff(times), size / 1000


def audited(X, y, seed, way):
    """The error over that of guessing: with no known row, then with 2n and with their places."""
    job, key = masked(X, y, seed, way)
    with tempfile.TemporaryDirectory() as folder:
        container.write(job, Path(folder, "job"))
        trials = job_trials(Path(folder, "job"), key, X, y, seed)
    blind = "stump_columns" if way.get("base") == "stump" else "percentiles"
    known = 2 * X.shape[1]
    attacks = ("distances", 0), (blind, 0), ("known_rows", known), ("located_rows", known)
    errors = (findings(trials, name)[count].relative_error for name, count in attacks)
    return [np.nan if error is None else error for error in errors]


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--splits", type=int, default=10)
    arguments.add_argument("--tables", nargs="+", default=TABLES)
    options = arguments.parse_args()
    data, seeds = options.data, range(options.splits)
    costs = "Masking, ms", "Provider, ms", "Checking, ms", "Job, kB"
    print_row("Table", "Way", "Accuracy", *costs, "Shape", "No row", "2n rows", "2n located")
    for name in options.tables:
        for title, way in WAYS.items():
            with threadpool_limits(1):
                runs = [trained(*load(data, name), seed, way) for seed in seeds]
            errors = np.median(
                [audited(*load_scaled(data, name), s, way) for s in range(3)], axis=0
            )
            print_row(
                name,
                title,
                f"{np.mean(runs, axis=0)[0]:.1f}",
                *(f"{cost:.0f}" for cost in np.median(runs, axis=0)[1:]),
                *("" if np.isnan(error) else f"{error:.2f}" for error in errors),
            )


if __name__ == "__main__":
    main()
