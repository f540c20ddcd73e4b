"""What each remedy costs in accuracy, by training anew on the owner's table."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from veilml.audit.attacks.views import JobView, ModelView, RaspView
from veilml.audit.clock import Clock, OutOfTime
from veilml.audit.findings import Rate, Remedy
from veilml.audit.scoring.truth import Truth
from veilml.audit.targets.model import Subject
from veilml.core import progress
from veilml.core.arrays import Ints
from veilml.core.errors import VeilError
from veilml.learn.taylor.monomials import count_monomials
from veilml.outsource.boost.estimator import PerturBoostClassifier
from veilml.outsource.svm.estimator import OutsourcedSVC
from veilml.provider.methods.svm.messages import SvmJob
from veilml.release.private.estimators import PrivateSVC
from veilml.release.taylor.estimator import TaylorSVC

_MOST_ROWS, _MOST_FEATURES, _PRIVATE_FITS = 5000, 100_000, 5
_FOLDS, _ENOUGH_TESTED = 4, 1000
_CS = [0.1, 1, 10, 100]


def price_remedies(
    subject: Subject,
    view: ModelView | JobView,
    truth: Truth,
    clock: Clock,
    rng: np.random.Generator,
) -> list[Remedy]:
    """Those that there is time for. The first is the method as it is now, or a stand-in."""
    book, remedies = truth.codebook, list[Remedy]()
    sides = [truth.table, *filter(None, [truth.holdout])]
    X, y = np.vstack([side.rows for side in sides]), np.hstack([side.labels for side in sides])
    if not truth.schema:  # A schema has scaled its features, and a job's noise is in those units.
        X = (X - (book.low + book.high) / 2) * 2 / book.span
    splits = _splits(len(y), rng)
    for name, how, model in _candidates(subject, view, X.shape[1], np.unique(y)):
        # Privacy noise costs less on more rows, and differs from fit to fit.
        most, fits = (None, _PRIVATE_FITS) if isinstance(model, PrivateSVC) else (_MOST_ROWS, 1)
        try:
            with progress.on_progress(clock.interrupt):
                scores = [
                    model.fit(X[train[:most]], y[train[:most]]).score(X[test], y[test])
                    for train, test in splits * fits
                ]
        except OutOfTime:
            break
        except VeilError:  # This table is too small or too wide for that method.
            if not remedies:
                break
            continue
        accuracy, tested = float(np.mean(scores)), sum(len(test) for _, test in splits)
        rate = Rate.of(round(accuracy * tested), tested)
        cost = 100 * (remedies[0].accuracy - accuracy) if remedies else 0.0
        remedies.append(Remedy(name, accuracy, cost, how, 50 * (rate.high - rate.low)))
    return remedies


def _splits(count: int, rng: np.random.Generator) -> list[tuple[Ints, Ints]]:
    """Folds of cross-validation, until they have tested enough rows."""
    shuffled = rng.permutation(count)
    folds = np.array_split(shuffled, _FOLDS)[: math.ceil(_FOLDS * _ENOUGH_TESTED / count)]
    return [(shuffled[~np.isin(shuffled, fold)], fold) for fold in folds]


def _candidates(
    subject: Subject, view: Any, width: int, classes: Any
) -> Iterator[tuple[str, str, Any]]:
    search = {"C": _CS, "cv": 3, "random_state": 0}
    kernel = subject.job.kernel.name if isinstance(subject.job, SvmJob) else "rbf"
    reduced: dict[str, Any] = search | {
        "gamma": [0.25 / width, 1 / width, 4 / width],
        "n_landmarks": 150,
    }
    degree = view.weights[0].expansion.degree if getattr(view, "weights", ()) else 0
    outsourced: Callable[..., Any] = partial(OutsourcedSVC, kernel, **reduced)
    name, method = "A kernel SVM", "geometric" * getattr(view, "is_geometric", False)
    if isinstance(view, RaspView):
        outsourced = partial(PerturBoostClassifier, view.base, cv=3, random_state=0)
        name, method = "PerturBoost", f"boost --base {view.base}"
    if degree and count_monomials(width, degree) <= _MOST_FEATURES:
        yield f"Degree {degree}, without privacy noise", "", TaylorSVC(degree, **search)  # type: ignore[arg-type]
    else:
        yield f"{name}, without noise", "", outsourced()
    command = "veilml mask" + f" --method {method}" * bool(method)
    for noise in (0.1, 0.2, 0.5) if subject.job else ():
        yield f"Row noise {noise}", f"{command} --noise {noise}", outsourced(noise=noise)
    for epsilon in (4, 1, 0.5):
        private = PrivateSVC(epsilon, bounds=(-1, 1), classes=classes)
        yield f"Epsilon {epsilon}", f"veilml train --epsilon {epsilon} --schema FILE", private
    for lower in () if subject.job else range(1, min(degree or 3, 4)):
        yield f"Degree {lower}", f"veilml train --degree {lower}", TaylorSVC(lower, **search)  # type: ignore[arg-type]
