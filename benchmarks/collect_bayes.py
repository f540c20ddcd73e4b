"""Naive Bayes from randomized columns of magic, beside the same on true and on raw values."""

import numpy as np
from common import load, parser, print_header, print_row, split
from sklearn.naive_bayes import CategoricalNB

from veilml import Randomizer, ReconstructedNB


def binned_bayes(X, y, tests, truth, bins):
    def binned(rows):
        return np.digitize(rows, np.linspace(-1, 1, bins + 1)[1:-1])

    return CategoricalNB(min_categories=bins).fit(binned(X), y).score(binned(tests), truth)


def accuracies(X, tests, y, truth, loss):
    randomizers = [Randomizer.for_privacy_loss(loss, column) for column in X.T]
    reports = np.column_stack(
        [each.randomize(own) for each, own in zip(randomizers, X.T, strict=True)]
    )
    return [
        binned_bayes(X, y, tests, truth, 75),
        binned_bayes(reports, y, tests, truth, 75),
        *(
            ReconstructedNB(randomizers, method=each).fit(reports, y).score(tests, truth)
            for each in ("qp", "em")
        ),
    ]


def main():
    options = parser(__doc__)
    options.add_argument("--splits", type=int, default=10)
    options.add_argument("--tables", nargs="+", default=["magic", "phoneme", "diabetes"])
    chosen = options.parse_args()
    print_header(
        "Accuracy, %",
        "Privacy loss",
        "True values",
        "Reports as they are",
        "Reconstructed, `qp`",
        "`em`",
    )
    for name in chosen.tables:
        for loss in (0.5, 0.3):
            runs = [
                accuracies(*split(*load(chosen.data, name), seed), loss)
                for seed in range(chosen.splits)
            ]
            print_row(name, loss, *(f"{100 * mean:.1f}" for mean in np.mean(runs, axis=0)))


if __name__ == "__main__":
    main()
