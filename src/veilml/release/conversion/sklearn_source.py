"""Reading a fitted scikit-learn SVC, alone, after scalers or calibrated."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse
from scipy.optimize import least_squares
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.svm import SVC, NuSVC

from veilml.core.arrays import Floats, Matrix, dense, squared_norms
from veilml.core.errors import VeilError
from veilml.models.estimator import ModelClassifier
from veilml.models.interface import Interface
from veilml.models.kinds.voting import Voting
from veilml.models.pipeline.convert import model_of_pipeline
from veilml.models.scaling import Scaling
from veilml.release.conversion.calibrated import calibrated_estimator, with_calibration
from veilml.release.conversion.source import (
    Source,
    check_kernel,
    outsourced_source,
    pair_coefficients,
    squared_distances,
)

_SCALERS = (StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler)
_PROBES = 8


def estimator_source(estimator: Any) -> Source:
    steps = _steps(estimator) or [estimator]
    calibrators = [step for step in steps if isinstance(step, CalibratedClassifierCV)]
    steps = [step for step in steps if not isinstance(step, CalibratedClassifierCV)]
    if len(calibrators) > 1:
        raise VeilError("A CalibratedClassifierCV inside another cannot be converted. Use one.")
    *scalers, last = steps
    if hasattr(last, "refit"):
        raise VeilError("The search is not fitted, or has no best estimator. Fit it with refit.")
    if not isinstance(last, SVC | NuSVC | ModelClassifier):
        raise VeilError(
            "The source must be a fitted SVC or OutsourcedSVC, a Pipeline that ends in one, or a "
            f"model file's path. This is a {type(last).__name__}."
        )
    for step in scalers:
        if type(step) not in _SCALERS:
            raise VeilError(
                f"The pipeline's {type(step).__name__} cannot be folded into the model; only "
                "StandardScaler, MinMaxScaler, MaxAbsScaler and RobustScaler can. "
                "Convert the last step alone, and keep the others in front of it."
            )
    if not hasattr(last, "classes_") or not all(hasattr(s, "n_features_in_") for s in steps):
        raise VeilError("The source is not fitted. Call fit first.")
    source = _source(scalers, last)
    return with_calibration(source, calibrators[0]) if calibrators else source


def _source(scalers: list[Any], last: Any) -> Source:
    if isinstance(last, ModelClassifier) and last.model_.interface.schema:
        if scalers:
            raise VeilError(
                f"The pipeline's {type(scalers[0]).__name__} cannot be folded into a model that "
                "has a schema. That model scales its own columns, so train it without the scaler."
            )
        return replace(outsourced_source(last.model_), classes=last.classes_)
    if isinstance(last, ModelClassifier) and last.model_.interface.encoding:
        # The scalers come before the encoding, so they stay steps of the model's interface.
        model = model_of_pipeline(make_pipeline(*scalers, last))
        return replace(outsourced_source(model), classes=last.classes_)
    scaling = Scaling.none(last.n_features_in_)
    for scaler in scalers:
        scaling = _fold(scaling, scaler)
    if isinstance(last, ModelClassifier):
        source = outsourced_source(last.model_, scaling)
    else:
        source = _svc_source(last, scaling)
    names = getattr(scalers[0] if scalers else last, "feature_names_in_", None)
    interface = Interface.of_arrays(last.classes_, last.n_features_in_, names)
    return replace(source, interface=interface, classes=last.classes_)


def _steps(estimator: Any) -> list[Any]:
    """The fitted steps in order, out of their wrappers. A calibrator precedes what it wraps."""
    if isinstance(estimator, FrozenEstimator):
        return _steps(estimator.estimator)
    if isinstance(estimator, CalibratedClassifierCV):
        return [estimator, *_steps(calibrated_estimator(estimator))]
    if isinstance(estimator, Pipeline):
        return [step for _, inner in estimator.steps for step in _steps(inner)]
    if hasattr(estimator, "best_estimator_"):
        return _steps(estimator.best_estimator_)
    skipped = estimator is None or (isinstance(estimator, str) and estimator == "passthrough")
    return [] if skipped else [estimator]


def _fold(scaling: Scaling, scaler: Any) -> Scaling:
    if isinstance(scaler, MinMaxScaler):
        scaling = scaling.then(scaler.scale_, scaler.min_)
        return scaling.clipped(*scaler.feature_range) if scaler.clip else scaling
    center = (
        scaler.mean_ if getattr(scaler, "with_mean", False) else getattr(scaler, "center_", None)
    )
    scaling = scaling if center is None else scaling.then(1.0, -center.astype(np.float64))
    if scaler.scale_ is not None:
        scaling = scaling.then(1 / scaler.scale_.astype(np.float64), 0.0)
    return scaling.clipped(-1, 1) if getattr(scaler, "clip", False) else scaling


def _svc_source(svc: Any, scaling: Scaling) -> Source:
    check_kernel(svc.kernel)
    n_classes = len(svc.classes_)
    table = dense(svc.dual_coef_)
    if len(table) != n_classes - 1 or len(svc.n_support_) != n_classes:
        raise VeilError(
            "A class had no weight when this SVC was fitted, so its labels no longer match its "
            "coefficients. Remove that class's rows, and fit it again."
        )
    vectors = svc.support_vectors_
    by_pair = svc.decision_function_shape == "ovo"
    source = Source(
        interface=Interface.of_arrays(svc.classes_, svc.n_features_in_, None),
        scaling=scaling,
        vectors=scipy.sparse.csr_array(vectors) if scipy.sparse.issparse(vectors) else vectors,
        coefficients=pair_coefficients(table, svc.n_support_),
        biases=np.array(svc.intercept_),
        gamma=None,
        voting=Voting(bool(svc.break_ties), by_pair) if n_classes > 2 else None,
        loses_probabilities=hasattr(svc, "predict_proba"),
    )
    guess = _guess_gamma(svc.gamma, source.vectors)
    probes, truth = _probe(svc, source.vectors, guess)
    if svc.kernel == "rbf":
        gamma = _solve_gamma(source, guess, probes, truth) if svc.gamma == "scale" else guess
        source = replace(source, gamma=gamma)
    size = 1 + np.abs(truth).max() + 1e-3 * np.abs(table).sum()
    if not np.abs(source.scores(probes) - truth).max() <= 1e-6 * size:
        raise VeilError(
            "The SVC's scores cannot be rebuilt from its attributes. Scale the features and fit "
            "it again, with a number for gamma, and change no parameter afterwards."
        )
    return source


def _guess_gamma(given: Any, vectors: Matrix) -> float:
    """For "scale", the support vectors' variance is near the training rows', but not the same."""
    n_rows, width = vectors.shape
    if given != "scale":
        return 1 / width if given == "auto" else float(given)
    square = squared_norms(vectors).sum() / (n_rows * width)
    variance = square - (vectors.sum() / (n_rows * width)) ** 2
    return float(1 / (width * variance)) if variance > 1e-14 * square else 1.0


def _probe(svc: Any, vectors: Matrix, gamma: float) -> tuple[Floats, Floats]:
    """Points about one kernel width from support vectors, and the SVC's scores there by pair."""
    rng = np.random.default_rng(0)
    width = vectors.shape[1]
    probes = dense(vectors[rng.integers(vectors.shape[0], size=_PROBES)])
    probes += rng.normal(size=probes.shape) / np.sqrt(2 * (gamma or 1) * width)
    plain = copy(svc).set_params(decision_function_shape="ovo")
    vars(plain).pop("feature_names_in_", None)
    return probes, plain.decision_function(probes).reshape(_PROBES, -1)


def _solve_gamma(source: Source, guess: float, probes: Floats, truth: Floats) -> float:
    """No public attribute holds the number behind "scale", but the scores determine it."""
    distances = guess * squared_distances(probes, source.vectors)

    def misses(log_factor: Any) -> Floats:
        scores = np.exp(-np.exp(log_factor) * distances) @ source.coefficients.T + source.biases
        return np.asarray(scores - truth).ravel()

    if np.abs(misses(0.0)).max() <= 1e-13 * (1 + np.abs(truth).max()):
        return guess
    start = min(np.linspace(-14, 14, 113), key=lambda value: np.abs(misses(value)).sum())
    found = least_squares(misses, [start], xtol=1e-15, ftol=None, gtol=None, max_nfev=100)
    return float(guess * np.exp(found.x[0]))
