"""How well scores rank each class above the rest: the areas under two curves, and their errors.

Each area's variance is the sum of the rows' squared influences, where a row's influence is the
area's derivative by that row's weight. For the ROC curve this is the method of DeLong (1988).
"""

from collections.abc import Iterator

import numpy as np

from veilml.core.arrays import Bools, Floats, Ints
from veilml.learn.metrics import positive_classes
from veilml.models.evaluation.intervals import Estimate, mean_over_classes


class Ranking:
    """One class against the rest. Its steps are the distinct scores, from the highest down."""

    def __init__(self, scores: Floats, is_positive: Bools) -> None:
        self.is_positive = is_positive
        distinct, self.step = np.unique(-scores, return_inverse=True)
        self.positives = np.bincount(self.step[is_positive], minlength=len(distinct))
        self.negatives = np.bincount(self.step[~is_positive], minlength=len(distinct))
        self.found = np.cumsum(self.positives)
        self.mistaken = np.cumsum(self.negatives)
        self.flagged = self.found + self.mistaken
        self.n_positive = int(self.found[-1])
        self.n_negative = int(self.mistaken[-1])
        self.recall = self.found / self.n_positive
        self.precision = self.found / self.flagged
        self.false_positive_rate = self.mistaken / self.n_negative

    def auc(self) -> tuple[float, Floats]:
        """The area, and each row's influence on it."""
        negatives_below = 1 - (self.mistaken - self.negatives / 2) / self.n_negative
        positives_above = (self.found - self.positives / 2) / self.n_positive
        area = float(self.positives @ negatives_below / self.n_positive)
        return area, self._by_row(negatives_below - area, positives_above - area)

    def average_precision(self) -> tuple[float, Floats]:
        """The area, and each row's influence on it."""
        area = float(self.positives @ self.precision / self.n_positive)
        # A row changes the precision at its own step and at all later ones.
        shares = self.positives / self.flagged
        gain = np.cumsum((shares * (1 - self.precision))[::-1])[::-1]
        loss = np.cumsum((shares * self.precision)[::-1])[::-1]
        odds = self.n_negative / self.n_positive
        return area, self._by_row(self.precision - area + gain, -loss * odds)

    def precision_bias(self) -> float:
        """What average precision gains because each positive row counts itself as a hit."""
        among_others = (self.found - 1) / np.maximum(self.flagged - 1, 1)
        return float(self.positives @ (self.precision - among_others) / self.n_positive)

    def _by_row(self, if_positive: Floats, if_negative: Floats) -> Floats:
        """Divides by the size of the row's class, with Bessel's correction."""
        sizes = np.array([self.n_positive, self.n_negative])
        positive, negative = np.sqrt(sizes * np.maximum(sizes - 1, 1))
        influences = if_negative[self.step] / negative
        influences[self.is_positive] = if_positive[self.step[self.is_positive]] / positive
        return np.asarray(influences)


def rankings(class_scores: Floats, truth: Ints) -> Iterator[tuple[int, Ranking]]:
    """For each class that has a score, if these rows hold both it and another."""
    for column, positive in enumerate(positive_classes(max(2, class_scores.shape[1]))):
        is_positive = truth == positive
        if is_positive.any() and not is_positive.all():
            yield positive, Ranking(class_scores[:, column], is_positive)


def areas(class_scores: Floats, truth: Ints) -> dict[str, Estimate]:
    """AUC and average precision, as means over the classes. The rows must have two or more."""
    facts = []
    influences = np.zeros((2, len(truth)))
    for _, ranking in rankings(class_scores, truth):
        auc, on_auc = ranking.auc()
        precision, on_precision = ranking.average_precision()
        influences += [on_auc, on_precision]
        bias = ranking.precision_bias()
        facts.append((auc, precision, bias, ranking.n_positive, ranking.n_negative))
    aucs, precisions, biases, positives, negatives = np.array(facts).T
    variances = ((influences / len(facts)) ** 2).sum(axis=1)
    return {
        "auc": mean_over_classes(aucs, np.minimum(positives, negatives), variances[0]),
        "average_precision": mean_over_classes(
            precisions, positives, variances[1], float(biases.mean())
        ),
    }
