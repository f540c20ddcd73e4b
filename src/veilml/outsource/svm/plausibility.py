"""Signs that a provider made up its search. They are no proof, so they give a warning."""

import math
from dataclasses import replace

import numpy as np

from veilml.core import progress
from veilml.core.errors import warn
from veilml.core.threads import serial_blas
from veilml.learn.metrics import fold_scores
from veilml.learn.svm.reduced import Reduced, kernel_features
from veilml.provider.methods.svm.messages import SvmJob, SvmResult

_ROWS = 500
_LANDMARKS = 60
_FOLDS = 3
_GRID_VALUES = 6


def warn_if_implausible(job: SvmJob, result: SvmResult) -> None:
    """On rows that it was trained on, a model should do no worse than on held-out ones."""
    best = result.outcome.cells[result.outcome.best]
    problem = job.adaptive_problem if result.outcome.is_adaptive else None
    if problem:
        job = replace(job, scoring=problem.balanced_task.scoring)
    some = slice(_ROWS)  # The rows are shuffled.
    labels = job.labels[some]
    weights = np.ones(len(labels)) if job.row_weights is None else job.row_weights[some]
    # Kish's effective sample size: a score that a few heavy rows decide is as noisy as on few rows.
    strata = np.zeros_like(labels) if job.scoring == "accuracy" else labels
    squares = np.bincount(strata, weights**2, 1 if job.scoring == "accuracy" else 2)
    totals = np.bincount(strata, weights, len(squares))
    counted = (totals**2 / np.where(squares > 0, squares, 1)).min()
    allowance = 0.03 + 1 / np.sqrt(max(1, counted))
    if allowance > 0.5:
        return
    landmarks = job.landmarks[: best.n_landmarks]
    scores = kernel_features(job.rows[some], landmarks, job.kernel, best.gamma)
    scores = scores @ result.outcome.weights.T
    if problem:
        scores = problem.unbalanced(scores)
    one_fold = np.zeros_like(labels)
    trained = float(fold_scores(job.scoring, scores[None], labels, one_fold, weights)[0, 0])
    rival, score = "the provider claims", float(np.mean(best.scores))
    is_search = len(job.Cs) * len(job.gammas) > 1 and job.seconds is None
    if score <= trained + allowance and is_search:
        rival, score = "a small search here reaches", _small_search(job, some)
    if score > trained + allowance:
        warn(
            f"The model's {job.scoring} is {trained:.2g} on rows that it was trained on, but "
            f"{rival} {score:.2g} on held-out ones. The provider may have skipped the search. "
            "Evaluate the model before you use it."
        )


def _small_search(job: SvmJob, rows: slice) -> float:
    positions = np.arange(len(job.labels))[rows]
    task = replace(job.task.on(positions), folds=positions % _FOLDS)
    Cs, gammas = (axis[:: math.ceil(len(axis) / _GRID_VALUES)] for axis in (job.Cs, job.gammas))
    small = Reduced(job.rows[rows], job.landmarks, job.kernel, task)
    advance = progress.stage("Checking the search", len(Cs) * len(gammas) * len(task.positives))
    with serial_blas():
        paths = small.validate(Cs, gammas, min(job.first_landmarks, _LANDMARKS), advance)
    return max(path.merit[0] for path in paths)
