"""Opening what is audited: a model file, a LIBSVM model, a fitted estimator, or a job."""

import os
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from veilml.audit.attacks.views import Codebook, JobView, ModelView, RaspView, Weights
from veilml.audit.targets.estimator_contents import count_training_rows, possible_rows
from veilml.core import container
from veilml.core.arrays import Bools, Floats, Ints, dense
from veilml.core.errors import VeilError
from veilml.core.files import check_readable, refuse_pickle
from veilml.core.guarantee import Guarantee
from veilml.learn.clusters import nearest
from veilml.learn.metrics import positive_classes
from veilml.learn.taylor.expansion import Expansion
from veilml.models.interface import Interface, as_veil_error
from veilml.models.kinds.landmark import LandmarkScorer
from veilml.models.kinds.local import LocalScorer
from veilml.models.kinds.taylor import TaylorScorer
from veilml.models.model import Model
from veilml.models.scaling import Scaling
from veilml.provider.methods.kinds import JOBS, AnyJob
from veilml.provider.methods.svm.messages import SvmJob
from veilml.release.conversion.libsvm_source import is_libsvm_model, read_libsvm_model
from veilml.release.conversion.source import Source

_NO_CLAIM = Guarantee(
    "none",
    "whoever receives the model",
    reveals=("veilml did not make this model, and claims nothing for it.",),
)


@dataclass(frozen=True, eq=False)
class Subject:
    name: str
    guarantee: Guarantee
    view: Callable[[Codebook], ModelView | JobView]
    # None for a job, which names no column.
    interface: Interface | None = None
    # The steps of a pipeline that come before the model.
    prepare: Callable[[Any], Any] = lambda X: X
    job: AnyJob | None = None
    notes: tuple[str, ...] = ()


def open_subject(source: Any) -> Subject:
    if not isinstance(source, str | os.PathLike):
        return _of_model(source, "a model") if isinstance(source, Model) else _of_estimator(source)
    path = Path(source)
    check_readable(path)
    refuse_pickle(path, "run_audit")
    if is_libsvm_model(path):
        return _of_libsvm(read_libsvm_model(path), path.name)
    kind = container.inspect(path).kind
    if kind == SvmJob.KIND:
        job = container.read(JOBS, path)
        return Subject(path.name, job.guarantee, partial(view_of_job, job), job=job)
    if kind != Model.KIND:
        raise VeilError(
            f"{path} is a {kind} file. The audit takes a model, a masked job or a published table."
        )
    return _of_model(container.read(Model, path), path.name)


def view_of_job(job: AnyJob, book: Codebook) -> JobView:
    if isinstance(job, SvmJob):
        kinds = job.kernel.name == "rbf", job.method == "geometric"
        return JobView(book, job.rows, job.landmarks, job.labels, *kinds)
    seen = job.rows, job.queries.normals, job.labels, False
    return RaspView(book, *seen, base=job.base, order_preserving=job.order_preserving)


def _of_model(model: Model, name: str, around: Sequence[Floats] = (), n_held: int = 0) -> Subject:
    """`around` and `n_held` are what an estimator or pipeline holds beside the model."""
    scorer, width, notes = model.scorer, model.interface.n_features, tuple[str, ...]()
    stored = np.empty((0, width))
    if scorer.type in ("landmark", "boosted"):
        notes = ("To see what the provider can learn, audit the job that veilml mask writes.",)
    if isinstance(scorer, LandmarkScorer):
        stored = scorer.landmarks + scorer.centre
    elif isinstance(scorer, LocalScorer):
        columns = np.arange(width) if scorer.columns is None else scorer.columns
        stored = np.full((len(scorer.centres), width), np.nan)
        stored[:, columns] = (scorer.centres - scorer.scaling.shift) / scorer.scaling.scale

    def margins(rows: Floats, labels: Ints) -> Floats:
        return _margins(model.class_scores(model.scores(rows)), labels)

    weights = tuple(_weights(model, stored))
    stored = np.vstack([stored, *around])
    view = partial(ModelView, stored=stored, weights=weights, margins=margins, n_held=n_held)
    return Subject(name, model.guarantee, view, model.interface, notes=notes)


