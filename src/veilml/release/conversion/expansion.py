"""Turning a Gaussian SVM into weights on Taylor features: w = Σᵢ coefficientᵢ · φ(vectorᵢ)."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from veilml.core.arrays import Floats, Matrix, dense
from veilml.core.errors import LeakError, LeakWarning, VeilError, warn
from veilml.core.files import PathLike, check_readable, refuse_pickle
from veilml.learn.encoding.record import REVEALS as ENCODING
from veilml.learn.taylor.expansion import Expansion, check_degree, check_size, highest_degree
from veilml.models.calibrating import CALIBRATION_ROWS, after_calibration
from veilml.models.kinds.taylor import LinearScorer, TaylorScorer
from veilml.models.model import Model
from veilml.models.scaling import Scaling
from veilml.models.store import load
from veilml.release import guarantees, leakage
from veilml.release.conversion.libsvm_source import is_libsvm_model, read_libsvm_model
from veilml.release.conversion.refit import refit
from veilml.release.conversion.source import Source, outsourced_source
from veilml.release.taylor.center import rounded_center

_HIGHEST_AUTOMATIC = 5
# Support vectors lie near the boundary, where a small error flips a label, so they agree less.
_POOR_ON_ROWS, _POOR_ON_VECTORS = 0.95, 0.90
_MOST_VECTORS_COMPARED = 2000
# An outsourced model is refitted if its series misses this fraction of its scores' variance.
_REFIT_ERROR = 0.05


@dataclass(frozen=True, eq=False)
class Conversion:
    model: Model
    degree: int
    # The converted model's, which a refit lowers. None for the linear kernel.
    gamma: float | None
    # The fraction of `compared` that get the source's label.
    agreement: float
    compared: str


def file_source(path: PathLike) -> Source:
    path = Path(path)
    check_readable(path)
    refuse_pickle(path, "convert_svc")
    if is_libsvm_model(path):
        return read_libsvm_model(path)
    try:
        model = load(path)
    except VeilError as error:
        raise VeilError(f"{error} The source is an outsourced model or a LIBSVM model.") from None
    return outsourced_source(model)


def convert(source: Source, degree: Any, accept_leak: bool, X: Any = None) -> Conversion:
    if not isinstance(accept_leak, bool | np.bool_):
        raise VeilError("`accept_leak` must be True or False. To measure agreement, pass `X`.")
    automatic = isinstance(degree, str) and degree == "auto"
    degree = 2 if automatic else check_degree(degree)
    rows = None if X is None else source.interface.features(X)
    most = highest_degree(source.vectors.shape[1], len(source.biases)) if source.gamma else 1
    supports = leakage.measure(source.vectors, source.coefficients != 0, most)
    scorer: LinearScorer | TaylorScorer
    held_out = None
    more = []
    if source.gamma is None:
        degree = 1
        scorer = _collapse(source)
    else:
        degree = _automatic_degree(source, supports) if automatic else degree
        check_size(source.vectors.shape[1], degree, len(source.biases), "Or fit on fewer columns.")
        _apply_rule(source, supports, degree, accept_leak)
        scorer = _expand(source, Expansion(degree, source.gamma))
        if source.outsourced:
            scorer, held_out = _closer_of(scorer, source)
        more.append(guarantees.CENTER)
    if (source.scaling.scale != 1).any() or source.scaling.shift.any():
        more.append(guarantees.SCALERS)
    if source.interface.encoding:
        more.append(ENCODING)
    guarantee = guarantees.release_guarantee(supports, degree, source.interface.schema, more)
    if source.outsourced:
        guarantee = guarantees.after_outsourcing(guarantee, source.outsourced.guarantee)
        if CALIBRATION_ROWS in source.outsourced.guarantee.reveals:
            guarantee = after_calibration(guarantee)
    model = Model(
        guarantee,
        source.interface,
        scorer,
        calibration=source.calibration,
        threshold=source.threshold,
        voting=source.voting,
        probability_weights=source.outsourced.probability_weights if source.outsourced else None,
    )
    if source.loses_probabilities:
        warn(
            "The source's probabilities are not kept: the converted model gives labels and scores "
            "only. For probabilities, use `veilml.train` with `probability=True`."
        )
    leakage.warn_of_rare(supports, degree, source.interface.feature_titles)
    return _compare(source, model, degree, rows, held_out)


def _automatic_degree(source: Source, supports: list[leakage.Support]) -> int:
    fitting = highest_degree(source.vectors.shape[1], len(source.biases))
    return leakage.highest_within_rule(supports, min(_HIGHEST_AUTOMATIC, fitting))


def _apply_rule(source: Source, supports: list[leakage.Support], degree: int, accept: bool) -> None:
    broken = leakage.broken_rule(supports, degree, bool(source.outsourced))
    if broken and degree > 2 and not accept:
        raise LeakError(
            f"{broken} Use degree {_automatic_degree(source, supports)}, or pass "
            "`accept_leak=True` if the receiver may have them."
        )
    if broken:
        warn(broken if degree > 2 else f"{broken} Fewer columns would lower that.", LeakWarning)


def _collapse(source: Source) -> LinearScorer:
    weights = dense(source.coefficients @ source.vectors)
    scaling = source.scaling
    limits = None if scaling.limits is None else (scaling.limits - scaling.shift) / scaling.scale
    return LinearScorer(weights * scaling.scale, source.biases + weights @ scaling.shift, limits)


def _expand(source: Source, expansion: Expansion) -> TaylorScorer:
    center = rounded_center(source.vectors)
    centered = Scaling.none(len(center)).then(1.0, -center).apply(source.vectors)
    return TaylorScorer(
        n_features=len(center),
        scaling=source.scaling.then(1.0, -center),
        degree=expansion.degree,
        gamma=expansion.gamma,
        weights=expansion.moments(centered, source.coefficients),
        biases=source.biases,
    )


def _closer_of(series: TaylorScorer, source: Source) -> tuple[TaylorScorer, Floats | None]:
    """The source's own series, or a refit with its held-out scores at the landmarks."""
    exact = source.scores(source.vectors)
    center = rounded_center(source.vectors)
    at_landmarks = replace(series, scaling=Scaling.none(len(center)).then(1.0, -center))
    error = np.square(at_landmarks.scores(source.vectors) - exact).mean()
    if not error > _REFIT_ERROR * exact.var(axis=0).mean():
        return series, None
    fitted = refit(source, center, series.degree, exact)
    if not np.square(fitted.held_out - exact).mean() < error:
        return series, None
    assert fitted.source.gamma is not None
    return _expand(fitted.source, Expansion(series.degree, fitted.source.gamma)), fitted.held_out


