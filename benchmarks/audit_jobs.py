"""What the audit recovers from masked jobs."""

import tempfile
from pathlib import Path

import numpy as np
from audit_common import findings, job_trials, masked, only
from common import load_scaled, parser, print_row, split, timed
from scipy.spatial.distance import pdist

from veilml import OutsourcedSVC
from veilml.audit.clock import Clock
from veilml.audit.solvers.unfold import unfold
from veilml.core import container

TABLES = ["diabetes", "heart", "australian", "breast", "liver", "ionosphere", "sonar", "german"]
SEEDS = range(5)


def trials(X, y, seed, **settings):
    job, key = masked(X, y, random_state=seed, **settings)
    with tempfile.TemporaryDirectory() as folder:
        container.write(job, Path(folder, "job"))
        return job_trials(Path(folder, "job"), key, X, y, seed)


def exact(finding):
    return 100 * (finding.rows_exact or 0) / (finding.attack.trials if finding.attack else 1)


def spread(values, digits=0):
    return f"{np.mean(values):.{digits}f} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def without_noise(data):
    titles = "distances' error", "s", "n/2", "n", "n + 1", "2n", "2n, linear", "yes/no columns"
    print_row("table", "n", *titles)
    for name in TABLES:
        X, y = load_scaled(data, name)
        n, runs = X.shape[1], [trials(X, y, seed) for seed in SEEDS]
        took, unfolded = timed(unfold, runs[0].view, Clock.of(30))
        error = np.abs(pdist(unfolded.points) - pdist(X[runs[0].truth.order])).max()
        curves = [findings(run, "known_rows") for run in runs]
        rates = [[exact(curve[count]) for curve in curves] for count in (n // 2, n, n + 1, 2 * n)]
        linear = (findings(trials(X, y, seed, kernel="linear"), "known_rows") for seed in SEEDS)
        rates.append([exact(curve[2 * n]) for curve in linear])
        read = only(runs[0], "binary_columns").attack
        columns = f"{read.hits} of {read.trials}" if read else ""
        print_row(name, n, f"{error:.0e}", f"{took:.2f}", *map(spread, rates), columns)


def with_noise(data):
    print_row("table", "noise", "shape", "2n located", "2n unlocated", "points lost")
    for name in TABLES[:5]:
        X, y = load_scaled(data, name)
        clean = accuracy(X, y, 0)
        for noise in (0.1, 0.2):
            runs = [trials(X, y, seed, noise=noise) for seed in SEEDS]
            errors = (
                [findings(run, attack)[count].relative_error for run in runs]
                for attack, count in (
                    ("distances", 0),
                    ("located_rows", 2 * X.shape[1]),
                    ("known_rows", 2 * X.shape[1]),
                )
            )
            cells = [spread(values, 2) for values in errors]
            print_row(name, noise, *cells, f"{clean - accuracy(X, y, noise):.1f}")


def accuracy(X, y, noise):
    scores = []
    for seed in range(20):
        train, test, labels, truth = split(X, y, seed)
        model = OutsourcedSVC(noise=noise, random_state=seed).fit(train, labels)
        scores.append(model.score(test, truth))
    return 100 * np.mean(scores)


if __name__ == "__main__":
    folder = parser(__doc__).parse_args().data
    without_noise(folder)
    with_noise(folder)
