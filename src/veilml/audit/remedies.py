"""What each remedy costs in accuracy, by training anew on the owner's table."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from veilml.audit.clock import Clock, OutOfTime
from veilml.audit.findings import Remedy
from veilml.audit.subjects import Subject
from veilml.audit.truth import Labelled, Truth
from veilml.audit.views import JobView, ModelView
from veilml.core import progress
from veilml.core.errors import VeilError
from veilml.outsource.estimator import OutsourcedSVC
from veilml.release.estimator import TaylorSVC
from veilml.release.private_estimator import PrivateSVC
from veilml.svm.monomials import count_monomials

_MOST_ROWS, _MOST_FEATURES, _PRIVATE_FITS = 5000, 100_000, 5
_CS = [0.1, 1, 10, 100]


def price_remedies(
    subject: Subject,
    view: ModelView | JobView,
    truth: Truth,
    clock: Clock,
    rng: np.random.Generator,
) -> list[Remedy]:
    """Those that there is time for. The first is the method as it is now, or a stand-in."""
    train, test = _split(truth, rng)
    book, remedies = truth.codebook, list[Remedy]()
    # A schema has scaled its features already, and the noise of a job is in those units.
    middle, scale = (0, 1) if truth.schema else ((book.low + book.high) / 2, 2 / book.span)
    X, X_test = (train.rows - middle) * scale, (test.rows - middle) * scale
    for name, how, model in _candidates(subject, view, X.shape[1], np.unique(truth.table.labels)):
        # Privacy noise costs less on more rows, and differs from fit to fit.
        rows, fits = (
            (slice(None), _PRIVATE_FITS)
            if isinstance(model, PrivateSVC)
            else (slice(_MOST_ROWS), 1)
        )
        try:
            with progress.listening(clock.interrupt):
                scores = [
                    model.fit(X[rows], train.labels[rows]).score(X_test, test.labels)
                    for _ in range(fits)
                ]
        except OutOfTime:
            break
        except VeilError:  # This table is too small or too wide for that method.
            if not remedies:
                break
            continue
        accuracy = float(np.mean(scores))
        remedies.append(
            Remedy(
                name, accuracy, 100 * (remedies[0].accuracy - accuracy) if remedies else 0.0, how
            )
        )
    return remedies


def _split(truth: Truth, rng: np.random.Generator) -> tuple[Labelled, Labelled]:
    table, shuffled = truth.table, rng.permutation(len(truth.table))
    cut = len(table) if truth.holdout else int(0.7 * len(table))
    train, test = (
        Labelled(table.rows[part], table.labels[part]) for part in np.split(shuffled, [cut])
    )
    return train, truth.holdout or test


def _candidates(
    subject: Subject, view: Any, width: int, classes: Any
) -> Iterator[tuple[str, str, Any]]:
    search = {"C": _CS, "cv": 3, "random_state": 0}
    kernel = subject.job.kernel.name if subject.job else "rbf"
    reduced: dict[str, Any] = search | {
        "gamma": [0.25 / width, 1 / width, 4 / width],
        "n_landmarks": 150,
    }
    degree = view.weights[0].expansion.degree if getattr(view, "weights", ()) else 0
    if degree and count_monomials(width, degree) <= _MOST_FEATURES:
        yield f"Degree {degree}, without privacy noise", "", TaylorSVC(degree, **search)  # type: ignore[arg-type]
    else:
        yield "A kernel SVM, without noise", "", OutsourcedSVC(kernel, **reduced)
    if subject.job:
        for noise in (0.1, 0.2, 0.5):
            yield (
                f"Row noise {noise}",
                f"veilml mask --noise {noise}",
                OutsourcedSVC(kernel, noise=noise, **reduced),
            )
    for epsilon in (4, 1, 0.5):
        private = PrivateSVC(epsilon, bounds=(-1, 1), classes=classes)
        yield f"Epsilon {epsilon}", f"veilml train --epsilon {epsilon}", private
    for lower in () if subject.job else range(1, min(degree or 3, 4)):
        yield f"Degree {lower}", f"veilml train --degree {lower}", TaylorSVC(lower, **search)  # type: ignore[arg-type]
