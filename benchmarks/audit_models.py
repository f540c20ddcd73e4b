"""What the audit recovers from Taylor models."""

import numpy as np
import pandas as pd
from audit_common import model_trials, only
from common import joined, load_scaled, parser, print_header, print_row
from scipy.spatial import cKDTree
from sklearn.svm import SVC

from veilml import TaylorSVC, convert_svc
from veilml.audit.attacks.model import tensor_decomposition
from veilml.audit.clock import Clock
from veilml.audit.scoring.scores import EXACT, NEAR
from veilml.core.threads import serial_blas
from veilml.learn.taylor.monomials import count_monomials

TABLES = ["heart", "breast", "diabetes", "ionosphere", "sonar", "australian", "liver"]


def both_models(X, y, degree):
    """A converted and a trained model, each with its support vectors."""
    source = SVC(gamma="auto").fit(X, y)
    yield "converted", convert_svc(source, degree, accept_leak=True), source.support_vectors_
    if count_monomials(X.shape[1], degree) < 100_000:
        trained = TaylorSVC(degree).fit(X, y)
        yield "trained", trained, X[trained.decision_function(X) * (2 * y - 1) < 1]


def decomposed(data, seconds):
    for name in TABLES:
        X, y = load_scaled(data, name)
        for degree in range(2, 5 if name == "sonar" else 6):
            for kind, model, vectors in both_models(X, y, degree):
                view, vectors = model_trials(model, X, y).view, np.unique(vectors, axis=0)
                with serial_blas():
                    rows = tensor_decomposition.recover(view, None, Clock.of(seconds))
                found = np.nan_to_num(rows.values).clip(-9, 9)
                varies = X.std(axis=0) > 0
                gaps = cKDTree(found[:, varies]).query(vectors[:, varies], p=np.inf)[0] / 2
                rho = count_monomials(X.shape[1], degree) / vectors.shape[0] / (X.shape[1] + 1)
                yield name, kind, degree, rho, *(100 * np.mean(gaps <= at) for at in (EXACT, NEAR))


def weights_alone(data, seconds):
    names = ["table", "kind", "degree", "rho", "exact", "near"]
    runs = pd.DataFrame(decomposed(data, seconds), columns=names)
    print_header("ρ", "Models tried", "Support vectors near")
    for _, own in runs.groupby(np.digitize(runs.rho, [0.5, 1.2, 2], right=True)):
        near = f"{own.near.min():.0f} to {own.near.max():.0f}%"
        print_row(f"{own.rho.min():.2f} to {own.rho.max():.2f}", len(own), near)
    print_header("Table", "Model", "Degree 2", "3", "4", "5")
    for key, own in runs.groupby(["table", "kind"], sort=False):
        cells = [joined(rates, ".3g") for rates in own[["exact", "near"]].to_numpy()]
        print_row(*key, *cells, *["not run"] * (4 - len(cells)))


def all_other_rows(data, seconds):
    print_header("Exact, from all other rows", "Converted", "Trained")
    for name in TABLES:
        X, y = load_scaled(data, name)
        runs = (model_trials(model, X, y) for _, model, _ in both_models(X, y, 2))
        found = (only(run, "all_other_rows", 4 * seconds) for run in runs)
        print_row(name, *(f"{own.rows_exact} of {own.attack.trials}" for own in found))


def categories_and_lists(data, seconds):
    print_header("Table", "Model", "Degree", "Attack", "Support vectors", "Recovered")
    cases = [("adult", 2, "rare_categories"), ("adult", 3, "rare_categories")]
    cases += [(name, 2, "candidate_list") for name in ("ionosphere", "sonar")]
    for name, degree, attack in [*cases, ("heart", 3, "candidate_list")]:
        X, y = load_scaled(data, name, 2000)
        for kind, model, vectors in both_models(X, y, degree):
            found = only(model_trials(model, X, y), attack, seconds)
            count = found.rows_recovered if found.rows_exact is None else found.rows_exact
            print_row(name, kind, degree, f"`{attack}`", len(vectors), count)


def main():
    parts = {part.__name__: part for part in (weights_alone, all_other_rows, categories_and_lists)}
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=parts)
    arguments.add_argument("--seconds", type=float, default=30)
    options = arguments.parse_args()
    for name in [options.only] if options.only else parts:
        parts[name](options.data, options.seconds)


if __name__ == "__main__":
    main()
