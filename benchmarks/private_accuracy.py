"""PrivateSVC's accuracy against epsilon, beside diffprivlib and the SVC without privacy."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from common import load_scaled, parser, print_header, print_row, timed
from matplotlib.figure import Figure
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.svm import SVC

from veilml import PrivateSVC

TABLES = ["magic", "phoneme", "banana", "diabetes", "spambase", "adult"]
EPSILONS = [0.1, 0.25, 0.5, 1, 2, 4, 8]
# diffprivlib does not import with a later scikit-learn.
PEER = ["uv", "run", "-q", "--isolated", "--no-project", "--with", "diffprivlib==0.6.6"]
PEER += ["--with", "scikit-learn==1.6.*", "python", Path(__file__).with_name("private_peer.py")]


def accuracy(model, X, y, splits):
    return np.mean([model.fit(X[a], y[a]).score(X[b], y[b]) for a, b in splits])


def peer(X, y, splits, epsilons):
    trains, tests = zip(*splits, strict=True)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.npz"
        np.savez(path, X=X, y=y, trains=trains, tests=tests, epsilons=epsilons)
        return json.loads(subprocess.check_output([*PEER, path]))


def plot(curves, epsilons, path):
    figure = Figure(figsize=(10, 2.8 * -(-len(curves) // 3)), layout="constrained")
    for at, (name, (ours, theirs, plain)) in enumerate(curves.items(), 1):
        axes = figure.add_subplot(-(-len(curves) // 3), 3, at, title=name, xscale="log")
        axes.plot(epsilons, 100 * np.array(ours), "o-", label="PrivateSVC")
        axes.plot(epsilons, 100 * np.array(theirs), "s-", label="diffprivlib, its best model")
        axes.axhline(100 * plain, color="grey", linestyle="--", label="SVC, no privacy")
        axes.set(xlabel="epsilon", ylabel="accuracy, %")
        axes.set_xticks(epsilons, map("{:g}".format, epsilons))
        axes.minorticks_off()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.savefig(path, dpi=90)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("tables", nargs="*", default=TABLES)
    arguments.add_argument("--seeds", type=int, default=30)
    arguments.add_argument("--peer-seeds", type=int, default=5)
    arguments.add_argument("--plot", type=Path, help="also run each epsilon, and draw the curves")
    options, curves = arguments.parse_args(), {}
    epsilons = EPSILONS if options.plot else [1]
    models = "`PrivateSVC`", "With δ = 10⁻⁶", "diffprivlib", "`SVC`, no privacy"
    print_header("Table", *models, "Degree", "Fit on all rows, s")
    for name in options.tables:
        X, y = load_scaled(options.data, name)
        splitter = StratifiedShuffleSplit(options.seeds, test_size=0.3, random_state=0)
        splits, declared = list(splitter.split(X, y)), ((-1, 1), np.unique(y))
        ours = [accuracy(PrivateSVC(epsilon, 0, *declared), X, y, splits) for epsilon in epsilons]
        gaussian = accuracy(PrivateSVC(1, 1e-6, *declared), X, y, splits)
        theirs = peer(X, y, splits[: options.peer_seeds], epsilons)
        plain = accuracy(SVC(), X, y, splits[: 1 if len(y) > 10_000 else 10])
        curves[name], at = (ours, theirs, plain), epsilons.index(1)
        seconds, _ = timed(PrivateSVC(1, 0, *declared).fit, X, y)
        degree = PrivateSVC(1, 0, *declared).fit(X[splits[0][0]], y[splits[0][0]]).degree_
        scores = (f"{100 * score:.1f}" for score in (ours[at], gaussian, theirs[at], plain))
        print_row(name, *scores, degree, f"{seconds:.2g}")
    if options.plot:
        plot(curves, epsilons, options.plot)


if __name__ == "__main__":
    main()
