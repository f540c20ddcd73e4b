"""The outsourced job on large tables: the search on magic, growth with rows, and masking."""

import resource
import sys

import numpy as np
from common import load, parser, print_header, print_row, split, timed

from veilml import OutsourcedSVC
from veilml.models.interface import Interface
from veilml.outsource.settings import SvmSettings
from veilml.outsource.svm.masking import mask


def full_search(data):
    """Goes first, so that the process's peak memory is its own."""
    X, X_test, y, y_test = split(*load(data, "magic"), 0)
    seconds, model = timed(OutsourcedSVC(random_state=0).fit, X, y)
    held_out = f"{model.score(X_test, y_test):.1%} on the held-out rows"
    print_row(f"The default search on {len(X):,} rows of magic", f"{seconds:.1f} s, {held_out}")
    X, y = np.vstack([X, X_test]), np.append(y, y_test)
    seconds, _ = timed(OutsourcedSVC(random_state=0).fit, X, y)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    memory = f"{peak / 1e6:.0f} MB at the process's peak"
    print_row(f"The same on all {len(X):,} rows", f"{seconds:.1f} s, and {memory}")


def growth(data, name, n_rows):
    X, _, y, _ = split(*load(data, name), 0)
    model = OutsourcedSVC(n_landmarks=200, random_state=0)
    small, large = (
        np.median([timed(model.fit, X[:count], y[:count])[0] for _ in range(3)])
        for count in (n_rows, 10 * n_rows)
    )
    work = f"Ten times {n_rows:,} rows of {name}, at 200 landmarks"
    print_row(work, f"{large:.2f} s, or {large / small:.1f} times the time")


def masking():
    rng = np.random.default_rng(0)
    X, y = rng.uniform(-1, 1, (50_000, 1000)), rng.integers(2, size=50_000)
    matrix, interface = rng.normal(size=(1000, 1000)), Interface((0, 1), 1000)
    runs = [
        (
            timed(np.matmul, X, matrix)[0],
            timed(mask, X, y, interface, SvmSettings(tuning="grid"))[0],
        )
        for _ in range(7)
    ]
    bare, ours = np.median(runs, axis=0)
    ratio = f"{ours / bare:.2f} times one bare matrix product of that size"
    print_row("Masking 50,000 × 1,000, for a grid search", f"{ours:.2f} s, or {ratio}")


if __name__ == "__main__":
    folder = parser(__doc__).parse_args().data
    print_header("Work", "Result")
    full_search(folder)
    growth(folder, "magic", 1300)
    growth(folder, "skin", 15_000)
    masking()
