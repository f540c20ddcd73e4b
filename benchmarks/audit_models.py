"""What the audit recovers from Taylor models."""

import numpy as np
from audit_common import model_trials, only
from common import load_scaled, parser, print_row, timed
from scipy.spatial import cKDTree
from sklearn.svm import SVC

from veilml import TaylorSVC, convert_svc
from veilml.audit.clock import Clock
from veilml.audit.recoveries import tensor_decomposition
from veilml.audit.scoring import EXACT, NEAR
from veilml.core.threads import serial_blas
from veilml.svm.monomials import count_monomials

TABLES = ["heart", "breast", "diabetes", "ionosphere", "sonar", "australian", "liver"]


def both_models(X, y, degree):
    """A converted and a trained model, each with its support vectors."""
    source = SVC(gamma="auto").fit(X, y)
    yield "converted", convert_svc(source, degree, accept_leak=True), source.support_vectors_
    if count_monomials(X.shape[1], degree) < 100_000:
        trained = TaylorSVC(degree).fit(X, y)
        yield "trained", trained, X[trained.decision_function(X) * (2 * y - 1) < 1]


def weights_alone(data, seconds):
    print_row("table", "model", "degree", "support vectors", "rho", "exact", "near", "s")
    for name in TABLES:
        X, y = load_scaled(data, name)
        for degree in range(2, 5 if name == "sonar" else 6):
            for kind, model, vectors in both_models(X, y, degree):
                view, vectors = model_trials(model, X, y).view, np.unique(vectors, axis=0)
                with serial_blas():
                    took, rows = timed(tensor_decomposition.recover, view, None, Clock.of(seconds))
                found = np.nan_to_num(rows.values).clip(-9, 9)
                varies = X.std(axis=0) > 0
                gaps = cKDTree(found[:, varies]).query(vectors[:, varies], p=np.inf)[0] / 2
                rho = count_monomials(X.shape[1], degree) / vectors.shape[0] / (X.shape[1] + 1)
                rates = (f"{np.mean(gaps <= tolerance):.1%}" for tolerance in (EXACT, NEAR))
                print_row(name, kind, degree, len(vectors), f"{rho:.2f}", *rates, f"{took:.1f}")


def all_other_rows(data, seconds):
    print_row("table", "model at degree 2", "exact", "tried", "s")
    for name in TABLES:
        X, y = load_scaled(data, name)
        for kind, model, _ in both_models(X, y, 2):
            took, found = timed(only, model_trials(model, X, y), "all_other_rows", 4 * seconds)
            print_row(name, kind, found.rows_exact, found.attack.trials, f"{took:.1f}")


def categories_and_lists(data, seconds):
    print_row("table", "model", "degree", "attack", "support vectors", "recovered")
    cases = [("adult", 2, "rare_categories"), ("adult", 3, "rare_categories")]
    cases += [(name, 2, "candidate_list") for name in ("ionosphere", "sonar")]
    for name, degree, attack in [*cases, ("heart", 3, "candidate_list")]:
        X, y = load_scaled(data, name, 2000)
        for kind, model, vectors in both_models(X, y, degree):
            found = only(model_trials(model, X, y), attack, seconds)
            count = found.rows_recovered if found.rows_exact is None else found.rows_exact
            print_row(name, kind, degree, attack, len(vectors), count)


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
