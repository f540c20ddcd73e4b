"""The points of the report's curves, thinned to what a plot can show."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from veilml.core.arrays import Bools, Floats
from veilml.models.evaluation.figures import Scored
from veilml.models.evaluation.ranking import rankings

_MOST_POINTS = 400
_MOST_BINS = 10
_LEAST_ROWS_IN_BIN = 20


@dataclass(frozen=True, eq=False)
class ClassCurve:
    """One class against the rest, as the threshold falls."""

    index: int
    auc: float
    average_precision: float
    recall: Floats
    precision: Floats
    false_positive_rate: Floats


@dataclass(frozen=True, eq=False)
class Reliability:
    """For bins of rows: the mean probability, how often it came true, and that rate's interval."""

    predicted: Floats
    observed: Floats
    low: Floats
    high: Floats


def class_curves(scored: Scored) -> list[ClassCurve]:
    curves = []
    for index, ranking in rankings(scored.class_scores, scored.truth):
        rates = (ranking.recall, ranking.precision, ranking.false_positive_rate)
        # Evenly along the ROC curve, so that a rare class's few steps are all kept.
        length = ranking.recall + ranking.false_positive_rate
        kept = np.unique(np.searchsorted(length, np.linspace(0, 2, _MOST_POINTS)))
        areas = (ranking.auc()[0], ranking.average_precision()[0])
        curves.append(ClassCurve(index, *areas, *(rate[kept] for rate in rates)))
    return curves


def reliability(scored: Scored) -> Reliability | None:
    """Of the second of two classes; with more, of each row's likeliest class."""
    probabilities = scored.probabilities
    if probabilities is None:
        return None
    if probabilities.shape[1] == 2:
        return _binned(probabilities[:, 1], scored.truth == 1)
    return _binned(probabilities.max(axis=1), scored.truth == probabilities.argmax(axis=1))


def _binned(probabilities: Floats, came_true: Bools) -> Reliability:
    """Bins of equal size, since those of equal width are empty when a class is rare."""
    count = int(np.clip(len(probabilities) // _LEAST_ROWS_IN_BIN, 1, _MOST_BINS))
    edges = np.quantile(probabilities, np.arange(1, count) / count)
    bins = np.unique(np.searchsorted(edges, probabilities), return_inverse=True)[1]
    sizes, hits = np.bincount(bins), np.bincount(bins, came_true)
    # Clopper and Pearson's 95% interval.
    low = np.where(hits > 0, betaincinv(np.maximum(hits, 1), sizes - hits + 1, 0.025), 0)
    high = np.where(hits < sizes, betaincinv(hits + 1, np.maximum(sizes - hits, 1), 0.975), 1)
    return Reliability(np.bincount(bins, probabilities) / sizes, hits / sizes, low, high)
