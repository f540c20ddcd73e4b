"""PerturBoost on the poster's eight tables, beside AdaBoostClassifier with as many rounds."""

import warnings

import numpy as np
from common import POSTER, geometric_mean, load, parser, print_row, split, timed
from sklearn.ensemble import AdaBoostClassifier

from veilml import PerturBoostClassifier
from veilml.models.interface import Interface
from veilml.outsource.boosting import BoostSettings, mask

BASES = ("stump", "linear")


def differing_answers(X, y, base, seed):
    """Between the masked queries on masked rows, and the plain ones on plain rows."""
    interface = Interface.of_arrays(np.unique(y), X.shape[1], None)
    settings = BoostSettings(base, seed, order_preserving=base == "stump" and seed % 2)
    job, key = mask(X, y, interface, settings)
    pool = key.rasp.queries
    plain = pool.along(pool.standardised(X[key.order])) > pool.cuts
    return np.sum(job.queries.answers(job.rows) != plain), plain.size


def one_split(X, y, base, seed, rounds):
    X, X_test, y, y_test = split(X, y, seed)
    ours, model = timed(PerturBoostClassifier(base, random_state=seed, rounds=rounds).fit, X, y)
    theirs, peer = timed(AdaBoostClassifier(n_estimators=model.n_rounds_).fit, X, y)
    errors = [100 * (1 - each.score(X_test, y_test)) for each in (model, peer)]
    return *errors, model.n_rounds_, ours, theirs, *differing_answers(X, y, base, seed)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--splits", type=int, default=10)
    arguments.add_argument("--tables", nargs="+", default=POSTER)
    arguments.add_argument("--rounds", type=int, help="a fixed count, in place of validation")
    options = arguments.parse_args()
    warnings.simplefilter("ignore")
    for base in BASES:
        print_row(base, "Error, %", "Peer's", "Rounds", "s", "Peer's s", "Ratio", "Least ratio")
        means, answers = [], np.zeros(2)
        for name in options.tables:
            X, y = load(options.data, name, fill=True)
            asked, seeds = options.rounds or "auto", range(options.splits)
            runs = np.array([one_split(X, y, base, seed, asked) for seed in seeds])
            error, peer, rounds, ours, theirs = runs.mean(axis=0)[:5]
            means.append((error, peer, theirs / ours))
            answers += runs[:, 5:].sum(axis=0)
            ratios = f"{theirs / ours:.1f}", f"{(runs[:, 4] / runs[:, 3]).min():.1f}"
            times = f"{ours:.3f}", f"{theirs:.2f}"
            print_row(name, f"{error:.1f}", f"{peer:.1f}", f"{rounds:.0f}", *times, *ratios)
        errors, peers, ratios = np.array(means).T
        both = f"{errors.mean():.2f}", f"{peers.mean():.2f}"
        print_row("Mean", *both, "", "", "", f"{geometric_mean(ratios):.1f}")
        print(f"{answers[0]:,.0f} of {answers[1]:,.0f} masked answers differ from the plain ones.")


if __name__ == "__main__":
    main()
