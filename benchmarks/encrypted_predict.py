"""Encrypted prediction over HTTP, from the rows to their labels, beside local prediction."""

import warnings
from itertools import product

import numpy as np
from common import load_scaled, parser, print_row, timed
from services import provider

import veilml
from veilml.net.address import Provider
from veilml.outsource.prediction import remote_scores

# Table, degree, and rows to predict.
CASES = [
    ("heart", 2, 100_000),
    ("heart", 2, 20_000),
    ("heart", 2, 100),
    ("heart", 1, 20_000),
    ("heart", 3, 20_000),
    ("sonar", 2, 20_000),
]


def measure(model, rows, url, encrypt_model):
    def remotely():
        return veilml.predict_remotely(
            model, rows, url, encrypted=True, encrypt_model=encrypt_model
        )

    runs = [timed(remotely) for _ in range(3)]
    seconds, (local, labels) = np.median([run[0] for run in runs]), timed(model.predict, rows)
    scores, _ = remote_scores(model.model_, rows, Provider(url), True, encrypt_model)
    error = np.abs(scores - model.model_.scores(rows)).max()
    wrong = sum(np.sum(predicted != labels) for _, predicted in runs)
    rates = (f"{len(rows) / each:,.0f}" for each in (seconds, local))
    return f"{seconds:.2f}", *rates, f"{error:.0e}", wrong


def main():
    options = parser(__doc__).parse_args()
    warnings.simplefilter("ignore")
    titles = "s", "Rows a second", "Local", "Largest error", "Other labels"
    print_row("Columns", "Degree", "Rows", "Model", *titles)
    with provider() as url:
        for (name, degree, count), encrypt_model in product(CASES, (False, True)):
            X, y = load_scaled(options.data, name)
            model, rng = veilml.TaylorSVC(degree).fit(X, y), np.random.default_rng(0)
            rows = X[rng.integers(len(X), size=count)] + rng.normal(0, 0.1, (count, X.shape[1]))
            figures = measure(model, rows, url, encrypt_model)
            print_row(
                X.shape[1], degree, count, "encrypted" if encrypt_model else "clear", *figures
            )


if __name__ == "__main__":
    main()