def _weights(model: Model, centres: Floats) -> Iterator[Weights]:
    scorer, width, classes = model.scorer, model.interface.n_features, np.eye(len(model.classes_))
    if not isinstance(scorer, TaylorScorer | LocalScorer):
        return
    if model.voting:
        signs = [first - second for first, second in combinations(classes, 2)]
    else:
        signs = [2 * classes[at] - 1 for at in positive_classes(len(classes))]
    columns = np.arange(width) if scorer.columns is None else scorer.columns
    if isinstance(scorer, TaylorScorer):
        place = Expansion(scorer.degree, scorer.gamma, scorer.unit), columns, scorer.scaling
        for values, bias, own in zip(scorer.weights, scorer.biases, signs, strict=True):
            yield Weights(values, float(bias), *place, np.full(width, np.nan), own)
        return
    cells, expansion = scorer, Expansion(scorer.degree, scorer.gamma)

    def covers(cell: int, rows: Floats) -> Bools:
        return np.asarray(nearest(rows[:, columns], cells.centres, cells.scaling.apply) == cell)

    for cell, by_class in enumerate(cells.cell_weights()):
        used = cells.varying[cell].nonzero()[0]
        if not len(used):
            continue
        moved = cells.scaling.then(1.0, -cells.centres[cell])
        place = expansion, columns[used], Scaling(moved.scale[used], moved.shift[used])
        for values, bias, own in zip(by_class, cells.biases[cell], signs, strict=True):
            yield Weights(values, float(bias), *place, centres[cell], own, partial(covers, cell))


def _of_libsvm(source: Source, name: str) -> Subject:
    def margins(rows: Floats, labels: Ints) -> Floats:
        scores, count = source.scores(rows), len(source.interface.classes)
        return _margins(
            source.voting.class_scores(scores, count) if source.voting else scores, labels
        )

    def view(book: Codebook) -> ModelView:
        stored = dense(source.vectors)  # They are zero in all later columns.
        stored = np.pad(stored, ((0, 0), (0, len(book.low) - stored.shape[1])))
        return ModelView(book, stored, (), margins, len(stored))

    return Subject(name, _NO_CLAIM, view, source.interface)


def _of_estimator(whole: Any) -> Subject:
    estimator, steps = whole, []
    while True:
        if hasattr(estimator, "best_estimator_"):
            estimator = estimator.best_estimator_
        elif type(estimator).__name__ == "FrozenEstimator":
            estimator = estimator.estimator
        elif hasattr(estimator, "named_steps"):
            steps += [step for _, step in estimator.steps[:-1] if hasattr(step, "transform")]
            estimator = estimator.steps[-1][1]
        else:
            break
    name = type(estimator).__name__
    if not all(hasattr(estimator, key) for key in ("classes_", "n_features_in_", "predict")):
        raise VeilError(
            f"The audit takes a fitted classifier or a file's path, and this {name} is neither."
        )

    def prepare(X: Any) -> Any:
        with as_veil_error():
            for step in steps:
                X = step.transform(X)
        return X

    notes = ("Rows are audited as the pipeline's last step takes them.",) * bool(steps)
    stored, n_held = possible_rows(steps, estimator), count_training_rows(whole)
    if isinstance(getattr(estimator, "model_", None), Model):
        own = _of_model(estimator.model_, name, [stored], n_held)
        return replace(own, prepare=prepare, notes=own.notes + notes)
    names, width = getattr(estimator, "feature_names_in_", None), estimator.n_features_in_

    def margins(rows: Floats, labels: Ints) -> Floats:
        return _margins(
            _class_scores(estimator, rows if names is None else pd.DataFrame(rows, columns=names)),
            labels,
        )

    view = partial(ModelView, stored=stored, weights=(), margins=margins, n_held=n_held)
    return Subject(
        name,
        _NO_CLAIM,
        view,
        Interface.of_arrays(estimator.classes_, width, names),
        prepare,
        notes=notes,
    )


def _class_scores(estimator: Any, rows: Any) -> Floats:
    if getattr(estimator, "decision_function_shape", "ovr") == "ovo":
        estimator = copy(estimator).set_params(decision_function_shape="ovr")
    if hasattr(estimator, "decision_function"):
        return np.reshape(estimator.decision_function(rows), (len(rows), -1))
    if hasattr(estimator, "predict_proba"):
        return np.asarray(np.log(estimator.predict_proba(rows) + 1e-300))
    return np.asarray(1.0 * (np.asarray(estimator.predict(rows))[:, None] == estimator.classes_))


def _margins(scores: Floats, labels: Ints) -> Floats:
    if scores.shape[1] == 1:
        return np.asarray(scores[:, 0] * (2 * labels - 1))
    own = np.arange(scores.shape[1]) == labels[:, None]
    return np.asarray(scores[own] - np.where(own, -np.inf, scores).max(axis=1))
