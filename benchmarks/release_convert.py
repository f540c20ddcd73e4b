"""Converting an SVC: agreement and accuracy by degree, the cap on gamma, and the model's size."""

import pickle
import tempfile
import warnings
from pathlib import Path

import numpy as np
from common import GRID, load, parser, print_row, split
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import veilml

# Section 3.6 of the dissertation.
EIGHT = "heart ionosphere liver diabetes australian german_numeric sonar breast".split()  # noqa: SIM905
DEGREES = range(1, 6)


def measure(X, X_test, y, y_test):
    """Held-out accuracies and agreements in percent, and the automatic degree."""
    cap = 1 / X.shape[1]
    capped = GRID | {"gamma": [*GRID["gamma"][GRID["gamma"] < cap], cap]}
    free, source = (GridSearchCV(SVC(), grid, n_jobs=2).fit(X, y) for grid in (GRID, capped))
    models = [veilml.convert_svc(source, d, accept_leak=True, X=X_test) for d in DEGREES]
    automatic = veilml.convert_svc(source, X=X_test)
    accuracies = [model.score(X_test, y_test) for model in (free, source, *models)]
    agreements = [model.agreement_ for model in (*models, automatic)]
    return [*np.multiply(100, accuracies + agreements), automatic.degree_]


def sizes():
    rng = np.random.default_rng(0)
    print_row("rows", "support vectors", "SVC, bytes", "degree 2, bytes", "degree 5, bytes")
    for n_rows in (1000, 2000, 5000, 10_000):
        y = np.arange(n_rows) % 2
        source = SVC(gamma="auto").fit(rng.normal(y[:, None] - 0.5, 0.6**0.5, (n_rows, 10)), y)
        with tempfile.TemporaryDirectory() as folder:
            paths = {degree: Path(folder, str(degree)) for degree in (2, 5)}
            for degree, path in paths.items():
                veilml.save(veilml.convert_svc(source, degree, accept_leak=True), path)
            ours = [path.stat().st_size for path in paths.values()]
        print_row(n_rows, len(source.support_), len(pickle.dumps(source)), *ours)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--splits", type=int, default=3)
    options = arguments.parse_args()
    warnings.simplefilter("ignore", veilml.VeilWarning)
    titles = [f"{what} d={degree}" for what in ("accuracy", "agreement") for degree in DEGREES]
    print_row("table", "SVC, any gamma", "SVC, capped", *titles, "agreement auto", "auto degree")
    means = []
    for table in EIGHT:
        runs = [measure(*split(*load(options.data, table), seed)) for seed in range(options.splits)]
        means.append(np.mean(runs, axis=0))
        print_row(table, *means[-1].round(1))
    print_row("mean", *np.mean(means, axis=0).round(1))
    sizes()


if __name__ == "__main__":
    main()
