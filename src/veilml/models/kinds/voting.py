"""One score for each pair of classes, counted as LIBSVM and SVC count them."""

from dataclasses import dataclass

import numpy as np

from veilml.core.arrays import Floats, Ints


def pair_ends(n_classes: int) -> tuple[Floats, Floats]:
    """By pair and class, a 1 for the pair's first class, and for its second."""
    first, second = np.triu_indices(n_classes, 1)
    return np.eye(n_classes)[first], np.eye(n_classes)[second]


@dataclass(frozen=True)
class Voting:
    """A positive score votes for its pair's first class. Ties go to the earliest class."""

    # Ties go to the class with the larger sum of scores instead.
    break_ties: bool = False
    # `decision_function` gives the pairs' scores, not the classes'.
    by_pair: bool = False

    def decide(self, scores: Floats, n_classes: int) -> Ints:
        count = self.class_scores if self.break_ties else self._votes
        return np.asarray(count(scores, n_classes).argmax(axis=1))

    def class_scores(self, scores: Floats, n_classes: int) -> Floats:
        """The votes, plus the sum of scores squeezed to under a third of a vote."""
        sums = scores @ np.subtract(*pair_ends(n_classes))
        return np.asarray(self._votes(scores, n_classes) + sums / (3 * (np.abs(sums) + 1)))

    def _votes(self, scores: Floats, n_classes: int) -> Floats:
        first, second = pair_ends(n_classes)
        return np.asarray((scores > 0) @ (first - second) + second.sum(axis=0))
