"""The default outsourced model beside a tuned SVC, on tables with many classes."""

import time

import numpy as np
from common import GRID, load, parser, print_header, print_row, split, timed
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from veilml import OutsourcedSVC
from veilml.models.interface import Interface
from veilml.outsource.settings import SvmSettings
from veilml.outsource.svm.masking import mask

# LIBSVM's whole grid would take hours on the larger tables. This part holds their best points.
SMALL_GRID = {"C": [2, 8, 32], "gamma": [0.5, 2, 8]}


def tables(data):
    """Each with its splits, and SVC's search."""
    yield "digits", [split(*load_digits(return_X_y=True), 0)], GridSearchCV(SVC(), GRID)
    search = GridSearchCV(SVC(), SMALL_GRID, cv=3)
    yield "landsat", [split(*load(data, "landsat"), seed) for seed in range(3)], search
    X, y = load(data, "letter")
    X = MinMaxScaler((-1, 1)).fit(X[:16_000]).transform(X)
    yield "letter", [(X[:16_000], X[16_000:], y[:16_000], y[16_000:])], search


def measured(model, X, X_test, y, y_test):
    started = time.process_time()
    seconds, _ = timed(model.fit, X, y)
    cpu_seconds = time.process_time() - started
    return 100 * model.score(X_test, y_test), seconds, cpu_seconds


def fraction_of_a_product(X, y):
    """The search's operations a second, over those of one large float64 matrix product.

    Only the sums over the rows and one Cholesky factorization for each fit count as work.
    """
    interface = Interface.of_arrays(np.unique(y), X.shape[1], None)
    job, _ = mask(X, y, interface, SvmSettings(random_state=0))
    seconds, result = timed(job.solve)
    cells = result.outcome.cells
    trials = {(cell.gamma, cell.n_landmarks) for cell in cells}
    operations = sum(len(X) * count**2 for _, count in trials)
    operations += sum((len(cell.scores) + 1) * cell.n_landmarks**3 / 3 for cell in cells)
    matrix = np.random.default_rng(0).normal(size=(3000, 3000))
    bare = min(timed(np.matmul, matrix, matrix.T.copy())[0] for _ in range(3))
    return operations / seconds / (2 * 3000**3 / bare)


def main():
    data = parser(__doc__).parse_args().data
    titles = "veilml, %", "`SVC`, %", "veilml, s", "veilml, CPU s", "`GridSearchCV(SVC)`, CPU s"
    print_header("Table", *titles, "Speed over a matrix product's")
    for name, splits, search in tables(data):
        ours = np.mean([measured(OutsourcedSVC(random_state=0), *parts) for parts in splits], 0)
        theirs = np.mean([measured(search, *parts) for parts in splits], 0)
        X, _, y, _ = splits[0]
        print_row(
            f"{name}, {len(X):,} × {X.shape[1]}",
            *(f"{figure:.1f}" for figure in (ours[0], theirs[0], *ours[1:], theirs[2])),
            f"{fraction_of_a_product(X, y):.2f}",
        )


if __name__ == "__main__":
    main()