def _compare(
    source: Source, model: Model, degree: int, rows: Matrix | None, held_out: Floats | None
) -> Conversion:
    """Without rows, a refit is judged by its `held_out` scores, as it has seen the landmarks."""
    scaling = source.scaling
    poor = _POOR_ON_ROWS
    compared = "rows"
    if rows is None:
        compared = "landmarks" if source.outsourced else "support vectors"
        some = slice(None, None, 1 + (source.vectors.shape[0] - 1) // _MOST_VECTORS_COMPARED)
        unscale = Scaling(1 / scaling.scale, -scaling.shift / scaling.scale)
        rows = unscale.apply(source.vectors[some])
        poor = _POOR_ON_VECTORS
        converted = model.scores(rows) if held_out is None else held_out[some]
    else:
        converted = model.scores(rows)
    # Only a LIBSVM model takes wider rows than its vectors, and it has no scalers.
    exact = source.scores(rows if rows.shape[1] > len(scaling.scale) else scaling.apply(rows))
    agreement = float(np.mean(model.decide(exact) == model.decide(converted)))
    compared = f"{rows.shape[0]:,} {compared}"
    if agreement < poor and source.gamma:
        warn(
            f"Poor agreement: at degree {degree} the converted model gives the source's label on "
            f"only {agreement:.1%} of {compared}. {_advice(source)} Or train on Taylor features "
            "directly, with `veilml.train`."
        )
    gamma = model.scorer.gamma if isinstance(model.scorer, TaylorScorer) else None
    return Conversion(model, degree, gamma, agreement, compared)


def _advice(source: Source) -> str:
    if source.interface.encoding:  # Its gamma is not in the units of a `gamma` that a user gives.
        scaled = "" if source.interface.schema else ", on features scaled to [-1, 1]"
        return (
            f"Outsource it again with `releasable=True`{scaled}, which gives a smoother model "
            "that converts closely, but may be less accurate."
        )
    width = source.vectors.shape[1]
    how = ", as `releasable=True` does when outsourcing" if source.outsourced else ""
    return (
        f"Scale the features to [-1, 1], and keep gamma at most 1/n = {1 / width:.3g}{how}; it is "
        f"{source.gamma:.3g}."
    )
