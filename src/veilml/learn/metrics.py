"""Scores of held-out predictions, under scikit-learn's names, for all folds at once."""

from typing import Literal, get_args

import numpy as np

from veilml.core.arrays import Floats, Ints
from veilml.core.errors import VeilError
from veilml.learn.calibration import calibrate

Scoring = Literal[
    "accuracy",
    "balanced_accuracy",
    "f1",
    "f1_macro",
    "roc_auc",
    "average_precision",
    "neg_log_loss",
]


def check_scoring(scoring: object) -> None:
    if scoring not in get_args(Scoring):
        raise VeilError(
            f"`scoring` must be one of {', '.join(get_args(Scoring))}, not {scoring!r}."
        )


def positive_classes(n_classes: int) -> range:
    """The classes that get a score: the second of two, or else each against the rest."""
    return range(1, 2) if n_classes == 2 else range(n_classes)


def decide(scores: Floats) -> Ints:
    """Class numbers from scores whose last axis runs over the positive classes."""
    if scores.shape[-1] == 1:
        return (scores[..., 0] > 0).astype(np.int64)
    return np.asarray(scores.argmax(axis=-1))


def fold_scores(
    scoring: Scoring, scores: Floats, labels: Ints, folds: Ints, weights: Floats | None = None
) -> Floats:
    """From scores by model, row and positive class, one figure for each model and fold.

    With more than two classes, f1 and the areas are means over the classes. `weights` count
    as `sample_weight` does in scikit-learn's metrics. For the log loss, each model's scores are
    first calibrated, on all folds together.
    """
    shape = (len(scores), int(folds.max()) + 1, max(2, scores.shape[-1]))
    weights = np.ones(len(labels)) if weights is None else weights
    if scoring == "neg_log_loss":
        losses = (calibrate(model, labels, weights).losses(model, labels) for model in scores)
        sums = np.array([np.bincount(folds, weights * by_row) for by_row in losses])
        return np.asarray(-sums / np.bincount(folds, weights))
    if scoring in ("roc_auc", "average_precision"):
        held = [folds == fold for fold in range(shape[1])]
        return np.array(
            [
                [mean_area(scoring, model[i], labels[i], weights[i]) for i in held]
                for model in scores
            ]
        )
    slots = (np.arange(shape[0])[:, None] * shape[1] + folds) * shape[2]

    def count(codes: Ints, amounts: Floats) -> Floats:
        every = np.broadcast_to(amounts, codes.shape).ravel()
        return np.bincount(codes.ravel(), every, np.prod(shape)).reshape(shape).astype(np.float64)

    predicted, true_slots = decide(scores), slots + labels
    hits = count(true_slots, weights * (predicted == labels))
    actual = count(true_slots, weights)
    if scoring == "accuracy":
        return np.asarray(hits.sum(axis=-1) / actual.sum(axis=-1))
    totals = actual
    if scoring != "balanced_accuracy":
        totals = (actual + count(slots + predicted, weights)) / 2
    rates = hits / np.where(totals > 0, totals, 1)
    if scoring == "f1" and shape[2] == 2:
        return np.asarray(rates[..., 1])
    return np.asarray(rates.sum(axis=-1) / (totals > 0).sum(axis=-1))


def mean_area(
    scoring: Scoring, scores: Floats, labels: Ints, weights: Floats | None = None
) -> float:
    """The mean over the classes that can be ranked in these rows; that of guessing if none can."""
    weights = np.ones(len(labels)) if weights is None else weights
    areas = []
    for column, positive in enumerate(positive_classes(max(2, scores.shape[1]))):
        truth = labels == positive
        if truth.all() or not truth.any():
            continue
        order = np.argsort(-scores[:, column])
        ends = np.flatnonzero(np.diff(scores[order, column], append=-np.inf))  # Ties are one step.
        found = np.cumsum((weights * truth)[order])[ends]
        mistaken = np.cumsum((weights * ~truth)[order])[ends]
        recall, wrong = np.append(0, found / found[-1]), np.append(0, mistaken)
        if scoring == "roc_auc":
            areas.append(np.trapezoid(recall, wrong / wrong[-1]))
        else:
            areas.append(np.diff(recall) @ (found / (found + mistaken)))
    if not areas:
        return 0.5 if scoring == "roc_auc" else float(labels.mean() > 0)
    return float(np.mean(areas))
