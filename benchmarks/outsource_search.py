"""The whole outsourced job against GridSearchCV(SVC), on LIBSVM's 110 x 5 search."""

import numpy as np
from common import GRID, NINE, geometric_mean, load, parser, print_row, split, timed
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from veilml import OutsourcedSVC

NON_LINEAR = ["sonar", "clusters10", "clusters20", "checkerboard"]


def contenders(options):
    makers = {
        "veilml": lambda seed: OutsourcedSVC(random_state=seed),
        "SVC": lambda seed: GridSearchCV(SVC(), GRID, n_jobs=options.threads),
    }
    if options.non_linear:
        makers["100 landmarks"] = lambda seed: OutsourcedSVC(n_landmarks=100, random_state=seed)
    if options.intelex:
        from sklearnex.svm import SVC as IntelSVC

        makers["intelex"] = lambda seed: GridSearchCV(
            IntelSVC(n_jobs=1), GRID, n_jobs=options.threads
        )
    return makers


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--splits", type=int, default=5)
    arguments.add_argument("--threads", type=int, default=2)
    arguments.add_argument("--intelex", action="store_true", help="needs the bench group")
    arguments.add_argument("--non-linear", action="store_true", help="the hard tables instead")
    options = arguments.parse_args()
    threadpool_limits(options.threads)
    makers = contenders(options)
    X, y = load(options.data, "iris")
    for make in makers.values():  # Imports and worker processes are not part of anyone's time.
        make(0).fit(X / X.max(), y > 1)

    print_row("table", *(f"{name} %, s" for name in makers))
    accuracies, seconds = [], []
    for table in NON_LINEAR if options.non_linear else NINE:
        runs = np.empty((options.splits, len(makers), 2))
        for seed in range(options.splits):
            X, X_test, y, y_test = split(*load(options.data, table), seed)
            for at, make in enumerate(makers.values()):
                taken, model = timed(make(seed).fit, X, y)
                runs[seed, at] = 100 * model.score(X_test, y_test), taken
        accuracies.append(runs[..., 0].mean(axis=0))
        seconds.append(np.median(runs[..., 1], axis=0))
        print_row(
            table, *(f"{a:.1f}, {s:.3g}" for a, s in zip(accuracies[-1], seconds[-1], strict=True))
        )
    print_row("mean accuracy", *np.mean(accuracies, axis=0).round(2))
    times = np.array(seconds).T
    print_row("time over veilml's", *(f"{geometric_mean(own / times[0]):.1f}" for own in times))


if __name__ == "__main__":
    main()
