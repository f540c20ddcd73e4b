"""Encrypted prediction over HTTP, from the rows to their labels, beside local prediction."""

import warnings

import numpy as np
from common import load_scaled, parser, print_header, print_row, timed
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
    return len(rows) / seconds, len(rows) / local, error, wrong


def main():
    options = parser(__doc__).parse_args()
    warnings.simplefilter("ignore")
    rates = "Rows a second", "With the model encrypted", "Locally"
    print_header("Columns", "Degree", "Rows", *rates, "Largest error in a score", "Other labels")
    with provider() as url:
        for name, degree, count in CASES:
            X, y = load_scaled(options.data, name)
            model, rng = veilml.TaylorSVC(degree).fit(X, y), np.random.default_rng(0)
            rows = X[rng.integers(len(X), size=count)] + rng.normal(0, 0.1, (count, X.shape[1]))
            runs = (measure(model, rows, url, encrypt_model) for encrypt_model in (False, True))
            remote, local, errors, wrong = zip(*runs, strict=True)
            rates = (f"{float(f'{rate:.2g}'):,.0f}" for rate in (*remote, max(local)))
            print_row(X.shape[1], degree, f"{count:,}", *rates, f"{max(errors):.0e}", sum(wrong))


if __name__ == "__main__":
    main()
