"""Training on secret shares, with three servers as processes. Each part runs by itself."""

import json
import subprocess
import tempfile
import time
import warnings
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from common import joined, load, parser, print_header, print_row, timed
from outsource_mixed import auc_and_seconds
from shares_servers import three_servers, watching
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import veilml
from veilml.outsource.secret_shared import owner
from veilml.provider.methods.shares.plan import Plan

SMALL = ["heart", "diabetes", "german", "ionosphere", "sonar"]
LARGE = ["banana", "phoneme", "spambase", "landsat", "magic"]
PEER = ["uv", "run", "-q", "--isolated", "--no-project", "--python", "3.11"]
PEER += ["--with", "spu==0.9.5", "python"]


@contextmanager
def warm_servers(round_trip_ms=None):
    """A server's first job also starts the process that its jobs are forked from."""
    with three_servers(round_trip_ms) as (providers, servers):
        veilml.SecretSharedSVC(providers).fit(np.arange(20)[:, None], np.arange(20) // 10)
        yield providers, servers


def split(X, y, seed, options):
    """70/30 and stratified: X, X_test, y, y_test."""
    count = min(int(0.7 * len(y)), options.most_rows)
    return train_test_split(X, y, train_size=count, test_size=0.3, stratify=y, random_state=seed)


def letters(options, count):
    """A to M against N to Z."""
    X, y = load(options.data, "letter")
    rows = np.random.default_rng(0).permutation(len(y))[: min(count, options.most_rows)]
    return X[rows], (y[rows] >= 13).astype(int)


def tuned_svc(X, y):
    """The best of 25 cells in three folds of at most 2,000 rows, fitted on all rows."""
    grid = {"svc__C": 4.0 ** np.arange(-1, 4), "svc__gamma": 4.0 ** np.arange(-2, 3) / X.shape[1]}
    model = make_pipeline(StandardScaler(), SVC())
    search = GridSearchCV(model, grid, cv=3, refit=False, n_jobs=2).fit(X[:2000], y[:2000])
    return model.set_params(**search.best_params_).fit(X, y)


def accuracy(options):
    print_header("Table", "Splits", "Shares, %", "`SVC`, %", "Slowest job, s")
    means = []
    with warm_servers() as (providers, _):
        for name in SMALL + LARGE:
            table, runs = load(options.data, name), []
            for seed in range(options.splits * (3 if name in SMALL else 1)):
                X, X_test, y, y_test = split(*table, seed, options)
                seconds, ours = timed(
                    veilml.SecretSharedSVC(providers, random_state=seed).fit, X, y
                )
                scores = (100 * model.score(X_test, y_test) for model in (ours, tuned_svc(X, y)))
                runs.append([*scores, seconds])
            means.append(np.mean(runs, axis=0)[:2])
            slowest = np.max(runs, axis=0)[2].round(1)
            print_row(f"{name}, {len(X):,} × {X.shape[1]}", len(runs), *means[-1].round(1), slowest)
    print_row("Mean", "", *np.mean(means, axis=0).round(2), "")


def mixed(options):
    print_header("Table", "Shares, AUC", "Masked, AUC", "Shares, s", "Masked, s")
    means = []
    with warm_servers() as (providers, _):
        for path in sorted((options.data / "mixed").glob("*.csv*")):
            X = pd.read_csv(path).drop(columns="person", errors="ignore")
            y, runs = X.pop("label"), []
            for seed in range(options.splits):
                parts = split(X, y, seed, options)
                models = (
                    veilml.SecretSharedSVC(providers, probability=True, random_state=seed),
                    veilml.OutsourcedSVC(probability=True, random_state=seed),
                )
                runs.append([auc_and_seconds(model, *parts) for model in models])
            aucs, seconds = np.mean(runs, axis=0).T
            means.append(aucs)
            table = f"{path.name.partition('.')[0]}, {len(parts[0]):,} × {X.shape[1]}"
            print_row(table, *aucs.round(1), *seconds.round(1))
    print_row("Mean", *np.mean(means, axis=0).round(2), "", "")


def columns(options):
    runs = []
    with warm_servers() as (providers, _):
        for seed in range(options.splits):
            X, X_test, y, y_test = split(*load(options.data, "magic"), seed, options)
            together = veilml.SecretSharedSVC(providers, "columns", random_state=seed)
            scores = [together.fit(np.hsplit(X, 2), y).score(X_test, y_test)]
            for half, test in zip(np.hsplit(X, 2), np.hsplit(X_test, 2), strict=True):
                scores.append(
                    veilml.OutsourcedSVC(random_state=seed).fit(half, y).score(test, y_test)
                )
            runs.append(scores)
    print_header("Table", "Both owners on shares, %", "First half alone, %", "Second half alone, %")
    print_row(f"magic, {len(X):,} × {X.shape[1]}", *(100 * np.mean(runs, axis=0)).round(1))


def cpu_timed(work, *arguments):
    start = time.process_time()
    result = work(*arguments)
    return time.process_time() - start, result


def measured_job(X, y):
    """On new servers. The seconds, each one's peak and sent MB, and the owner's CPU seconds."""
    learn_encoding, metric = owner.learn_encoding, []

    def learn(*arguments):
        seconds, encoding = cpu_timed(learn_encoding, *arguments)
        metric.append(seconds)
        return encoding

    with warm_servers() as (providers, servers):
        fit = veilml.SecretSharedSVC(providers, random_state=0).fit
        earlier = np.array([server.sent_mb() for server in servers])
        with watching(servers) as watch, mock.patch.object(owner, "learn_encoding", learn):
            seconds, (cpu, _) = timed(cpu_timed, fit, X, y)
        sent = np.array([server.sent_mb() for server in servers]) - earlier
    return seconds, watch.peaks_mb, sent, sum(metric), cpu - sum(metric) - watch.cpu_seconds


def cost(options):
    print_header("Rows", "Seconds", "Peak MB of A, B and the dealer", "MB sent by each")
    runs = []
    for count in (999, 2000, 20_000):
        X, y = letters(options, count)
        seconds, peaks, sent, metric, sharing = measured_job(X, y)
        runs.append(np.array([seconds, *peaks, *sent]))
        print_row(f"{len(y):,}", f"{seconds:.1f}", joined(peaks, ".0f"), joined(sent, ".0f"))
    growth = runs[2] / runs[1]
    print_row("The last over the one before", *map(joined, np.split(growth, [1, 4])))

    local, _ = cpu_timed(veilml.OutsourcedSVC(random_state=0).fit, X, y)
    titles = "Owner's encoding and metric", "Owner's other work", "Training locally"
    print_header("Rows", *(f"{title}, CPU s" for title in titles), "Other work over local")
    print_row(f"{len(y):,}", *np.round([metric, sharing, local], 2), f"{sharing / local:.1%}")


def link(options):
    X, y = letters(options, 2000)
    print_header("Rows", "Round trip between servers, ms", "Seconds")
    for round_trip in options.round_trips:
        with warm_servers(round_trip) as (providers, _):
            seconds, _ = timed(veilml.SecretSharedSVC(providers, random_state=0).fit, X, y)
        print_row(f"{len(y):,}", round_trip, f"{seconds:.1f}")


def peer(options):
    X, X_test, y, y_test = split(*load(options.data, "heart"), 0, options)
    with warm_servers() as (providers, _):
        seconds, ours = timed(veilml.SecretSharedSVC(providers, random_state=0).fit, X, y)
    plan = Plan.for_sizes(len(y), X.shape[1], 2, np.random.default_rng(0))
    scaled = StandardScaler().fit(X).transform
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "heart.npz")
        table = {"X": scaled(X), "X_test": scaled(X_test), "y": y, "y_test": y_test}
        np.savez(path, **table, frequencies=2 * plan.radians, steps=32)
        python = [options.peer_python] if options.peer_python else PEER
        printed = subprocess.check_output(
            [*python, Path(__file__).with_name("shares_peer.py"), path]
        )
    their_seconds, their_score = json.loads(printed.splitlines()[-1])
    print_header("On heart", "Work", "Seconds", "Accuracy, %")
    search = "The whole search, in three processes"
    print_row("veilml", search, f"{seconds:.1f}", f"{100 * ours.score(X_test, y_test):.1f}")
    fit = "One gamma and 32 steps, in three threads, with compiling"
    print_row("SPU", fit, f"{their_seconds:.1f}", f"{100 * their_score:.1f}")


def main():
    parts = {part.__name__: part for part in (accuracy, mixed, columns, cost, link, peer)}
    arguments = parser(__doc__)
    arguments.add_argument("--part", choices=parts, required=True)
    arguments.add_argument("--splits", type=int, default=1, help="small tables get three for each")
    arguments.add_argument("--most-rows", type=int, default=20_000, help="to train on")
    arguments.add_argument("--round-trips", type=int, nargs="+", default=[40, 0], help="in ms")
    arguments.add_argument("--peer-python", help="one that has spu; uv installs it if not given")
    options = arguments.parse_args()
    warnings.filterwarnings("ignore", "(?!Lost )", veilml.VeilWarning)  # A restart spoils a time.
    parts[options.part](options)


if __name__ == "__main__":
    main()
